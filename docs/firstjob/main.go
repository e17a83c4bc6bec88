// Command firstjob counts words.
package main

import (
	"strings"

	"mrnode/mr"
)

func main() { mr.Main(job()) }

func job() mr.Results[string, int64] {
	words := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int64]) error {
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
		return nil
	})
	return mr.Fold(words, func(a, b int64) int64 { return a + b })
}
