package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const boundedMemory = 256 << 20

func init() { suites["bounded"] = (*bench).measureBounded }

// measureBounded prints how a sort's time and memory grow with its input, on the embedded node with little memory.
func (b *bench) measureBounded(ctx context.Context) error {
	rows := [][]string{{"input", "time", "peak memory"}}
	var base float64
	for _, megabytes := range []int{b.megabytes, 10 * b.megabytes} {
		input, err := b.peers(ctx, "input", "sort", strconv.Itoa(megabytes))
		if err != nil {
			return err
		}
		var times []float64
		var most int64
		for range b.runs {
			seconds, peak, err := b.boundedSort(ctx, input)
			if err != nil {
				return err
			}
			times, most = append(times, seconds), max(most, peak)
		}
		if base == 0 {
			base = median(times)
		}
		rows = append(rows, []string{
			fmt.Sprintf("%d MB", megabytes), fmt.Sprintf("%.2f s, **%.2fx**", median(times), median(times)/base),
			fmt.Sprintf("%d MiB, **%.2fx**", most>>20, float64(most)/boundedMemory),
		})
	}
	printTable(fmt.Sprintf("Sort with `--memory %dMiB`: median time of %d runs, and the most anonymous and shared memory of the node and its tasks, against that budget.",
		boundedMemory>>20, b.runs), rows)
	return nil
}

func (b *bench) boundedSort(ctx context.Context, input string) (seconds float64, peak int64, err error) {
	output := filepath.Join(b.data, "sorted")
	defer os.RemoveAll(output)
	seconds, err = timeLevel(input, func() (err error) {
		_, peak, err = b.runBounded(ctx, "sort", "-i", input, "-o", output)
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	got, err := digestOutput(output, promisedOrder("sort"))
	if err != nil {
		return 0, 0, err
	}
	var want digest
	err = eachLine(input, func(line []byte) error { want.add(line); return nil })
	if err == nil && got != want {
		err = fmt.Errorf("the sort wrote %v from %v", got, want)
	}
	return seconds, peak, err
}

// runBounded runs a program on the embedded node with little memory, and gives what it printed and the most that it took.
func (b *bench) runBounded(ctx context.Context, program string, flags ...string) (printed string, peak int64, err error) {
	args := slices.Concat([]string{"run", b.binaries.Path(program), "--memory", strconv.Itoa(boundedMemory)}, flags, b.runFlags)
	var stdout bytes.Buffer
	cost, err := b.mrnode(ctx, embedded, &stdout, args...)
	return stdout.String(), cost.peak, err
}
