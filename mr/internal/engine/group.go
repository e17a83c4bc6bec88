package engine

import (
	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// Group is the key that a reducer or combiner is at, with its values.
type Group struct {
	Key string

	attempt *Attempt
	merger  *run.Merger
	values  run.Values
	sorted  *sortedValues // nil if values come as they are merged
	opened  bool
	err     error
	words   [256]uint64
}

func (g *Group) start(m *run.Merger) {
	g.Key, g.merger, g.values.Count, g.opened = m.Key, m, 0, false
}

// Open comes before the values are read. It panics if they have been read before.
func (g *Group) Open() {
	if g.opened {
		panic(wire.Errorf(wire.Invalid, "the values of a key were ranged over twice").
			Fix("They are a stream: keep what a second pass needs, for example with slices.Collect."))
	}
	g.opened = true
	if g.sorted != nil {
		g.err = g.sorted.load(g.merger)
	}
}

// Tick is called for each value that the user takes, which counts as progress.
func (g *Group) Tick() { g.attempt.pulse.tick() }

// Words gives the next values of a fixed width, valid until the next call, and none after the last.
func (g *Group) Words() []uint64 {
	if g.sorted != nil {
		return g.sorted.nextWords(g)
	}
	if g.values.Count == 0 {
		if g.values = g.merger.NextValues(); g.values.Count == 0 {
			return nil
		}
	}
	return g.words[:g.values.TakeWords(g.attempt.job.Width, g.words[:])]
}

// Text gives the next value of variable width.
func (g *Group) Text() (string, bool) {
	if g.sorted != nil {
		return g.sorted.nextText(g)
	}
	if g.values.Count == 0 {
		if g.values = g.merger.NextValues(); g.values.Count == 0 {
			return "", false
		}
	}
	return g.values.TakeText(), true
}
