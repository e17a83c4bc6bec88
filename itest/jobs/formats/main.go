// Command formats is a job for the tests of input and output formats. Its argument chooses what it does.
package main

import (
	"os"
	"path"
	"strconv"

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
	case "paragraphs":
		mr.Main(quoted(mr.Delimited("\n\n"), func(text string) string { return text }))
	case "terminated":
		mr.Main(quoted(mr.Delimited("\x00"), func(text string) string { return text }))
	case "notes":
		mr.Main(quoted(mr.CSV("note"), func(row mr.Row) string { return row.Text("note") }))
	default:
		mr.Main(mr.Sort(mr.Map(mr.NLines(2), func(t *mr.Task, line string, emit mr.Emit[string, string]) error {
			emit(line, t.Name())
			return nil
		})))
	}
}

// quoted shows each record on a line of its own.
func quoted[T any](input mr.Input[T], text func(T) string) mr.Results[string, struct{}] {
	return mr.Sort(mr.Map(input, func(_ *mr.Task, record T, emit mr.Emit[string, struct{}]) error {
		emit(strconv.Quote(text(record)), struct{}{})
		return nil
	}))
}
