package codec

import "unsafe"

// IsInt64 reports whether the type is an integer of 8 bytes. If so its word is its bits, with those of flip inverted.
func (c *Codec[T]) IsInt64() (flip uint64, ok bool) {
	return c.sign, (c.kind == signed || c.kind == unsigned) && unsafe.Sizeof(c.scratch) == 8
}

// Bits gives those of a value for which [Codec.IsInt64] holds. Unlike a method, it is inlined into a job's own code.
func Bits[T any](v T) uint64 {
	if unsafe.Sizeof(v) != 8 {
		return 0
	}
	return *(*uint64)(unsafe.Pointer(&v))
}

// FromBits is the inverse of [Bits].
func FromBits[T any](bits uint64) (v T) {
	if unsafe.Sizeof(v) == 8 {
		*(*uint64)(unsafe.Pointer(&v)) = bits
	}
	return v
}
