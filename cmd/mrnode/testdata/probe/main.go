// Command probe is a job that tests can hold up and break. It counts lines, and obeys two of them:
//
//	panic   panics, until the file "mended" exists in the directory that is its argument
//	hold    waits until the file "go" exists there, and leaves its process ID in "held" if it may
package main

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	"mrnode/mr"
)

func exists(name string) bool {
	_, err := os.Stat(filepath.Join(os.Args[1], name))
	return err == nil
}

func main() {
	lines := mr.Map(mr.Lines(), func(t *mr.Task, line string, emit mr.Emit[string, int64]) error {
		if line == "panic" && !exists("mended") {
			panic("bad \x1b[31mrecord")
		}
		if line == "hold" {
			_ = os.WriteFile(filepath.Join(os.Args[1], "held"), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
			for !exists("go") {
				time.Sleep(5 * time.Millisecond)
			}
		}
		t.Count("probe", "lines", 1)
		emit(line, 1)
		return nil
	})
	mr.Main(mr.Fold(lines, func(a, b int64) int64 { return a + b }))
}
