package mr

import (
	"iter"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

// Pairs are the keys and values that a map emits, on their way to [Reduce], [Fold] or [Sort].
// By default keys are spread over the reducers by a hash, each reducer gets its keys in order,
// and the values of a key come in the order of the input.
type Pairs[K, V any] struct {
	mapper     func(*engine.Attempt, Emit[K, V]) engine.Mapper
	err        error // of the input
	division   taskwire.Division
	findEnd    engine.EndFinder
	combine    func(*Task, K, iter.Seq[V], func(V)) error
	totalOrder bool
	sortValues bool
}

// Map calls f for each record of the input. An error or a panic fails the attempt, and is reported with
// the record's file and offset.
func Map[T, K, V any](input Input[T], f func(t *Task, record T, emit Emit[K, V]) error) Pairs[K, V] {
	return Pairs[K, V]{err: input.err, division: input.division, findEnd: input.findEnd, mapper: func(a *engine.Attempt, emit Emit[K, V]) engine.Mapper {
		task := &Task{a}
		return func(s engine.Source) (engine.Reader, func() error) {
			r := input.open(s)
			return r, func() error {
				for {
					record, ok := r.Next()
					if !ok {
						return nil
					}
					a.Take(r.Start())
					if err := f(task, record, emit); err != nil || a.EmitFailed() {
						return err
					}
				}
			}
		}
	}}
}

// Combine shrinks the pairs before they are stored or sent: f is given some of a key's values, in the order of
// the input, and emits those that stand for them. It may be applied any number of times, also to its own
// output or not at all, and the job's result must not depend on that.
func (p Pairs[K, V]) Combine(f func(t *Task, key K, values iter.Seq[V], emit func(V)) error) Pairs[K, V] {
	p.combine = f
	return p
}

// TotalOrder gives each reducer a range of keys, so that the parts of the output are in order one after another.
// The ranges come from running the map function on a sample of the input, whose counters are dropped.
func (p Pairs[K, V]) TotalOrder() Pairs[K, V] {
	p.totalOrder = true
	return p
}

// SortValues gives the reducer each key's values in rising order. They need not fit in memory.
func (p Pairs[K, V]) SortValues() Pairs[K, V] {
	p.sortValues = true
	return p
}

// emitTo chooses the encoding once, so that a record pays only for its own.
func emitTo[K, V any](out *sorter.Sorter, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V] {
	switch {
	case values.Width == run.Variable:
		return func(k K, v V) { out.AddText(keys.Key(k), values.Text(v)) }
	case keys.IsText():
		return func(k K, v V) { out.Add(codec.RawText(k), values.Word(v)) }
	}
	return func(k K, v V) { out.Add(keys.Key(k), values.Word(v)) }
}
