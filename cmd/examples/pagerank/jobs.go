package main

import (
	"errors"
	"iter"
	"math"
	"strings"

	"mrnode/mr"
)

// page is what each round hands to the next. All ranks together are 1, or 0 before the first round.
type page struct {
	rank  float64
	links []string
}

// Counters hold whole numbers, so shares of the rank are counted in small units.
const unit = 1.0 / (1 << 60)

func toCount(share float64) int64   { return int64(math.Round(share / unit)) }
func fromCount(count int64) float64 { return float64(count) * unit }

func loadGraph() mr.Results[string, page] {
	const noLink = ""
	links := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, string]) error {
		switch ends := strings.Fields(line); {
		case len(ends) == 0 || ends[0][0] == '#':
		case len(ends) != 2:
			return errors.New("want two pages, with a space or a tab between them")
		default:
			emit(ends[0], ends[1])
			emit(ends[1], noLink) // a page that is only linked to is a page too
		}
		return nil
	})
	return mr.Reduce(links.SortValues(), func(t *mr.Task, name string, targets iter.Seq[string], emit mr.Emit[string, page]) error {
		var p page
		previous := noLink
		for target := range targets {
			if target != previous {
				p.links, previous = append(p.links, target), target
			}
		}
		t.Count("graph", "pages", 1)
		emit(name, p)
		return nil
	}).AsBinary()
}

// message is a page's word to itself for the next round, rank that flows to it, or a sum of those.
type message struct {
	page
	inflow float64
}

func sum(messages iter.Seq[message]) (all message) {
	for m := range messages {
		all = message{page{all.rank + m.rank, append(all.links, m.links...)}, all.inflow + m.inflow}
	}
	return all
}

func spreadRank(p *mr.Params) mr.Results[string, page] {
	damping := p.Float("damping", 0.85, "the chance that a reader follows a link")
	pages := p.Int64("pages", 1, "the number of pages, which the driver sets")
	linked := fromCount(p.Int64("linked", 0, "the rank of the pages that have links, which the driver sets"))
	p.Check(0 <= damping && damping < 1, "damping must be at least 0 and below 1")
	// Whatever rank does not flow along a link is shared evenly.
	base := (1 - damping*linked) / float64(pages)

	messages := mr.Map(mr.Binary[string, page](), func(_ *mr.Task, from mr.Pair[string, page], emit mr.Emit[string, message]) error {
		emit(from.Key, message{page: from.Value})
		for _, target := range from.Value.links {
			emit(target, message{inflow: from.Value.rank / float64(len(from.Value.links))})
		}
		return nil
	}).Combine(func(_ *mr.Task, _ string, messages iter.Seq[message], emit func(message)) error {
		emit(sum(messages))
		return nil
	})
	return mr.Reduce(messages, func(t *mr.Task, name string, messages iter.Seq[message], emit mr.Emit[string, page]) error {
		m := sum(messages)
		rank := base + damping*m.inflow
		t.Count("rank", "change", toCount(math.Abs(rank-m.rank)))
		if len(m.links) > 0 {
			t.Count("rank", "linked", toCount(rank))
		}
		emit(name, page{rank, m.links})
		return nil
	}).AsBinary()
}

type standing struct {
	name string
	rank float64
}

func listRanks() mr.Results[standing, struct{}] {
	standings := mr.Map(mr.Binary[string, page](), func(_ *mr.Task, p mr.Pair[string, page], emit mr.Emit[standing, struct{}]) error {
		emit(standing{p.Key, p.Value.rank}, struct{}{})
		return nil
	})
	return mr.Sort(standings.OrderBy("-rank"))
}
