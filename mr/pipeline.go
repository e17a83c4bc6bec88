package mr

import (
	"strings"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// From reads the results of an earlier stage, which makes the job a pipeline:
//
//	counts := mr.Fold(words, add)
//	byCount := mr.Map(mr.From(counts), swap)
//	mr.Main(mr.Sort(byCount))
//
// A stage runs once however many others read it, and beside those that it does not depend on. Its pairs are
// passed on in the binary format, whatever format it names, and are deleted once they are no longer needed.
func From[K, V any](earlier Results[K, V]) Input[Pair[K, V]] {
	input := Binary[K, V]()
	input.earlier = func(b *engine.Builder) int {
		return engine.Place(b, engine.Definition[K, V](earlier), engine.Definition[K, V](earlier.AsBinary()))
	}
	return input
}

// Pairs passes the results to a later stage as they are. It is short for a [Map] over [From] that emits each pair.
//
//go:noinline
func (r Results[K, V]) Pairs() Pairs[K, V] {
	return Map(From(r), func(_ *Task, p Pair[K, V], emit Emit[K, V]) error {
		emit(p.Key, p.Value)
		return nil
	})
}

// Named gives the stage a name for status and messages, in place of "stage-1" and so on.
//
//go:noinline
func (r Results[K, V]) Named(name string) Results[K, V] {
	return r.changed(func(b *engine.Builder, d *engine.Draft[K, V]) {
		b.Refuse(checkName("a stage", name))
		d.Stage.Name = name
	})
}

// checkName refuses what would not do in a file's name or before an equals sign on a command line.
func checkName(of, name string) error {
	const letters, most = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", 64
	if name == "" || len(name) > most || !strings.Contains(letters, name[:1]) || strings.Trim(name, letters+"0123456789-_") != "" {
		return wire.Errorf(wire.Invalid, "%.100q cannot be the name of %s", name, of).
			Fix("Begin with a letter, and use up to %d letters, digits, hyphens and underscores.", most)
	}
	return nil
}
