package mr

import (
	"slices"
	"strings"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// Side is an output beside a job's results, with types and a format of its own. Maps and reducers of any stage
// that lists it in [Results.Sides] can emit to it. The side output "errors" is the directory _errors of the
// job's output, with a file for each task that emitted to it. It is committed along with the results.
type Side[K, V any] struct {
	name   string
	format Results[K, V]
}

// NewSide names a side output, which is text unless a method chooses another format.
func NewSide[K, V any](name string) Side[K, V] {
	return Side[K, V]{name, Results[K, V]{}.writtenBy("", writeText)}
}

// As chooses the format with a function that chooses that of results, such as a user's own.
func (s Side[K, V]) As(format func(Results[K, V]) Results[K, V]) Side[K, V] {
	s.format = format(s.format)
	return s
}

// AsBinary is like [Results.AsBinary].
func (s Side[K, V]) AsBinary() Side[K, V] { return Side[K, V]{s.name, s.format.AsBinary()} }

// AsCSV is like [Results.AsCSV].
func (s Side[K, V]) AsCSV(columns ...string) Side[K, V] {
	return Side[K, V]{s.name, s.format.AsCSV(columns...)}
}

// AsJSONLines is like [Results.AsJSONLines].
func (s Side[K, V]) AsJSONLines(names ...string) Side[K, V] {
	return Side[K, V]{s.name, s.format.AsJSONLines(names...)}
}

// Emit writes one pair. It fails the task if the stage does not list the side output, or in a combiner.
func (s Side[K, V]) Emit(t *Task, key K, value V) {
	if t.combining {
		panic(wire.Errorf(wire.Invalid, "a combiner emitted to the side output %q", s.name).
			Fix("It may run any number of times, so emit from the map or the reducer."))
	}
	emit, ok := t.attempt.Side(s.name).(Emit[K, V])
	if !ok {
		panic(wire.Errorf(wire.Invalid, "the stage does not list the side output %q with these types", s.name).
			Fix("Pass it to the method Sides of the stage's results."))
	}
	emit(key, value)
}

// AnySide is a [Side] of any types.
type AnySide interface {
	describe(*engine.Builder) engine.Side
}

func (s Side[K, V]) describe(b *engine.Builder) engine.Side {
	if b.Refuse(checkName("a side output", s.name)); reserved(s.name) {
		b.Refuse(wire.Errorf(wire.Invalid, "the name %q of a side output is reserved", s.name).Fix("Give it another."))
	}
	draft := engine.Definition[K, V](s.format).Draft(b)
	return engine.Side{Name: s.name, Suffix: draft.Stage.Suffix, Start: func(a *engine.Attempt, out *engine.Output) any {
		emit := Emit[K, V](draft.Start(out))
		if a.Skipping() {
			return staged(&Task{attempt: a}, emit)
		}
		return emit
	}}
}

// reserved reports whether an output has an entry of its own by a side output's name, on any file system.
func reserved(name string) bool {
	logs, _, _ := strings.Cut(wire.SkipDir, "/")
	return strings.EqualFold("_"+name, logs) || strings.EqualFold("_"+name, wire.ManifestName)
}

// Sides lists side outputs that the stage's maps and reducers may emit to.
//
//go:noinline
func (r Results[K, V]) Sides(sides ...AnySide) Results[K, V] {
	return r.changed(func(b *engine.Builder, d *engine.Draft[K, V]) {
		for _, s := range sides {
			side := s.describe(b)
			if slices.ContainsFunc(d.Stage.Sides, func(other engine.Side) bool { return strings.EqualFold(other.Name, side.Name) }) {
				b.Refuse(wire.Errorf(wire.Invalid, "a stage has two side outputs named %q", side.Name).Fix("List each once, by a name of its own."))
			}
			d.Stage.Sides = append(d.Stage.Sides, side)
		}
	})
}
