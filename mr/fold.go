package mr

import (
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
)

// foldedKeyCost is the memory that a key takes in a [folding], beside its bytes and its value.
const foldedKeyCost = 160

// folding folds values as they are emitted, if they are too wide for the sorter to do so but have a fixed size,
// and so refer to nothing. They are encoded only when it is full. It steps aside if keys prove to repeat too little.
type folding[K, V any] struct {
	shuffle *shuffle[K, V]
	attempt *engine.Attempt
	out     *sorter.Sorter
	fold    func(a, b V) V

	places   sorter.Places
	values   []V
	room     int64
	absorbed int64 // values since it was last emptied
	aside    bool
}

// newFolding gives nil where there can be none.
func newFolding[K, V any](a *engine.Attempt, s *shuffle[K, V], fold func(a, b V) V, out *sorter.Sorter) *folding[K, V] {
	if fold == nil || s.values.Width != run.Variable || s.values.Layout().Size() < 0 || a.FoldingRoom() == 0 {
		return nil
	}
	return &folding[K, V]{shuffle: s, attempt: a, out: out, fold: fold, room: a.FoldingRoom()}
}

func (f *folding[K, V]) emit(k K, v V) {
	key := f.shuffle.emitKeys.Key(k)
	if f.aside {
		f.out.AddText(key, f.shuffle.emitValues.Text(v))
		return
	}
	if place, found := f.places.Find(key); found {
		defer f.attempt.FailOnFoldPanic(key)
		f.values[place] = f.fold(f.values[place], v)
		f.absorbed++
		return
	}
	f.values = append(f.values, v)
	if f.room -= int64(foldedKeyCost + len(key) + f.shuffle.values.Layout().Size()); f.room < 0 {
		f.flush()
	}
}

func (f *folding[K, V]) flush() {
	for i, key := range f.places.Keys {
		f.out.AddText(key, f.shuffle.emitValues.Text(f.values[i]))
	}
	f.attempt.Absorbed(f.absorbed)
	f.places.Clear()
	f.aside = f.absorbed < int64(len(f.values))
	f.values, f.room, f.absorbed = f.values[:0], f.attempt.FoldingRoom(), 0
}
