package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// goSources gives the directory of Go's own sources, and a pattern for the Go files at each depth in it.
// The directory as a whole would not do, since its test data has compressed files.
func goSources(ctx context.Context) (root string, patterns []string, err error) {
	goroot, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return "", nil, fmt.Errorf("go env: %w", err)
	}
	if root, err = filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(string(goroot)), "src")); err != nil {
		return "", nil, err
	}
	for dirs := root + "/*"; ; dirs += "/*" {
		_, err := files.List(dirs+"/*.go", nil)
		if wire.HasCode(err, wire.NotFound) && len(patterns) > 0 {
			return root, patterns, nil
		}
		if err != nil {
			return "", nil, err
		}
		patterns = append(patterns, dirs+"/*.go")
	}
}

func printCommonest(counts string) error {
	type entry struct {
		word  string
		count int
	}
	var entries []entry
	for line := range strings.Lines(counts) {
		word, number, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		count, err := strconv.Atoi(number)
		if err != nil {
			return fmt.Errorf("%q is not a word and its count", line)
		}
		if len(word) >= 3 && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) {
			entries = append(entries, entry{word, count})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.count, a.count) })
	for _, e := range entries[:min(10, len(entries))] {
		fmt.Printf("%9d  %s\n", e.count, e.word)
	}
	return nil
}
