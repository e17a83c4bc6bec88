package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mrnode/itest/fleet"
)

const (
	smallRuns = 21
	idleTime  = 5 * time.Second
)

// measureSmall prints what mrnode costs when there is next to nothing to do.
func (b *bench) measureSmall(ctx context.Context) error {
	rows := [][]string{{"measure", "result"}}
	if len(b.fleet.Nodes) > 0 {
		idle, err := b.idleMemory(ctx)
		if err != nil {
			return err
		}
		rows = append(rows, []string{"an idle node's memory, the most of the three",
			fmt.Sprintf("%.1f MiB (%.1f MiB with file pages)", float64(idle.Own)/(1<<20), float64(idle.Resident)/(1<<20))})
	}
	for _, system := range slices.DeleteFunc(slices.Clone(b.systems), isPeer) {
		times, err := b.smallJob(ctx, system)
		if err != nil {
			return err
		}
		rows = append(rows, []string{"a 1 KB word count, " + system,
			fmt.Sprintf("%.0f ms (%.0f-%.0f)", 1000*median(times), 1000*slices.Min(times), 1000*slices.Max(times))})
	}
	printTable(fmt.Sprintf("Overheads. Times are start to exit with a built program and plain paths, median (and range) of %d runs.", smallRuns), rows)
	return nil
}

func (b *bench) idleMemory(ctx context.Context) (most fleet.Memory, err error) {
	select {
	case <-time.After(idleTime):
	case <-ctx.Done():
		return most, context.Cause(ctx)
	}
	for _, n := range b.fleet.Nodes {
		memory, err := n.Memory()
		if err != nil {
			return most, err
		}
		most = fleet.Memory{Own: max(most.Own, memory.Own), Resident: max(most.Resident, memory.Resident)}
	}
	return most, nil
}

func (b *bench) smallJob(ctx context.Context, system string) (times []float64, err error) {
	input, output := filepath.Join(b.data, "small.txt"), filepath.Join(b.data, "small")
	if err := os.WriteFile(input, []byte(strings.Repeat("to be or not to be\n", 54)), 0o644); err != nil {
		return nil, err
	}
	var want digest
	for line := range strings.Lines("be\t108\nnot\t54\nor\t54\nto\t108\n") {
		want.add([]byte(line))
	}
	for range smallRuns {
		seconds, err := b.timeMrnode(ctx, system, "wordcount", []string{"-i", input, "-o", output})
		if err != nil {
			return nil, err
		}
		got, err := digestOutput(output, withinParts)
		if err != nil {
			return nil, err
		}
		if got != want {
			return nil, fmt.Errorf("the small job on %s wrote %v, not %v", system, got, want)
		}
		times = append(times, seconds)
		if err := os.RemoveAll(output); err != nil {
			return nil, err
		}
	}
	return times, nil
}
