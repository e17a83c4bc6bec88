package mr

import (
	"cmp"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// Results are the output of a stage: the job's, if they are given to [Main], or the input of later stages,
// through [From]. Unless a method chooses another format, they are text: a line "key TAB value" for each pair,
// or just the key if V is struct{}. The setting compress applies to any format.
// Each method gives the results of another stage, and leaves these alone.
type Results[K, V any] engine.Definition[K, V]

// The compiler builds every method of Results and Pairs for each K and V that a job uses, with three wrappers.
// Those that make closures are kept from being inlined, or each wrapper would get its own copies to compile.

// define makes results that are written as text.
func define[K, V any](draft func(*engine.Builder) engine.Draft[K, V]) Results[K, V] {
	return Results[K, V](engine.Define(draft)).writtenBy("", writeText)
}

//go:noinline
func (r Results[K, V]) changed(change func(*engine.Builder, *engine.Draft[K, V])) Results[K, V] {
	return Results[K, V](engine.Definition[K, V](r).Changed(change))
}

// Reducers fixes the number of the stage's reducers, and so of its parts, whatever --reducers says.
// Without it that flag decides, or else the size of the input and of the cluster. For none, see [MapOnly].
//
//go:noinline
func (r Results[K, V]) Reducers(n int) Results[K, V] {
	return r.changed(func(b *engine.Builder, d *engine.Draft[K, V]) {
		switch d.Stage.Reducers = n; {
		case n < 1 || n > wire.MaxReducers:
			b.Refuse(wire.Errorf(wire.Invalid, "a stage cannot have %d reducers", n).Fix("Give it from 1 to %d, or use mr.MapOnly.", wire.MaxReducers))
		case d.Map != nil:
			b.Refuse(wire.Errorf(wire.Invalid, "a map-only stage has no reducers").Fix("Use mr.Reduce, mr.Fold or mr.Sort."))
		}
	})
}

// Setup has each task that writes these results call f before its first key. See [Once] for work that tasks can share.
func (r Results[K, V]) Setup(f func(t *Task) error) Results[K, V] {
	return r.around(hooks[K, V]{setup: f})
}

// Cleanup has each task that writes these results call f after its last key, unless it has failed.
func (r Results[K, V]) Cleanup(f func(t *Task, emit Emit[K, V]) error) Results[K, V] {
	return r.around(hooks[K, V]{cleanup: f})
}

//go:noinline
func (r Results[K, V]) around(h hooks[K, V]) Results[K, V] {
	return r.changed(func(_ *engine.Builder, d *engine.Draft[K, V]) {
		d.Map, d.Reduce = hooked(h, d.Map), hooked(h, d.Reduce)
	})
}

func hooked[In, K, V any](h hooks[K, V], task func(*engine.Attempt, In, func(K, V)) error) func(*engine.Attempt, In, func(K, V)) error {
	if task == nil {
		return nil
	}
	return func(a *engine.Attempt, in In, emit func(K, V)) error {
		return h.around(&Task{attempt: a}, emit, func() error { return task(a, in, emit) })
	}
}

// writer starts one part, with its header if it has one, and returns the function that writes a pair.
type writer[K, V any] func(out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V]

// writtenBy chooses the format of the parts, and the suffix of their names, such as ".csv".
//
//go:noinline
func (r Results[K, V]) writtenBy(suffix string, start writer[K, V]) Results[K, V] {
	return r.changed(func(b *engine.Builder, d *engine.Draft[K, V]) {
		keys, values, err := outputCodecs[K, V]()
		b.Refuse(err)
		d.Stage.Suffix, d.Start = suffix, func(out *engine.Output) func(K, V) { return start(out, keys, values) }
	})
}

// refused gives a job whose every task fails with err, or with an earlier reason if there is one.
//
//go:noinline
func (r Results[K, V]) refused(err error) Results[K, V] {
	return r.changed(func(b *engine.Builder, _ *engine.Draft[K, V]) { b.Refuse(err) })
}

func outputCodecs[K, V any]() (*codec.Codec[K], *codec.Codec[V], error) {
	keys, keyErr := codec.For[K]("output key")
	values, valueErr := codec.For[V]("output value")
	return keys, values, cmp.Or(keyErr, valueErr)
}

// checkedCodecs is for a task, whose job would have been refused if its types had none.
func checkedCodecs[K, V any]() (*codec.Codec[K], *codec.Codec[V]) {
	keys, values, err := outputCodecs[K, V]()
	if err != nil {
		panic(err)
	}
	return keys, values
}

// textTo writes a map's pairs when the job is run without its reducer.
func textTo[K, V any](out *engine.Output) Emit[K, V] {
	keys, values := checkedCodecs[K, V]()
	return writeText(out, keys, values)
}

func writeText[K, V any](out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V] {
	hasValue := values.Layout().Columns() > 0
	return func(k K, v V) {
		line := keys.Append(out.Buffer, k)
		if hasValue {
			line = values.Append(append(line, '\t'), v)
		}
		out.Buffer = line
		out.EndLine()
	}
}
