// Command sort puts lines in byte order, over all parts of the output.
//
//	mrnode run ./cmd/examples/sort -i README.md
package main

import "mrnode/mr"

func main() { mr.Main(job()) }

func job() mr.Results[string, struct{}] {
	lines := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, struct{}]) error {
		emit(line, struct{}{})
		return nil
	})
	return mr.Sort(lines)
}
