package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

const (
	wideMaps     = 10_000
	wideReducers = 500
)

func init() { suites["wide"] = (*bench).measureWide }

// measureWide prints what the pairs of maps and reducers cost a word count, beyond its bytes and its tasks.
// It takes a tenth of the usual input, which at 1,000 MB leaves a word or two in most of the 5 million pairs.
func (b *bench) measureWide(ctx context.Context) error {
	input, err := b.peers(ctx, "input", "wordcount", strconv.Itoa(max(b.megabytes/10, 1)))
	if err != nil {
		return err
	}
	info, err := os.Stat(input)
	if err != nil {
		return err
	}
	output := filepath.Join(b.data, "wide")
	rows := [][]string{{"maps by reducers", "pairs", "time", "peak memory"}}
	var want digest
	for i, shape := range []struct{ maps, reducers int64 }{{wideMaps, 2}, {2, wideReducers}, {wideMaps, wideReducers}} {
		flags := []string{
			"-i", input, "-o", output,
			"--split-size", fmt.Sprint((info.Size() + shape.maps - 1) / shape.maps), "--reducers", fmt.Sprint(shape.reducers),
		}
		var times []float64
		var most int64
		for turn := range b.runs {
			var peak int64
			seconds, err := timeLevel(input, func() (err error) {
				_, peak, err = b.runBounded(ctx, "wordcount", flags...)
				return err
			})
			if err != nil {
				return err
			}
			got, err := digestOutput(output, withinParts)
			if err != nil {
				return err
			}
			if i+turn == 0 {
				want = got
			} else if got != want {
				return fmt.Errorf("%d maps by %d reducers wrote %v, but the first job %v", shape.maps, shape.reducers, got, want)
			}
			times, most = append(times, seconds), max(most, peak)
			if err := os.RemoveAll(output); err != nil {
				return err
			}
		}
		rows = append(rows, []string{
			fmt.Sprintf("%d by %d", shape.maps, shape.reducers), fmt.Sprint(shape.maps * shape.reducers),
			fmt.Sprintf("%.2f s", median(times)), fmt.Sprintf("%d MiB", most>>20),
		})
	}
	printTable(fmt.Sprintf("Word count of %d MB on the embedded node with `--memory %dMiB`: median time of %d runs, and the most memory of the node and its tasks. All outputs agree.",
		info.Size()/1e6, boundedMemory>>20, b.runs), rows)
	return nil
}
