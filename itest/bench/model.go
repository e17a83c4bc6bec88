package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const (
	valuesPerMB = 100_000 // so that the usual size gives one key 100 million
	oneKeyMaps  = 10
)

func init() {
	suites["model"] = (*bench).measureModel
	suites["one-key"] = (*bench).measureOneKey
}

// variant is a job as one system runs it.
type variant struct {
	system, program string
	flags           []string
}

// measureModel prints what the conveniences of the programming model cost, each against a plainer job with the same output.
func (b *bench) measureModel(ctx context.Context) error {
	model := func(job string) variant { return variant{embedded, "model", []string{"--set=job=" + job}} }
	skipping := []string{"--set=skip-records=1"}
	comparisons := []struct {
		title, input string
		job, against variant
	}{
		{"struct keys and values, against hand-packed bytes", "secondary", model("structs"), model("packed")},
		{"free-form comparators, against sorted values", "secondary", model("comparators"), variant{embedded, "secondary", nil}},
		{"free-form comparators, against Hadoop's", "secondary", model("comparators"), variant{"hadoop", "secondary", nil}},
		{"word count with skipping, against without", "wordcount", variant{embedded, "wordcount", skipping}, variant{embedded, "wordcount", nil}},
		{"sort with skipping, against without", "sort", variant{embedded, "sort", skipping}, variant{embedded, "sort", nil}},
	}
	rows := [][]string{{"measure", "time", "against", "ratio"}}
	for _, c := range comparisons {
		if isPeer(c.against.system) && !slices.Contains(b.systems, c.against.system) {
			continue
		}
		input, err := b.peers(ctx, "input", c.input, strconv.Itoa(b.megabytes))
		if err != nil {
			return err
		}
		var times [2][]float64
		for range b.runs {
			var outputs [2]digest
			for i, v := range []variant{c.job, c.against} {
				var seconds float64
				if seconds, outputs[i], err = b.timeVariant(ctx, v, input); err != nil {
					return err
				}
				times[i] = append(times[i], seconds)
			}
			if outputs[0] != outputs[1] {
				return fmt.Errorf("%s: one wrote %v, and the other %v", c.title, outputs[0], outputs[1])
			}
		}
		own, other := median(times[0]), median(times[1])
		rows = append(rows, []string{c.title, fmt.Sprintf("%.2f s", own), fmt.Sprintf("%.2f s", other), fmt.Sprintf("**%.2fx**", own/other)})
	}
	printTable(fmt.Sprintf("The programming model on %d MB, embedded: median of %d runs. Each pair's outputs agree.", b.megabytes, b.runs), rows)
	return nil
}

func (b *bench) timeVariant(ctx context.Context, v variant, input string) (seconds float64, written digest, err error) {
	output := filepath.Join(b.data, "variant")
	defer os.RemoveAll(output)
	seconds, err = timeLevel(input, func() (err error) {
		if isPeer(v.system) {
			_, err = b.time(ctx, v.system, v.program, input, output)
		} else {
			_, err = b.timeMrnode(ctx, v.system, v.program, slices.Concat([]string{"-i", input, "-o", output}, v.flags, b.runFlags))
		}
		return err
	})
	if err != nil {
		return 0, written, err
	}
	written, err = digestOutput(output, anyOrder)
	return seconds, written, err
}

// measureOneKey prints the time and memory that a group far larger than memory takes.
func (b *bench) measureOneKey(ctx context.Context) error {
	perMap, input := b.megabytes*valuesPerMB/oneKeyMaps, filepath.Join(b.data, "ranges")
	var ranges []byte
	for i := range oneKeyMaps {
		ranges = fmt.Appendln(ranges, i*perMap, perMap)
	}
	if err := os.WriteFile(input, ranges, 0o644); err != nil {
		return err
	}
	rows := [][]string{{"values", "time", "peak memory"}}
	for _, sorted := range []bool{false, true} {
		job, title := "one-key", "as they come"
		if sorted {
			job, title = "one-key-sorted", "sorted"
		}
		var times []float64
		var most int64
		for range b.runs {
			began := time.Now()
			printed, peak, err := b.runBounded(ctx, "model", "-i", input, "--set=job="+job)
			if err != nil {
				return err
			}
			if want := fmt.Sprintln("all\t"+strconv.Itoa(perMap*oneKeyMaps), sorted); printed != want {
				return fmt.Errorf("%s wrote %q, not %q", job, printed, want)
			}
			times, most = append(times, time.Since(began).Seconds()), max(most, peak)
		}
		rows = append(rows, []string{title, fmt.Sprintf("%.2f s", median(times)), fmt.Sprintf("%d MiB, **%.2fx**", most>>20, float64(most)/boundedMemory)})
	}
	printTable(fmt.Sprintf("One key with %d values of 8 bytes and `--memory %dMiB`: median time of %d runs, and the most anonymous and shared memory of the node and its tasks.",
		perMap*oneKeyMaps, boundedMemory>>20, b.runs), rows)
	return nil
}
