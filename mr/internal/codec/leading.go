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
