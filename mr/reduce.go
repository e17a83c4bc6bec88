package mr

import (
	"iter"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
)

// Reduce calls f once for each key. The values are a stream that need not fit in memory: f may range over
// them once, before it returns, and may stop early. An error or a panic fails the attempt, and is reported
// with the key. With the setting skip-records the key is logged and left out instead, along with all that f
// emitted and counted for it.
func Reduce[K, V, K2, V2 any](pairs Pairs[K, V], f func(t *Task, key K, values iter.Seq[V], emit Emit[K2, V2]) error) Results[K2, V2] {
	return reduceBy(pairs, func(t *Task, values iter.Seq[V], emit Emit[K2, V2]) func(K) error {
		return func(key K) error { return f(t, key, values, emit) }
	})
}

// Fold joins each key's values into one. Since f must be associative, maps apply it too, which makes this
// the fastest way to aggregate. It need not be commutative: a holds values from earlier in the input than b.
// Pairs with a combiner of their own or with sorted values are folded by the reducers alone.
func Fold[K, V any](pairs Pairs[K, V], f func(a, b V) V) Results[K, V] {
	if !pairs.values.chosen() {
		fold := folder(f)
		pairs.values.fold = f
		pairs.values.combine = func(_ *Task, _ K, values iter.Seq[V], emit func(V)) error {
			emit(fold(values))
			return nil
		}
	}
	return reduceBy(pairs, func(_ *Task, values iter.Seq[V], emit Emit[K, V]) func(K) error {
		fold := folder(f)
		return func(key K) error {
			emit(key, fold(values))
			return nil
		}
	})
}

// folder returns a function that folds values. It has no range loop, whose body would be allocated for each key.
func folder[V any](f func(a, b V) V) func(iter.Seq[V]) V {
	var sum V
	var started bool
	add := func(v V) bool {
		if started {
			v = f(sum, v)
		}
		sum, started = v, true
		return true
	}
	return func(values iter.Seq[V]) V {
		started = false
		values(add)
		return sum
	}
}

// Sort writes every pair, in the order of the keys over all parts of the output.
func Sort[K, V any](pairs Pairs[K, V]) Results[K, V] {
	if pairs.keys.groupBy != nil || pairs.keys.sameGroup != nil {
		pairs.err = wire.Errorf(wire.Invalid, "mr.Sort writes each pair with its own key, so it cannot group keys").Fix("Use OrderBy or OrderFunc alone.")
	}
	pairs.keys.apart = true
	return reduceBy(pairs.TotalOrder(), func(_ *Task, values iter.Seq[V], emit Emit[K, V]) func(K) error {
		var current K
		write := func(v V) bool {
			emit(current, v)
			return true
		}
		return func(key K) error {
			current = key
			values(write)
			return nil
		}
	})
}

// reducer is called once in each reduce task, and returns the function to call for each key.
type reducer[K, V, K2, V2 any] func(*Task, iter.Seq[V], Emit[K2, V2]) func(K) error

func reduceBy[K, V, K2, V2 any](p Pairs[K, V], start reducer[K, V, K2, V2]) Results[K2, V2] {
	return define(func(b *engine.Builder) engine.Draft[K2, V2] {
		return draftOf(b, p, func(t *Task, g *engine.Group, s *shuffle[K, V], emit Emit[K2, V2]) error {
			reduce, keys := start(t, valuesOf(g, s.values), emit), s.keys
			return g.Each(func() error {
				t.subject = g.Key
				return reduce(keys.FromKey(g.Key))
			})
		})
	})
}

// draftOf erases the types of a stage that shuffles.
func draftOf[K, V, K2, V2 any](b *engine.Builder, p Pairs[K, V], reduce func(*Task, *engine.Group, *shuffle[K, V], Emit[K2, V2]) error) engine.Draft[K2, V2] {
	inputs := p.inputs(b)
	s, err := p.shuffle()
	if b.Refuse(err); p.values.chosen() {
		s.StemSize = nil // a combiner and sorted values need whole keys
	}
	return engine.Draft[K2, V2]{
		Stage: engine.Stage{
			Inputs: inputs, Shuffle: s.Shuffle,
			Map: func(a *engine.Attempt, in *engine.Feed, out *sorter.Sorter) error {
				if cutter := a.Cutter(); cutter != nil {
					defer cutter.Flush()
					return p.mapAll(a, in, emitCut(a, &s, p.keys.partition, cutter))
				}
				if f := newFolding(a, &s, p.values.fold, out); f != nil {
					defer f.flush()
					return p.mapAll(a, in, f.emit)
				}
				return p.mapAll(a, in, s.emitTo(out))
			},
			MapOnly: func(a *engine.Attempt, in *engine.Feed, out *engine.Output) error {
				return p.mapAll(a, in, textTo[K, V](out))
			},
		},
		Reduce: func(a *engine.Attempt, g *engine.Group, emit func(K2, V2)) error {
			t := &Task{attempt: a}
			if a.Skipping() {
				emit = staged(t, emit)
			}
			return reduce(t, g, &s, emit)
		},
	}
}
