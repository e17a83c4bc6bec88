package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const gzipFilesPerCore = 8

func init() { suites["gzip"] = (*bench).measureGzip }

// measureGzip prints what a word count of gzip files takes, against zcat of them and a count of the plain text.
func (b *bench) measureGzip(ctx context.Context) error {
	text, err := b.peers(ctx, "input", "wordcount", strconv.Itoa(b.megabytes))
	if err != nil {
		return err
	}
	dir := filepath.Join(b.data, "gzip")
	defer os.RemoveAll(dir)
	plain, packed, output := filepath.Join(dir, "plain"), filepath.Join(dir, "packed"), filepath.Join(dir, "out")
	if err := packText(ctx, text, plain, packed); err != nil {
		return err
	}
	rows := [][]string{{"system", "`zcat`", "plain text", "gzip files"}}
	for _, system := range slices.DeleteFunc(slices.Clone(b.systems), isPeer) {
		var zcats []float64
		var times [2][]float64
		for range b.runs {
			seconds, err := timeLevel(text, func() error { return onEachFile(ctx, packed, "zcat") })
			if err != nil {
				return err
			}
			zcats = append(zcats, seconds)
			var counts [2]digest
			for i, input := range []string{plain, packed} {
				if err := level(input); err != nil {
					return err
				}
				if seconds, err = b.time(ctx, system, "wordcount", input, output); err != nil {
					return err
				}
				if counts[i], err = digestOutput(output, withinParts); err != nil {
					return err
				}
				if err := os.RemoveAll(output); err != nil {
					return err
				}
				times[i] = append(times[i], seconds)
			}
			if counts[0] != counts[1] {
				return fmt.Errorf("%s wrote %v from the gzip files, but %v from the plain ones", system, counts[1], counts[0])
			}
		}
		zcat, ofPlain, ofPacked := median(zcats), median(times[0]), median(times[1])
		rows = append(rows, []string{
			system, fmt.Sprintf("%.2f s", zcat), fmt.Sprintf("%.2f s", ofPlain), fmt.Sprintf("%.2f s, **%.2fx**", ofPacked, ofPacked/(zcat+ofPlain)),
		})
	}
	printTable(fmt.Sprintf("Word count of %d MB in gzip files, against `zcat` of them to nowhere on all cores plus the plain job: median of %d runs. All outputs agree.",
		b.megabytes, b.runs), rows)
	return nil
}

// packText cuts a text into files of whole lines twice, and compresses those in packed.
func packText(ctx context.Context, text, plain, packed string) error {
	for _, dir := range []string{plain, packed} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := exec.CommandContext(ctx, "split", "-a4", fmt.Sprint("-nl/", gzipFilesPerCore*runtime.NumCPU()), text, dir+"/").Run(); err != nil {
			return fmt.Errorf("split %s: %w", text, err)
		}
	}
	return onEachFile(ctx, packed, "gzip")
}

// onEachFile runs a command for each file of a directory, on all cores, and drops what it prints.
func onEachFile(ctx context.Context, dir, command string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, entry := range entries {
		group.Go(exec.CommandContext(ctx, command, filepath.Join(dir, entry.Name())).Run)
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%s: %w", command, err)
	}
	return nil
}
