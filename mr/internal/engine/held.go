package engine

import (
	"cmp"

	"mrnode/mr/internal/run"
)

// Held is a list of texts that can be read many times, also by several loops at once. What does not fit in its
// share of the heap goes to disk. If that fails, the list ends early and [Attempt.EmitErr] says why.
type Held struct {
	attempt     *Attempt
	files       []*run.Kept
	texts       []string // that follow those in the files
	size, limit int64
}

// NewHeld returns an empty list, which must be reset once it is done with.
func (a *Attempt) NewHeld() *Held { return &Held{attempt: a, limit: heapBeside(a.Task) / 16} }

// Add appends a text, which must never change.
func (h *Held) Add(text string) {
	h.texts = append(h.texts, text)
	if h.size += int64(len(text)) + valueCost; h.size > h.limit {
		h.overflow()
	}
}

func (h *Held) overflow() {
	file, err := h.attempt.disk.Keep(func(sink run.Sink) error {
		w := run.NewWriter(run.Variable, sink)
		for _, text := range h.texts {
			w.Add(0, text)
		}
		w.End()
		return w.Close()
	})
	if h.fail(err); err == nil {
		h.files = append(h.files, file)
	}
	clear(h.texts)
	h.texts, h.size = h.texts[:0], 0
}

func (h *Held) fail(err error) { h.attempt.writeErr = cmp.Or(h.attempt.writeErr, err) }

// Each gives the texts in order, until yield returns false.
func (h *Held) Each(yield func(string) bool) {
	for _, file := range h.files {
		if !h.eachIn(file, yield) {
			return
		}
	}
	for _, text := range h.texts {
		if h.attempt.tick(); !yield(text) {
			return
		}
	}
}

func (h *Held) eachIn(file *run.Kept, yield func(string) bool) bool {
	runs := []run.Run{file.Open()}
	defer run.Close(runs)
	m := run.NewMerger(run.Variable, runs)
	m.NextKey()
	for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
		for values.Count > 0 {
			if h.attempt.tick(); !yield(values.TakeText()) {
				return false
			}
		}
	}
	h.fail(m.Err())
	return m.Err() == nil
}

// Reset empties the list.
func (h *Held) Reset() {
	for _, file := range h.files {
		file.Remove()
	}
	clear(h.texts)
	h.files, h.texts, h.size = nil, h.texts[:0], 0
}
