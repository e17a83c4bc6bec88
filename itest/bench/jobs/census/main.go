// Command census has a task for each line of its input. It counts the tasks that each node ran, or else does nothing at all.
package main

import (
	"flag"
	"time"

	"mrnode/mr"
)

func main() {
	hold := flag.Duration("hold", 0, "how long each task takes; with none, it also emits nothing")
	flag.Parse()
	nodes := mr.Map(mr.NLines(1), func(t *mr.Task, _ string, emit mr.Emit[string, int64]) error {
		if *hold > 0 {
			time.Sleep(*hold)
			emit(t.Node(), 1)
		}
		return nil
	})
	mr.Main(mr.Fold(nodes, func(a, b int64) int64 { return a + b }))
}
