package mr

import (
	"cmp"
	"fmt"
	"slices"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// Pairs are the keys and values that maps emit, on their way to [Reduce], [Fold], [Sort], [Join] or [MapOnly].
// By default keys are spread over the reducers by a hash, each reducer gets its keys in order,
// and the values of a key come in the order of the input. Each method gives changed pairs, and leaves these alone.
type Pairs[K, V any] struct {
	mappings []mapping[K, V]
	keys     keyOptions[K]
	values   valueOptions[K, V]
	err      error
}

// mapping is one input with its map function.
type mapping[K, V any] struct {
	input func(*engine.Builder) engine.Input
	// run maps the next sources, for as long as they belong to the stage's input with that index.
	run func(t *Task, in *engine.Feed, index int, emit Emit[K, V]) error
}

// Map calls f for each record of the input. An error or a panic fails the attempt, and is reported with
// the record's file and offset. With the setting skip-records the record is logged and left out instead,
// along with all that f emitted and counted for it.
func Map[T, K, V any](input Input[T], f func(t *Task, record T, emit Emit[K, V]) error) Pairs[K, V] {
	run := func(t *Task, in *engine.Feed, index int, emit Emit[K, V]) error {
		mapRecords := mapEach[T, K, V]
		if t.attempt.Skipping() {
			mapRecords, emit = tryEach[T, K, V], staged(t, emit)
		}
		mapper := func(s engine.Source) (engine.Reader, func() error) {
			r := input.open(s)
			return r, func() error { return mapRecords(t, in, r, f, emit) }
		}
		for next, ok := in.Peek(); ok && next == index; next, ok = in.Peek() {
			if source, ok := in.Next(); ok {
				if err := in.Read(source, mapper); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return Pairs[K, V]{mappings: []mapping[K, V]{{input.describe, run}}}
}

func mapEach[T, K, V any](t *Task, in *engine.Feed, r reader[T], f func(*Task, T, Emit[K, V]) error, emit Emit[K, V]) error {
	for {
		record, ok := r.Next()
		if !ok {
			return nil
		}
		in.Take(r.Start(), 1)
		if err := f(t, record, emit); err != nil || t.attempt.EmitErr() != nil {
			return err
		}
	}
}

// tryEach is like mapEach, and skips bad records.
func tryEach[T, K, V any](t *Task, in *engine.Feed, r reader[T], f func(*Task, T, Emit[K, V]) error, emit Emit[K, V]) error {
	var record T
	line, isText := any(&record).(*string)
	call := func() error {
		if isText {
			t.subject = *line
		}
		return f(t, record, emit)
	}
	quote := func() string {
		if quoter, ok := r.(engine.Quoter); ok {
			return quoter.Quote()
		}
		return fmt.Sprintf("%+v", record)
	}
	for a := t.attempt; a.EmitErr() == nil && !a.TrialOver(); {
		var ok bool
		switch record, ok = r.Next(); {
		case !ok && !in.Resume(r):
			return nil
		case ok && in.Admit(r.Start(), quote):
			if err := a.Try(call, quote); err != nil {
				return err
			}
		}
	}
	return nil
}

// Union brings the pairs of several maps, each with an input of its own, to one reduce.
// Say how they are combined, ordered, grouped and partitioned on the union, not on its members.
func Union[K, V any](members ...Pairs[K, V]) (all Pairs[K, V]) {
	for _, p := range members {
		all.mappings, all.err = append(all.mappings, p.mappings...), cmp.Or(all.err, p.err)
		if p.keys.chosen || p.values.chosen() {
			all.err = wire.Errorf(wire.Invalid, "a member of a union has its own combiner, order, grouping or partitioner").
				Fix("Call those methods on what mr.Union returns.")
		}
	}
	return all
}

// Setup has each map task call f before its first record. See [Once] for work that tasks can share.
// A task that reads several inputs of a [Union] sets up and cleans up for each.
func (p Pairs[K, V]) Setup(f func(t *Task) error) Pairs[K, V] {
	return p.around(hooks[K, V]{setup: f})
}

// Cleanup has each map task call f after its last record, unless it has failed.
func (p Pairs[K, V]) Cleanup(f func(t *Task, emit Emit[K, V]) error) Pairs[K, V] {
	return p.around(hooks[K, V]{cleanup: f})
}

//go:noinline
func (p Pairs[K, V]) around(h hooks[K, V]) Pairs[K, V] {
	p.mappings = slices.Clone(p.mappings)
	for i, m := range p.mappings {
		p.mappings[i].run = func(t *Task, in *engine.Feed, index int, emit Emit[K, V]) error {
			return h.around(t, emit, func() error { return m.run(t, in, index, emit) })
		}
	}
	return p
}

// MapOnly writes the pairs as they are emitted, with a part for each map task. Nothing is sorted or sent.
func MapOnly[K, V any](pairs Pairs[K, V]) Results[K, V] {
	return define(func(b *engine.Builder) engine.Draft[K, V] {
		if pairs.keys.chosen || pairs.values.chosen() {
			b.Refuse(wire.Errorf(wire.Invalid, "a map-only stage cannot combine, order, group or partition its pairs").Fix("Use mr.Reduce, mr.Fold or mr.Sort."))
		}
		return engine.Draft[K, V]{
			Stage: engine.Stage{Inputs: pairs.inputs(b)},
			Map:   func(a *engine.Attempt, in *engine.Feed, emit func(K, V)) error { return pairs.mapAll(a, in, emit) },
		}
	})
}

// inputs describes what the maps read, and places the stages that write it.
func (p Pairs[K, V]) inputs(b *engine.Builder) (inputs []engine.Input) {
	if b.Refuse(p.err); len(p.mappings) == 0 {
		b.Refuse(wire.Errorf(wire.Invalid, "a stage has no input").Fix("Make its pairs with mr.Map."))
	}
	for _, m := range p.mappings {
		inputs = append(inputs, m.input(b))
	}
	return inputs
}

//go:noinline
func (p Pairs[K, V]) mapAll(a *engine.Attempt, in *engine.Feed, emit Emit[K, V]) error {
	t := &Task{attempt: a}
	return eachInput(in, func(index int) error { return p.mappings[index].run(t, in, index, emit) })
}

// eachInput calls run whenever the feed comes to another of the stage's inputs.
func eachInput(in *engine.Feed, run func(index int) error) error {
	for index, ok := in.Peek(); ok; index, ok = in.Peek() {
		if err := run(index); err != nil {
			return err
		}
	}
	return nil
}
