// Command invertedindex lists the documents in which each word occurs. It reads a document from each line,
// as "number TAB text", and writes lines such as "word TAB [3,17,42]".
//
//	mrnode run ./cmd/examples/invertedindex -i documents.tsv
package main

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"mrnode/mr"
)

func main() { mr.Main(job()) }

func job() mr.Results[string, []uint32] {
	occurrences := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, uint32]) error {
		if line == "" {
			return nil
		}
		number, text, _ := strings.Cut(line, "\t")
		document, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return fmt.Errorf("want a document's number, a tab and its text: %w", err)
		}
		for word := range strings.FieldsSeq(text) {
			emit(word, uint32(document))
		}
		return nil
	})

	var list []uint32
	return mr.Reduce(occurrences.SortValues(), func(_ *mr.Task, word string, documents iter.Seq[uint32], emit mr.Emit[string, []uint32]) error {
		list = slices.Compact(slices.AppendSeq(list[:0], documents))
		emit(word, list)
		return nil
	})
}
