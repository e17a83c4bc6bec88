// Package codec encodes a job's keys and values so that their encodings sort in their natural order.
//
// Strings and bytes are text, and stand for themselves. A number or bool becomes a word: an unsigned integer of the
// type's width, which for int, uint and uintptr is 8 bytes on every machine. A word that serves as a key is written
// big-endian. Any other type is compound, and becomes text by a plan that is compiled once. See [kind] for its layout.
package codec

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// KeyRole is the role of what a job sorts and groups by, which cannot hold a map.
const KeyRole = "key"

// Codec encodes one type. It is not safe for concurrent use, and an encoding lasts only until it makes the next.
//
// Its methods panic with a [wire.Error] at a value that refers to itself, or that its type's own methods fail on.
type Codec[T any] struct {
	format
	key [8]byte

	root     *plan
	layout   *Layout
	sections []section // of a compound, in the order of its encoding
	plain    []step    // those of the sections, if all are plain
	columns  []step    // the same in their declared order
	scratch  T         // where a compound's parts are reached, so that no value escapes to the heap
	encoder  encoder
	decoder  decoder
	encoded  []byte
	printed  []byte
}

// For returns T's codec, or an error that names T and its role, such as [KeyRole] or "output value".
func For[T any](role string) (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	root, why := compile(t, role == KeyRole)
	if why != nil {
		if why.path == "" {
			return nil, wire.Errorf(wire.Invalid, "the type %v cannot be a job's %s: %s", t, role, why.reason).Fix("%s", why.remedy)
		}
		return nil, wire.Errorf(wire.Invalid, "the type %v cannot be a job's %s: in its part %s, %s", t, role, why.path, why.reason).Fix("%s", why.remedy)
	}
	sections := []section{{steps: root.steps}}
	plain := plainSteps(sections)
	return &Codec[T]{format: root.format, root: root, layout: newLayout(root.shape), sections: sections, plain: plain, columns: plain}, nil
}

// Text gives the bytes of a value of variable width, which are valid until the next call, and until the value changes.
func (c *Codec[T]) Text(v T) string {
	if c.IsText() {
		return RawText(v)
	}
	return c.encode(&v, asValue)
}

// IsText reports whether the type is a string or bytes.
func (f *format) IsText() bool { return f.kind <= bytes }

// RawText is [Codec.Text] for a type that is known to be text, and costs nothing.
func RawText[T any](v T) string {
	if unsafe.Sizeof(v) < unsafe.Sizeof("") {
		panic("codec: the type is not text")
	}
	return *(*string)(unsafe.Pointer(&v)) // a slice starts as a string does
}

// FromText is the inverse of [Codec.Text]. Strings share s; bytes, which their user may change, do not.
func (c *Codec[T]) FromText(s string) (v T) {
	switch {
	case c.kind == text:
		*(*string)(unsafe.Pointer(&v)) = s
	case c.kind == bytes:
		*(*[]byte)(unsafe.Pointer(&v)) = c.decoder.clone(s)
	case c.plain != nil:
		c.decoder.plain(s, c.plain, unsafe.Pointer(&v))
	default:
		c.decoder.sections(s, c.sections, unsafe.Pointer(&c.scratch))
		return c.scratch
	}
	return v
}

// Word encodes a value of fixed width.
func (c *Codec[T]) Word(v T) uint64 {
	raw := c.read(unsafe.Pointer(&v), unsafe.Sizeof(v))
	if c.kind == float {
		return c.floatWord(raw)
	}
	return raw ^ c.sign
}

// FromWord is the inverse of [Codec.Word].
func (c *Codec[T]) FromWord(word uint64) (v T) {
	write(unsafe.Pointer(&v), unsafe.Sizeof(v), c.raw(word))
	return v
}

// Key encodes a key: -0 as 0, a time as in UTC, and an empty slice as nil.
// The result is valid until the next call, and until the key changes.
func (c *Codec[T]) Key(k T) string {
	switch {
	case c.IsText():
		return RawText(k)
	case c.Width == run.Variable:
		return c.encode(&k, asKey)
	}
	binary.BigEndian.PutUint64(c.key[:], c.keyWord(c.Word(k)))
	return run.View(c.key[8-c.Width:])
}

// AppendKey is like [Codec.Key], and appends.
func (c *Codec[T]) AppendKey(to []byte, k *T) []byte {
	if c.plain != nil && !c.IsText() {
		return appendPlain(to, c.plain, unsafe.Pointer(k), asKey)
	}
	return append(to, c.Key(*k)...)
}

// FromKey is the inverse of [Codec.Key] and of [Codec.Encode].
func (c *Codec[T]) FromKey(key string) T {
	if c.Width == run.Variable {
		return c.FromText(key)
	}
	return c.FromWord(bigEndian(key))
}

// KeyInto is like [Codec.FromKey], and decodes in place.
func (c *Codec[T]) KeyInto(to *T, key string) {
	switch {
	case c.Width != run.Variable || c.kind <= bytes:
		*to = c.FromKey(key)
	case c.plain != nil:
		c.decoder.plain(key, c.plain, unsafe.Pointer(to))
	default:
		c.decoder.sections(key, c.sections, unsafe.Pointer(to))
	}
}

// Encode gives v as a file keeps it: as it is, and with what a [Layout] needs to print it.
func (c *Codec[T]) Encode(v T) string {
	switch {
	case c.IsText():
		return RawText(v)
	case c.Width == run.Variable:
		return c.encode(&v, asPrintable)
	}
	binary.BigEndian.PutUint64(c.key[:], c.Word(v))
	return run.View(c.key[8-c.Width:])
}

func (c *Codec[T]) encode(v *T, m mode) string {
	if c.plain != nil {
		c.encoded = appendPlain(c.encoded[:0], c.plain, unsafe.Pointer(v), m)
		return run.View(c.encoded)
	}
	c.scratch, c.encoder.mode, c.encoder.depth = *v, m, 0
	encoded := c.encoded[:0]
	for i := range c.sections {
		s, start := &c.sections[i], len(encoded)
		if encoded = c.encoder.append(encoded, s.steps, unsafe.Pointer(&c.scratch)); s.descending {
			invert(encoded[start:])
		}
	}
	c.encoded = encoded
	return run.View(encoded)
}

// Layout describes what [Codec.Encode] gives, unless the codec is from [Ordered].
func (c *Codec[T]) Layout() *Layout { return c.layout }
