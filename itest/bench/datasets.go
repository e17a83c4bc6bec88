package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

func init() { suites["datasets"] = (*bench).measureDatasets }

// measureDatasets prints what it costs to put a text in the cluster, and to count its words there.
func (b *bench) measureDatasets(ctx context.Context) error {
	if err := b.needCluster(ctx); err != nil {
		return err
	}
	text, err := b.peers(ctx, "input", "wordcount", strconv.Itoa(b.megabytes))
	if err != nil {
		return err
	}
	shared := filepath.Join(b.data, "text")
	defer os.Remove(shared)
	if err := exec.CommandContext(ctx, "cp", text, shared).Run(); err != nil {
		return err
	}
	var copies, puts, fromShared, fromDataset, shares []float64
	for range b.runs {
		copying, err := b.timeCopies(ctx, shared)
		if err != nil {
			return err
		}
		putting, err := timeLevel(shared, func() error {
			_, err := b.fleet.CLI().Run(ctx, "put", shared, "mr:text")
			return err
		})
		if err != nil {
			return err
		}
		plain, err := b.countWords(ctx, "shared:"+shared, shared)
		if err != nil {
			return err
		}
		stored, err := b.countWords(ctx, "mr:text", shared)
		if err != nil {
			return err
		}
		if stored.output != plain.output {
			return fmt.Errorf("the count from mr: is %v, and that from shared: is %v", stored.output, plain.output)
		}
		if _, err := b.fleet.CLI().Run(ctx, "rm", "mr:text"); err != nil {
			return err
		}
		copies, puts = append(copies, copying), append(puts, putting)
		fromShared, fromDataset, shares = append(fromShared, plain.seconds), append(fromDataset, stored.seconds), append(shares, stored.local)
	}
	against := func(times, base []float64) []string {
		return []string{fmt.Sprintf("%.2f s", median(base)), fmt.Sprintf("%.2f s, **%.2fx**", median(times), median(times)/median(base))}
	}
	printTable(fmt.Sprintf("A dataset of %d MB on %d nodes: median of %d runs. All outputs agree.", b.megabytes, clusterSize, b.runs), [][]string{
		{"measure", "without", "with `mr:`"},
		append([]string{"three `cp` and a `sync`, against `put`"}, against(puts, copies)...),
		append([]string{"word count from `shared:`, against `mr:`"}, against(fromDataset, fromShared)...),
		{"bytes read locally, in the worst run", "", fmt.Sprintf("%.1f%%", 100*slices.Min(shares))},
	})
	return nil
}

func (b *bench) timeCopies(ctx context.Context, input string) (float64, error) {
	dir, err := os.MkdirTemp(b.data, "copies")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	return timeLevel(input, func() error {
		defer syscall.Sync()
		for i := range clusterSize {
			// A file system that shares blocks between the copies would not have made three.
			if err := exec.CommandContext(ctx, "cp", "--reflink=never", input, filepath.Join(dir, strconv.Itoa(i))).Run(); err != nil {
				return err
			}
		}
		return nil
	})
}

type wordCount struct {
	seconds float64
	output  digest
	local   float64 // the share of the input that was read from chunks on the map's own node
}

func (b *bench) countWords(ctx context.Context, input, warm string) (count wordCount, err error) {
	cli, output := b.fleet.CLI(), filepath.Join(b.data, "counts")
	defer os.RemoveAll(output)
	var job string
	count.seconds, err = timeLevel(warm, func() (err error) {
		if job, err = cli.Submit(ctx, append([]string{b.binaries.Path("wordcount"), "-i", input, "-o", "shared:" + output}, b.runFlags...)...); err == nil {
			_, err = cli.Run(ctx, "wait", job)
		}
		return err
	})
	if err != nil {
		return count, err
	}
	info, err := cli.Status(ctx, job)
	if err != nil {
		return count, err
	}
	local, fetched := info.Counters["mrnode"]["local-input-bytes"], info.Counters["mrnode"]["fetched-input-bytes"]
	count.local = float64(local) / float64(max(local+fetched, 1))
	count.output, err = digestOutput(output, withinParts)
	return count, err
}
