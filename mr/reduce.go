package mr

import (
	"cmp"
	"iter"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

// Reduce calls f once for each key. The values are a stream that need not fit in memory: f may range over
// them once, before it returns, and may stop early. An error or a panic fails the attempt, and is reported
// with the key.
func Reduce[K, V, K2, V2 any](pairs Pairs[K, V], f func(t *Task, key K, values iter.Seq[V], emit Emit[K2, V2]) error) Results[K2, V2] {
	return define(pairs, nil, func(t *Task, values iter.Seq[V], emit Emit[K2, V2]) func(K) error {
		return func(key K) error { return f(t, key, values, emit) }
	})
}

// Fold joins each key's values into one. Since f must be associative, maps apply it too, which makes this
// the fastest way to aggregate. It need not be commutative: a holds values from earlier in the input than b.
// Pairs with a combiner of their own or with sorted values are folded by the reducers alone.
func Fold[K, V any](pairs Pairs[K, V], f func(a, b V) V) Results[K, V] {
	var atEmit func(a, b V) V
	if pairs.combine == nil && !pairs.sortValues {
		atEmit = f
		fold := folder(f)
		pairs.combine = func(_ *Task, _ K, values iter.Seq[V], emit func(V)) error {
			emit(fold(values))
			return nil
		}
	}
	return define(pairs, atEmit, func(_ *Task, values iter.Seq[V], emit Emit[K, V]) func(K) error {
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
	return define(pairs.TotalOrder(), nil, func(_ *Task, values iter.Seq[V], emit Emit[K, V]) func(K) error {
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

// define erases a job's types. In each reduce task, reducer returns the function to call for each key.
func define[K, V, K2, V2 any](p Pairs[K, V], fold func(a, b V) V, reducer func(*Task, iter.Seq[V], Emit[K2, V2]) func(K) error) Results[K2, V2] {
	keys, keyErr := codec.For[K]("key")
	values, valueErr := codec.For[V]("value")
	if err := cmp.Or(p.err, keyErr, valueErr); err != nil {
		return Results[K2, V2]{}.refused(err)
	}
	job := engine.Job{
		Width: values.Width, TotalOrder: p.totalOrder, SortValues: p.sortValues, DescribeKey: keys.Describe,
		Division: p.division, FindEnd: p.findEnd,
		Mapper: func(a *engine.Attempt, out *sorter.Sorter) engine.Mapper {
			return p.mapper(a, emitTo(out, keys, values))
		},
	}
	if fold != nil && values.Width != run.Variable {
		job.Fold = func(a, b uint64) uint64 { return values.Word(fold(values.FromWord(a), values.FromWord(b))) }
	}
	if p.combine != nil {
		job.Combiner = func(a *engine.Attempt, g *engine.Group) func(*run.Writer) error {
			var to *run.Writer
			task, seq := &Task{a}, valuesOf(g, values)
			emit := func(v V) { addValue(to, g.Key, values, v) }
			return func(w *run.Writer) error {
				to = w
				return p.combine(task, keys.FromKey(g.Key), seq, emit)
			}
		}
	}
	return Results[K2, V2](engine.Define(job, func(a *engine.Attempt, g *engine.Group, emit func(K2, V2)) func() error {
		reduce := reducer(&Task{a}, valuesOf(g, values), emit)
		return func() error { return reduce(keys.FromKey(g.Key)) }
	})).writtenBy("", writeText)
}

// valuesOf gives the values of whichever key g is at.
func valuesOf[V any](g *engine.Group, values *codec.Codec[V]) iter.Seq[V] {
	if values.Width == run.Variable {
		return func(yield func(V) bool) {
			g.Open()
			for text, ok := g.Text(); ok && yield(values.FromText(text)); text, ok = g.Text() {
				g.Tick()
			}
		}
	}
	return func(yield func(V) bool) {
		g.Open()
		for words := g.Words(); len(words) > 0; words = g.Words() {
			for _, word := range words {
				if !yield(values.FromWord(word)) {
					return
				}
				g.Tick()
			}
		}
	}
}

func addValue[V any](w *run.Writer, key string, values *codec.Codec[V], v V) {
	if values.Width != run.Variable {
		w.Add(values.Word(v), "")
		return
	}
	text := values.Text(v)
	if size := len(key) + len(text); size > taskwire.MaxRecord {
		panic(sorter.TooLarge(size))
	}
	w.Add(0, text)
}
