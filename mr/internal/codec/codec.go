// Package codec encodes a job's keys and values so that their encodings sort in their natural order.
//
// Strings and bytes are text, and stand for themselves. A flat struct becomes text too. Any other type
// becomes a word: an unsigned integer of the type's width, which for int, uint and uintptr is 8 bytes on every
// machine. A word that serves as a key is written big-endian.
package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

type kind uint8

const (
	text kind = iota
	bytes
	empty
	boolean
	signed
	unsigned
	float
	flatStruct
)

// Codec encodes one type. It is not safe for concurrent use.
type Codec[T any] struct {
	format
	key   [8]byte
	slack []byte // where decoded bytes are copied to

	fields  []field // of a flat struct
	scratch T       // where its fields are reached, so that no value escapes to the heap
	encoded []byte
}

// format is what does not depend on the type's name.
type format struct {
	Width run.Width
	kind  kind
	sign  uint64 // the top bit of a type that has a sign
}

// For returns T's codec, or an error that names T and its role, such as "key".
func For[T any](role string) (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	if f, ok := formatOf(t); ok {
		return &Codec[T]{format: f}, nil
	}
	if fields := fieldsOf(t); fields != nil {
		return &Codec[T]{format: format{Width: run.Variable, kind: flatStruct}, fields: fields}, nil
	}
	return nil, wire.Errorf(wire.Invalid, "the type %v cannot be a job's %s", t, role).
		Fix("Use a string, []byte, integer, float or bool, a struct of numbers and bools, or a type defined as one of those.")
}

func formatOf(t reflect.Type) (format, bool) {
	f := format{Width: run.Width(t.Size())}
	switch k := t.Kind(); {
	case k == reflect.String:
		f = format{Width: run.Variable, kind: text}
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		f = format{Width: run.Variable, kind: bytes}
	case k == reflect.Struct && t.NumField() == 0:
		f.kind = empty
	case k == reflect.Bool:
		f.kind = boolean
	case reflect.Int <= k && k <= reflect.Int64:
		f.kind = signed
	case reflect.Uint <= k && k <= reflect.Uintptr:
		f.kind = unsigned
	case k == reflect.Float32 || k == reflect.Float64:
		f.kind = float
	default:
		return format{}, false
	}
	if k := t.Kind(); k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr {
		f.Width = 8
	}
	return newFormat(f.kind, f.Width), true
}

func newFormat(k kind, width run.Width) format {
	f := format{Width: width, kind: k}
	if k == signed || k == float {
		f.sign = 1 << (8*width - 1)
	}
	return f
}

// Text gives the bytes of a value of variable width, which are valid until the next call, and until the value changes.
func (c *Codec[T]) Text(v T) string {
	if c.kind == flatStruct {
		return c.encodeStruct(v, false)
	}
	return RawText(v)
}

// IsText reports whether the type is a string or bytes.
func (f *format) IsText() bool { return f.kind == text || f.kind == bytes }

// RawText is [Codec.Text] for a type that is known to be text, and costs nothing.
func RawText[T any](v T) string {
	if unsafe.Sizeof(v) < unsafe.Sizeof("") {
		panic("codec: the type is not text")
	}
	return *(*string)(unsafe.Pointer(&v)) // a slice starts as a string does
}

// FromText is the inverse of [Codec.Text]. A string shares s; bytes, which their user may change, do not.
func (c *Codec[T]) FromText(s string) (v T) {
	if c.kind == text {
		*(*string)(unsafe.Pointer(&v)) = s
		return v
	}
	if c.kind == flatStruct {
		return c.decodeStruct(s)
	}
	if len(s) >= len(c.slack) {
		c.slack = make([]byte, max(len(s), 16<<10))
	}
	copy(c.slack, s)
	*(*[]byte)(unsafe.Pointer(&v)) = c.slack[:len(s):len(s)]
	c.slack = c.slack[len(s):]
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

// read gives the bits of the value at p. Like write, it is small enough to be inlined where size is a constant.
func (f *format) read(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		if bits.UintSize == 32 && f.sign == 1<<63 {
			return uint64(*(*int32)(p))
		}
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 1:
		return uint64(*(*uint8)(p))
	}
	return 0
}

