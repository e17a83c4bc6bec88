package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// measureLarge prints each job's time on each system, and its ratio to the first system's.
func (b *bench) measureLarge(ctx context.Context, inputs []string) error {
	if len(b.jobs) == 0 {
		return nil
	}
	rows := [][]string{append([]string{"job"}, b.systems...)}
	for i, job := range b.jobs {
		times, err := b.measureJob(ctx, job, inputs[i])
		if err != nil {
			return fmt.Errorf("%s: %w", job, err)
		}
		row, base := []string{job}, median(times[b.systems[0]])
		for j, system := range b.systems {
			all := times[system]
			cell := fmt.Sprintf("%.2f s (%.2f-%.2f)", median(all), slices.Min(all), slices.Max(all))
			if j > 0 {
				cell += fmt.Sprintf(", **%.2fx**", median(all)/base)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	printTable(fmt.Sprintf("%d MB, median (and range) of %d runs, and that as a multiple of the time of %s. All outputs agree.",
		b.megabytes, b.runs, b.systems[0]), rows)
	return nil
}

// measureJob gives every run's time, by system.
func (b *bench) measureJob(ctx context.Context, job, input string) (map[string][]float64, error) {
	times := make(map[string][]float64)
	output := filepath.Join(b.data, job)
	var want digest
	for round := range b.runs {
		for turn := range b.systems {
			// Each round begins with another system, so none always runs in the same one's wake.
			system := b.systems[(round+turn)%len(b.systems)]
			if err := level(input); err != nil {
				return nil, err
			}
			seconds, err := b.time(ctx, system, job, input, output)
			if err != nil {
				return nil, err
			}
			got, err := digestOutput(output, promisedOrder(job))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", system, err)
			}
			if round+turn == 0 {
				want = got
			} else if got != want {
				return nil, fmt.Errorf("%s wrote %v, but %s first wrote %v", system, got, b.systems[0], want)
			}
			log.Printf("%-9s %-9s %7.2f s  %v", job, system, seconds, got)
			times[system] = append(times[system], seconds)
			if err := os.RemoveAll(output); err != nil {
				return nil, err
			}
		}
	}
	return times, nil
}

// level gives every run the same start: its input in the page cache, and no earlier writes pending.
func level(input string) error {
	file, err := os.Open(input)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	syscall.Sync()
	return err
}
