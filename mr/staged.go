package mr

import (
	"unsafe"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
)

const (
	stagingSlab = 64 << 10
	maxStaged   = 4096    // pairs that wait as they are; more are encoded, and may go to disk
	maxCopied   = 1 << 20 // bytes, likewise
)

// staging holds copies of what one record emits, until it is known whether the record is skipped.
type staging[K, V any] struct {
	attempt *engine.Attempt
	to      Emit[K, V]
	keys    *codec.Codec[K]
	values  *codec.Codec[V]

	pending []Pair[K, V]
	copied  int
	slab    []byte       // never reused, as a user's format may keep what it is given
	used    int          // of the slab
	earlier *engine.Held // keys and values by turns; nil unless pending has overflowed
}

// staged gives an emit that passes pairs on only once the record that is being tried has succeeded.
func staged[K, V any](t *Task, to Emit[K, V]) Emit[K, V] {
	keys, values := checkedCodecs[K, V]()
	s := &staging[K, V]{attempt: t.attempt, to: to, keys: keys, values: values}
	return func(k K, v V) {
		if !s.attempt.Trying() {
			to(k, v)
			return
		}
		if text, ok := any(&k).(*string); ok {
			if !within(*text, t.subject) {
				*text = s.copy(*text)
			}
		} else if keys.Width == run.Variable {
			k = keys.FromText(s.copy(keys.Text(k)))
		}
		if values.Width == run.Variable {
			v = values.FromText(s.copy(values.Text(v)))
		}
		if len(s.pending) == 0 && s.earlier == nil {
			s.attempt.Stage(s)
		}
		if s.pending = append(s.pending, Pair[K, V]{k, v}); len(s.pending) == maxStaged || s.copied > maxCopied {
			s.overflow()
		}
	}
}

// within reports whether part was cut out of whole.
func within(part, whole string) bool {
	offset := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	return offset < uintptr(len(whole)) && len(part) <= len(whole)-int(offset)
}

func (s *staging[K, V]) copy(text string) string {
	if len(text) > len(s.slab)-s.used {
		s.slab, s.used = make([]byte, max(len(text), stagingSlab)), 0
	}
	kept := s.slab[s.used:][:len(text)]
	copy(kept, text)
	s.used, s.copied = s.used+len(text), s.copied+len(text)
	return run.View(kept)
}

func (s *staging[K, V]) overflow() {
	if s.earlier == nil {
		s.earlier = s.attempt.NewHeld()
	}
	for _, p := range s.pending {
		s.earlier.Add(s.copy(pack(s.keys, p.Key)))
		s.earlier.Add(s.copy(pack(s.values, p.Value)))
	}
	s.pending, s.copied = s.pending[:0], 0
}

// Settle implements [engine.Stager].
func (s *staging[K, V]) Settle(keep bool) {
	if s.earlier != nil {
		s.settleEarlier(keep)
	}
	if keep {
		for i := range s.pending {
			s.to(s.pending[i].Key, s.pending[i].Value)
		}
	}
	s.pending, s.copied = s.pending[:0], 0
}

func (s *staging[K, V]) settleEarlier(keep bool) {
	earlier := s.earlier
	s.earlier = nil
	defer earlier.Reset()
	if !keep {
		return
	}
	var key string
	var isValue bool
	for text := range earlier.Each {
		if isValue {
			s.to(s.keys.FromKey(key), s.values.FromKey(text))
		}
		key, isValue = text, !isValue
	}
}

// pack encodes a value of any width as text, for [codec.Codec.FromKey].
func pack[T any](c *codec.Codec[T], v T) string {
	if c.Width == run.Variable {
		return c.Text(v)
	}
	return c.Encode(v)
}
