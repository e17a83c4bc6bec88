package mr

import (
	"cmp"
	"iter"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// The values of a join are shuffled as text, after a byte that names their side.
const (
	leftSide = iota
	rightSide
)

// Join calls f once for each key of either side, with the values that each side has for it, so it serves
// for inner and outer joins alike. Unlike those of [Reduce], the values may be ranged over any number of times,
// one loop within another, until f returns. A group that does not fit in memory is kept on disk meanwhile.
//
// Keys are ordered, grouped and partitioned as the left side says. Neither side can combine or sort its values.
func Join[K, L, R, K2, V2 any](left Pairs[K, L], right Pairs[K, R],
	f func(t *Task, key K, left iter.Seq[L], right iter.Seq[R], emit Emit[K2, V2]) error,
) Results[K2, V2] {
	return define(func(b *engine.Builder) engine.Draft[K2, V2] {
		lefts, leftErr := codec.For[L]("value")
		rights, rightErr := codec.For[R]("value")
		both := Union(tagged(left, lefts, leftSide), tagged(right, rights, rightSide))
		both.keys, both.err = left.keys, cmp.Or(both.err, leftErr, rightErr)
		if right.keys.chosen || left.values.chosen() || right.values.chosen() {
			both.err = wire.Errorf(wire.Invalid, "a join cannot combine or sort values, and only its left side can say how keys are ordered, grouped and partitioned").
				Fix("Combine values in an earlier stage, and call the methods for keys on the left side alone.")
		}
		draft := draftOf(b, both, func(t *Task, g *engine.Group, s *shuffle[K, string], emit Emit[K2, V2]) error {
			held := [...]*engine.Held{leftSide: t.attempt.NewHeld(), rightSide: t.attempt.NewHeld()}
			reset := func() {
				held[leftSide].Reset()
				held[rightSide].Reset()
			}
			defer reset()
			l, r := decoded(held[leftSide], lefts), decoded(held[rightSide], rights)
			return g.Each(func() error {
				reset()
				for text, ok := g.Text(); ok; text, ok = g.Text() {
					held[text[0]].Add(text[1:])
					g.Tick()
				}
				return f(t, s.keys.FromKey(g.Key), l, r, emit)
			})
		})
		draft.Stage.MapOnly = func(a *engine.Attempt, in *engine.Feed, out *engine.Output) error {
			t := &Task{attempt: a}
			return eachInput(in, func(index int) error {
				if index < len(left.mappings) {
					return left.mappings[index].run(t, in, index, textTo[K, L](out))
				}
				return right.mappings[index-len(left.mappings)].run(t, in, index, textTo[K, R](out))
			})
		}
		return draft
	})
}

// tagged gives the pairs of one side, as they are shuffled.
func tagged[K, V any](p Pairs[K, V], values *codec.Codec[V], side byte) Pairs[K, string] {
	all := Pairs[K, string]{err: p.err}
	for _, m := range p.mappings {
		all.mappings = append(all.mappings, mapping[K, string]{m.input, func(t *Task, in *engine.Feed, index int, emit Emit[K, string]) error {
			text := []byte{side}
			return m.run(t, in, index, func(k K, v V) {
				text = append(text[:1], pack(values, v)...)
				emit(k, run.View(text))
			})
		}})
	}
	return all
}

func decoded[V any](held *engine.Held, values *codec.Codec[V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		held.Each(func(text string) bool { return yield(values.FromKey(text)) })
	}
}
