// Command wordcount counts how often each word occurs. Words are separated by spaces and tabs.
//
//	mrnode run ./cmd/examples/wordcount -i README.md
package main

import "mrnode/mr"

func main() { mr.Main(job()) }

func job() mr.Results[string, int64] {
	words := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int64]) error {
		for i := 0; i < len(line); i++ {
			start := i
			for i < len(line) && line[i] != ' ' && line[i] != '\t' {
				i++
			}
			if i > start {
				emit(line[start:i], 1)
			}
		}
		return nil
	})
	return mr.Fold(words, func(a, b int64) int64 { return a + b })
}
