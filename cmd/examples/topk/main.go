// Command topk lists the most frequent words, with the most frequent first: a pipeline of two stages.
//
//	mrnode run ./cmd/examples/topk -i README.md --set k=20
package main

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"mrnode/mr"
)

type tally = mr.Pair[string, int64]

// all is the one key of the second stage.
type all = struct{}

func main() { mr.Main(mr.WithParams(job)) }

func job(p *mr.Params) mr.Results[string, int64] {
	k := p.Int("k", 10, "how many words to list")
	p.Check(k >= 1, "k must be at least 1")

	words := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int64]) error {
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
		return nil
	})
	counts := mr.Fold(words, func(a, b int64) int64 { return a + b }).Named("count")

	// The combiner lets only the leaders of each map through to the one reducer.
	candidates := mr.Map(mr.From(counts), func(_ *mr.Task, t tally, emit mr.Emit[all, tally]) error {
		emit(all{}, t)
		return nil
	}).Combine(func(_ *mr.Task, _ all, tallies iter.Seq[tally], emit func(tally)) error {
		for _, t := range leaders(k, tallies) {
			emit(t)
		}
		return nil
	})
	return mr.Reduce(candidates, func(_ *mr.Task, _ all, tallies iter.Seq[tally], emit mr.Emit[string, int64]) error {
		for _, t := range leaders(k, tallies) {
			emit(t.Key, t.Value)
		}
		return nil
	}).Reducers(1).Named("select")
}

// leaders gives the k highest tallies in order, and holds at most twice as many. Ties go to the earlier word.
func leaders(k int, tallies iter.Seq[tally]) (held []tally) {
	trim := func() {
		slices.SortFunc(held, func(a, b tally) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Key, b.Key)) })
		held = held[:min(k, len(held))]
	}
	for t := range tallies {
		if held = append(held, t); len(held)/2 >= k {
			trim()
		}
	}
	trim()
	return held
}
