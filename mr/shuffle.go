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

// valueOptions are what the user has chosen for the values of pairs.
type valueOptions[K, V any] struct {
	combine func(*Task, K, iter.Seq[V], func(V)) error
	fold    func(a, b V) V // at emit
	sortBy  []string       // nil unless they are sorted
}

func (o valueOptions[K, V]) chosen() bool { return o.combine != nil || o.sortBy != nil }

// Combine shrinks the pairs before they are stored or sent: f is given some of a key's values, in the order of
// the input, and emits those that stand for them. It may be applied any number of times, also to its own
// output or not at all, and the job's result must not depend on that. With the setting skip-records,
// a task in which f fails goes on without it.
func (p Pairs[K, V]) Combine(f func(t *Task, key K, values iter.Seq[V], emit func(V)) error) Pairs[K, V] {
	p.values.combine = f
	return p
}

// SortValues gives the reducer each key's values in rising order, or by fields as [Pairs.OrderBy] has them.
// They need not fit in memory.
func (p Pairs[K, V]) SortValues(fields ...string) Pairs[K, V] {
	if p.values.sortBy = fields; len(fields) == 0 {
		p.values.sortBy = []string{""}
	}
	return p
}

// shuffle is pairs with their encodings.
type shuffle[K, V any] struct {
	engine.Shuffle
	keys   *codec.Codec[K]
	values *codec.Codec[V]

	// A partitioner or combiner may run within an emit, whose encodings must outlast theirs.
	emitKeys   *codec.Codec[K]
	emitValues *codec.Codec[V]
}

func (p Pairs[K, V]) shuffle() (s shuffle[K, V], err error) {
	var keyErr, valueErr error
	s.keys, keyErr = p.keys.apply(&s.Shuffle)
	s.values, valueErr = p.values.apply(&s.Shuffle)
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return s, err
	}
	s.emitKeys, _ = p.keys.apply(&engine.Shuffle{})
	s.emitValues, _ = p.values.apply(&engine.Shuffle{})
	if fold, values := p.values.fold, s.values; fold != nil && values.Width != run.Variable {
		s.Fold = func(a, b uint64) uint64 { return values.Word(fold(values.FromWord(a), values.FromWord(b))) }
		if flip, ok := values.IsInt64(); ok {
			s.Fold = func(a, b uint64) uint64 {
				return codec.Bits(fold(codec.FromBits[V](a^flip), codec.FromBits[V](b^flip))) ^ flip
			}
		}
	}
	if combine := p.values.combine; combine != nil {
		s.Combiner = func(a *engine.Attempt, g *engine.Group) func(*run.Writer) error {
			var to *run.Writer
			task, seq := &Task{attempt: a, combining: true}, valuesOf(g, s.values)
			emit := func(v V) {
				g.Combined(1)
				addValue(to, g.Key, s.values, v)
			}
			return func(w *run.Writer) error {
				to = w
				return combine(task, s.keys.FromKey(g.Key), seq, emit)
			}
		}
	}
	return s, nil
}

// emitTo chooses the encoding once, so that a record pays only for its own.
func (s *shuffle[K, V]) emitTo(out *sorter.Sorter) Emit[K, V] {
	keys, values := s.emitKeys, s.emitValues
	switch flip, isInt64 := values.IsInt64(); {
	case values.Width == run.Variable:
		return func(k K, v V) { out.AddText(keys.Key(k), values.Text(v)) }
	case keys.IsText() && (isInt64 || values.Width == 0):
		return func(k K, v V) { out.Add(codec.RawText(k), codec.Bits(v)^flip) }
	case keys.IsText():
		return func(k K, v V) { out.Add(codec.RawText(k), values.Word(v)) }
	}
	return func(k K, v V) { out.Add(keys.Key(k), values.Word(v)) }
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
	flip, isInt64 := values.IsInt64()
	plain := isInt64 || values.Width == 0
	return func(yield func(V) bool) {
		g.Open()
		for words := g.Words(); len(words) > 0; words = g.Words() {
			for _, word := range words {
				v := codec.FromBits[V](word ^ flip)
				if !plain {
					v = values.FromWord(word)
				}
				if !yield(v) {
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
