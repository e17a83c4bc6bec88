package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const smallFileSize = 2000

func init() { suites["files"] = (*bench).measureManyFiles }

// measureManyFiles prints what it costs a word count that its input is in many small files and not in one.
func (b *bench) measureManyFiles(ctx context.Context) error {
	count := 100 * b.megabytes
	text, err := b.peers(ctx, "input", "wordcount", strconv.Itoa(count*smallFileSize/1e6+1))
	if err != nil {
		return err
	}
	dir := filepath.Join(b.data, "files")
	defer os.RemoveAll(dir)
	inputs, output := []string{filepath.Join(dir, "one.txt"), filepath.Join(dir, "many")}, filepath.Join(dir, "out")
	if err := scatter(text, inputs[0], inputs[1], count); err != nil {
		return err
	}
	rows := [][]string{{"system", "one file", fmt.Sprintf("%d files", count)}}
	var want digest
	for _, system := range slices.DeleteFunc(slices.Clone(b.systems), isPeer) {
		var times [2][]float64
		for turn := range 2 * b.runs {
			if err := level(inputs[turn%2]); err != nil {
				return err
			}
			seconds, err := b.time(ctx, system, "wordcount", inputs[turn%2], output)
			if err != nil {
				return err
			}
			got, err := digestOutput(output, withinParts)
			if err != nil {
				return err
			}
			if turn == 0 {
				want = got
			} else if got != want {
				return fmt.Errorf("%s wrote %v from %s, but first %v", system, got, inputs[turn%2], want)
			}
			times[turn%2] = append(times[turn%2], seconds)
			if err := os.RemoveAll(output); err != nil {
				return err
			}
		}
		one, many := median(times[0]), median(times[1])
		rows = append(rows, []string{system, fmt.Sprintf("%.2f s", one), fmt.Sprintf("%.2f s, **%.2fx**", many, many/one)})
	}
	printTable(fmt.Sprintf("Word count of files of 2 KB in one directory, and of the same bytes in one file: median of %d runs. All outputs agree.", b.runs), rows)
	return nil
}

// scatter cuts the start of a text into count files in dir, each ending in a newline, and writes them end to end to one as well.
func scatter(text, one, dir string, count int) error {
	source, err := os.Open(text)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	all := make([]byte, count*smallFileSize)
	if _, err := io.ReadFull(source, all); err != nil {
		return err
	}
	for i := range count {
		content := all[i*smallFileSize:][:smallFileSize]
		content[smallFileSize-1] = '\n'
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%06d.txt", i)), content, 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(one, all, 0o644)
}
