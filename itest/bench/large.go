package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
)

// floorColumn stands among the systems for [bench.floor].
const floorColumn = "floor"

// measureLarge prints each job's time and memory on each system, and their ratios to the first system's.
func (b *bench) measureLarge(ctx context.Context, inputs []string) error {
	if len(b.jobs) == 0 {
		return nil
	}
	heading := []string{"job"}
	for _, system := range b.systems {
		if system == spark {
			system += ", less its start-up"
		}
		heading = append(heading, system)
	}
	times := [][]string{slices.Concat(heading, []string{floorColumn, b.systems[0] + " over the floor"})}
	memory := [][]string{append([]string{"job"}, b.systems...)}
	for i, job := range b.jobs {
		runs, err := b.measureJob(ctx, job, inputs[i])
		if err != nil {
			return fmt.Errorf("%s: %w", job, err)
		}
		timeRow, memoryRow, base := []string{job}, []string{job}, runs[b.systems[0]]
		for j, system := range b.systems {
			took, peak := spread(runs[system]), fmt.Sprintf("%d MiB", runs[system].peak()>>20)
			if j > 0 {
				took += fmt.Sprintf(", **%.2fx**", runs[system].median()/base.median())
				peak += fmt.Sprintf(", **%.2fx**", float64(runs[system].peak())/float64(base.peak()))
			}
			timeRow, memoryRow = append(timeRow, took), append(memoryRow, peak)
		}
		floor := runs[floorColumn]
		times = append(times, append(timeRow, spread(floor), fmt.Sprintf("%.1fx", base.median()/floor.median())))
		memory = append(memory, memoryRow)
	}
	printTable(fmt.Sprintf("%d MB, median (and range) of %d runs, or %d on a JVM, and that as a multiple of the time of %s. All outputs agree. "+
		"The floor reads the input, then writes and syncs the output's bytes.", b.megabytes, b.runs, min(b.jvmRuns, b.runs), b.systems[0]), times)
	printTable("The most memory in any of those runs: for mrnode the anonymous and shared memory of nodes and tasks together, for a peer its resident memory.", memory)
	return nil
}

func spread(runs samples) string {
	if len(runs) == 1 {
		return fmt.Sprintf("%.2f s", runs.median())
	}
	return fmt.Sprintf("%.2f s (%.2f-%.2f)", runs.median(), slices.Min(runs.times()), slices.Max(runs.times()))
}

// measureJob gives every run, by system.
func (b *bench) measureJob(ctx context.Context, job, input string) (map[string]samples, error) {
	runs := make(map[string]samples)
	output := filepath.Join(b.data, job)
	var want digest
	var size int64 // of the output
	for round := range b.runs {
		for turn := range b.systems {
			// Each round begins with another system, so none always runs in the same one's wake.
			system := b.systems[(round+turn)%len(b.systems)]
			if onJVM(system) && round >= b.jvmRuns {
				continue
			}
			if err := level(input); err != nil {
				return nil, err
			}
			cost, err := b.measure(ctx, system, job, input, output)
			if err != nil {
				return nil, err
			}
			size = 0
			got, err := visitOutput(output, promisedOrder(job), func(line []byte) { size += int64(len(line)) })
			if err != nil {
				return nil, fmt.Errorf("%s: %w", system, err)
			}
			if round+turn == 0 {
				want = got
			} else if got != want {
				return nil, fmt.Errorf("%s wrote %v, but %s first wrote %v", system, got, b.systems[0], want)
			}
			log.Printf("%-9s %-9s %7.2f s %5d MiB  %v", job, system, cost.seconds, cost.peak>>20, got)
			runs[system] = append(runs[system], cost)
			if err := os.RemoveAll(output); err != nil {
				return nil, err
			}
		}
		floor, err := b.floor(input, size)
		if err != nil {
			return nil, err
		}
		runs[floorColumn] = append(runs[floorColumn], floor)
	}
	return runs, nil
}
