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

// LeadingHash is like [Codec.Hash] for so many of the fields that [Ordered] was given.
func (c *Codec[T]) LeadingHash(fields int) func(T) uint64 {
	var steps []step
	for _, s := range c.sections[:fields] {
		steps = append(steps, s.steps...)
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.plan.holds(func(p *plan) bool { return p.own.hash != nil }) }) {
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
