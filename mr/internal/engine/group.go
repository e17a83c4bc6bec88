package engine

import (
	"cmp"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// Group is the key that a reducer or combiner is at, with its values. In a reducer it may span several keys.
type Group struct {
	Key string // the first

	attempt *Attempt
	merger  *run.Merger
	count   *int64 // of the values that have passed
	values  run.Values
	sorted  *sortedValues // nil if values come as they are merged
	opened  bool
	err     error
	words   [256]uint64

	// Only a reduce has these.
	reducing bool
	same     func(a, b string) bool // nil if each key is a group
	byOrder  bool                   // the merger stands in for same
	ahead    bool                   // the merger has left this group
	ended    bool                   // and has no more keys
	merging  bool                   // the merger is at work, so a panic has left it unfit for use
}

func (g *Group) start(m *run.Merger) {
	g.Key, g.merger, g.values.Count, g.opened, g.ahead = m.Key, m, 0, false, false
}

// Next moves to the next group, past any values that were not read and any groups that are to be skipped.
// It is not for a [Shuffle.Combiner], which the merge moves.
func (g *Group) Next() bool {
	a := g.attempt
	for {
		if g.drain(); !g.ahead {
			g.ended = !g.merger.NextKey()
		}
		if g.ended || g.err != nil || a.writeErr != nil {
			return false
		}
		if g.start(g.merger); g.byOrder {
			g.merger.StartGroup()
		}
		if a.tick(); !g.reducing {
			return true
		}
		a.counts.reduceInputGroups++
		if audit := a.engine.Audit; audit != nil {
			audit.see(a, g.Key)
		}
		if !a.Skipping() || a.admit(g.describe) {
			return true
		}
		if a.TrialOver() {
			return false
		}
	}
}

// drain passes and counts the values that were not read.
func (g *Group) drain() {
	for g.mayHaveMore() && g.Values().Count > 0 {
		g.attempt.tick()
	}
}

func (g *Group) mayHaveMore() bool { return g.same != nil || g.merger.More() }

func (g *Group) describe() string { return g.attempt.stage.describe(g.Key) }

// Err says why the groups or values ended early, if they did. The task then fails for that reason.
func (g *Group) Err() error { return cmp.Or(g.merger.Err(), g.err) }

// Values gives more of the group's values as they are merged, and none after the last.
func (g *Group) Values() (values run.Values) {
	if g.ahead {
		return values
	}
	g.merging = true
	values = g.merger.NextValues()
	if values.Count == 0 && g.same != nil && g.attempt.counts.reduceInputGroups > 0 {
		g.ended = !g.merger.NextKey()
		if g.ahead = g.ended || !g.inGroup(); !g.ahead {
			values = g.merger.NextValues()
		}
	}
	g.merging = false
	*g.count += values.Count
	return values
}

func (g *Group) inGroup() bool {
	if g.byOrder {
		return g.merger.InGroup()
	}
	return g.same(g.Key, g.merger.Key)
}

// ValuesKey is the key of what [Group.Values] gave last.
func (g *Group) ValuesKey() string { return g.merger.Key }

// Open comes before [Group.Words] or [Group.Text]. It panics if the values have been read before.
func (g *Group) Open() {
	if g.opened {
		panic(wire.Errorf(wire.Invalid, "the values of a key were ranged over twice").
			Fix("They are a stream: keep what a second pass needs, for example with slices.Collect."))
	}
	g.opened = true
	if g.sorted != nil {
		g.err = g.sorted.load(g)
	}
}

// Tick is called for each value that the user takes, which counts as progress.
func (g *Group) Tick() { g.attempt.tick() }

// Words gives the next values of a fixed width, valid until the next call, and none after the last.
func (g *Group) Words() []uint64 {
	if g.sorted != nil {
		return g.sorted.nextWords(g)
	}
	if g.values.Count == 0 && !g.mayHaveMore() {
		return nil
	}
	n, width := 0, g.attempt.stage.Width
	for n < len(g.words) {
		if g.values.Count == 0 {
			if g.values = g.Values(); g.values.Count == 0 {
				break
			}
		}
		if n += g.values.TakeWords(width, g.words[n:]); g.same == nil {
			break // only a group of several keys tends to come value by value
		}
	}
	return g.words[:n]
}

// Text gives the next value of variable width.
func (g *Group) Text() (string, bool) {
	if g.sorted != nil {
		return g.sorted.nextText(g)
	}
	if g.values.Count == 0 {
		if g.values = g.Values(); g.values.Count == 0 {
			return "", false
		}
	}
	return g.values.TakeText(), true
}

// Combined counts values that a combiner has emitted.
func (g *Group) Combined(values int64) { g.attempt.counts.combineOutputRecords += values }

// Each calls a user's function for each group. One at which it fails is skipped if it may be, and else blamed.
func (g *Group) Each(reduce func() error) (err error) {
	a := g.attempt
	defer a.blameKey(&g.Key, &err)
	skipping, describe := a.Skipping(), g.describe
	a.skips.unfit = func() bool { return g.merging || g.Err() != nil }
	for err == nil && g.Next() {
		if skipping {
			err = a.Try(reduce, describe)
		} else {
			err = reduce()
		}
	}
	return err
}