func write(p unsafe.Pointer, size uintptr, raw uint64) {
	switch size {
	case 8:
		*(*uint64)(p) = raw
	case 4:
		*(*uint32)(p) = uint32(raw)
	case 2:
		*(*uint16)(p) = uint16(raw)
	case 1:
		*(*uint8)(p) = uint8(raw)
	}
}

// floatWord makes all NaNs one, since processors differ in which they produce. It sorts first, as in [cmp.Compare].
func (f *format) floatWord(raw uint64) uint64 {
	switch {
	case math.IsNaN(f.float(raw)):
		return 0
	case raw&f.sign != 0:
		return raw ^ (f.sign<<1 - 1)
	}
	return raw ^ f.sign
}

// raw gives the bits of the value that a word stands for.
func (f *format) raw(word uint64) uint64 {
	if f.kind == float && word&f.sign == 0 {
		return word ^ (f.sign<<1 - 1)
	}
	return word ^ f.sign
}

func (f *format) float(raw uint64) float64 {
	if f.Width == 4 {
		return float64(math.Float32frombits(uint32(raw)))
	}
	return math.Float64frombits(raw)
}

// Key encodes a key. The result is valid until the next call, and until the key changes.
func (c *Codec[T]) Key(k T) string {
	switch {
	case c.kind == flatStruct:
		return c.encodeStruct(k, true)
	case c.Width == run.Variable:
		return RawText(k)
	}
	binary.BigEndian.PutUint64(c.key[:], c.keyWord(c.Word(k)))
	return run.View(c.key[8-c.Width:])
}

// keyWord makes -0 and 0 one.
func (f *format) keyWord(word uint64) uint64 {
	if f.kind == float && word == f.sign-1 {
		return word + 1
	}
	return word
}

// FromKey is the inverse of [Codec.Key].
func (c *Codec[T]) FromKey(key string) T {
	if c.Width == run.Variable {
		return c.FromText(key)
	}
	return c.FromWord(bigEndian(key))
}

func bigEndian(text string) (word uint64) {
	if len(text) == 8 {
		return binary.BigEndian.Uint64([]byte(text))
	}
	for i := range len(text) {
		word = word<<8 | uint64(text[i])
	}
	return word
}

// Append writes v as it appears in a job's output.
func (c *Codec[T]) Append(line []byte, v T) []byte {
	switch {
	case c.kind == flatStruct:
		return c.appendStruct(line, v)
	case c.Width == run.Variable:
		return append(line, RawText(v)...)
	}
	return c.appendWord(line, c.Word(v))
}

func (f *format) appendWord(line []byte, word uint64) []byte {
	switch f.kind {
	case signed:
		return strconv.AppendInt(line, int64(word-f.sign), 10)
	case unsigned:
		return strconv.AppendUint(line, word, 10)
	case boolean:
		return strconv.AppendBool(line, word != 0)
	case float:
		x, notation := f.float(f.raw(word)), byte('f')
		if size := math.Abs(x); size != 0 && size < 1e-6 || size >= 1e21 {
			notation = 'e'
		}
		return strconv.AppendFloat(line, x, notation, -1, 8*int(f.Width))
	}
	return line
}

// Describe words an encoded key for a message: short, and safe to print.
func (c *Codec[T]) Describe(key string) string {
	const most = 200
	switch {
	case c.kind == empty:
		return "{}"
	case c.kind == flatStruct:
		return "{" + strings.ReplaceAll(string(c.Append(nil, c.FromKey(key))), "\t", " ") + "}"
	case c.Width != run.Variable:
		return string(c.Append(nil, c.FromKey(key)))
	case len(key) > most:
		return strconv.Quote(key[:most]) + "..."
	}
	return strconv.Quote(key)
}
