// Command formats is a job for the tests of input and output formats. Its argument chooses what it does.
package main

import (
	"os"
	"path"

	"mrnode/mr"
)

func main() {
	switch os.Args[len(os.Args)-1] {
	case "sizes":
		mr.Main(mr.Sort(mr.Map(mr.WholeFiles(), func(_ *mr.Task, f mr.File, emit mr.Emit[string, int]) error {
			emit(path.Base(f.Name), len(f.Data))
			return nil
		})).AsBinary())
	case "by-size":
		mr.Main(mr.Sort(mr.Map(mr.Binary[string, int](), func(_ *mr.Task, p mr.Pair[string, int], emit mr.Emit[int, string]) error {
			emit(p.Value, p.Key)
			return nil
		})))
	default:
		mr.Main(mr.Sort(mr.Map(mr.NLines(2), func(t *mr.Task, line string, emit mr.Emit[string, string]) error {
			emit(line, t.Name())
			return nil
		})))
	}
}
