package codec

import (
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// LeadingCompare is like [Codec.Compare] for so many of the fields that [Ordered] was given.
func (c *Codec[T]) LeadingCompare(fields int) func(a, b T) int {
	return (&Codec[T]{root: c.root, sections: c.sections[:fields]}).Compare()
}

// LeadingFirst sorts by so many of the fields that [Ordered] was given, and by within where those are equal.
func (c *Codec[T]) LeadingFirst(fields int, within func(a, b T) int) func(a, b T) int {
	leading := bySections[T](c.sections[:fields])
	return func(a, b T) int {
		if order := leading(a, b); order != 0 {
			return order
		}
		return within(a, b)
	}
}

// LeadingHash is like [Codec.Hash] for so many of the fields that [Ordered] was given.
// It agrees with [Codec.LeadingCompare], so it is not nil unless that is.
func (c *Codec[T]) LeadingHash(fields int) func(T) uint64 {
	var steps []step
	for _, s := range c.sections[:fields] {
		steps = append(steps, s.steps...)
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.plan.holdsOrder || s.plan.holdsHash() }) {
		return nil
	}
	held := new(T)
	var encoded []byte
	return func(v T) uint64 {
		*held = v
		e := encoder{mode: asHashed}
		encoded = e.append(encoded[:0], steps, unsafe.Pointer(held))
		return xxh3.Hash(encoded)
	}
}

// BeforeLastField gives a function that measures a key without its last field, or nil if keys do not have several.
func (c *Codec[T]) BeforeLastField() func(key string) int {
	sections := slices.Clone(c.sections)
	last := &sections[len(sections)-1]
	if len(last.steps) == 1 && last.steps[0].plan == c.root { // a struct that brings its own order or hash
		last.steps = c.root.fields
	}
	if len(last.steps) == 0 || len(last.steps)+len(sections) == 2 {
		return nil
	}
	if size := last.steps[len(last.steps)-1].plan.stride; size >= 0 {
		return func(key string) int { return len(key) - size }
	}
	last.steps = last.steps[:len(last.steps)-1]
	return func(key string) int { return lengthOf(sections, key) }
}

// Lossless reports whether each key is in every way the same as its decoded encoding, and shares nothing that can change.
func (c *Codec[T]) Lossless() bool {
	return !c.root.holds(func(part *plan) bool {
		return !slices.Contains([]kind{text, empty, boolean, signed, unsigned, record, array, byteArray}, part.kind)
	})
}

// DecodeLast gives a function for [run.Keys], or nil unless keys are plain and end with a number of 8 bytes.
func (c *Codec[T]) DecodeLast() func(keys []T, words []uint64) {
	if len(c.plain) == 0 {
		return nil
	}
	last := c.plain[len(c.plain)-1]
	if last.Width != 8 || last.size != 8 {
		return nil
	}
	return func(keys []T, words []uint64) {
		storeWords(&last, unsafe.Pointer(&keys[0]), unsafe.Sizeof(keys[0]), words[:len(keys)])
	}
}

func storeWords(s *step, base unsafe.Pointer, stride uintptr, words []uint64) {
	for i, word := range words {
		*(*uint64)(unsafe.Add(base, uintptr(i)*stride+s.offset)) = s.raw(word)
	}
}
