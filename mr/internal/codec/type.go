package codec

import (
	"encoding/binary"
	"fmt"
	"strings"

	"mrnode/mr/internal/run"
)

// Type is what a file keeps of a key's or value's type: a byte for its kind and one for its width, which is 0 for text.
// For a flat struct it is that kind's byte, and then the type of each field. So the numbers of the kinds must not change.
type Type string

// Type gives the codec's type. A defined type has that of its underlying one, and int that of int64.
func (c *Codec[T]) Type() Type {
	if c.IsText() {
		return Type([]byte{byte(c.kind), 0})
	}
	if c.kind != flatStruct {
		return Type([]byte{byte(c.kind), byte(c.Width)})
	}
	t := []byte{byte(flatStruct)}
	for _, f := range c.fields {
		t = append(t, byte(f.kind), byte(f.Width))
	}
	return Type(t)
}

// fields gives the types of a flat struct's fields, end to end. Any other type is its own one field.
func (t Type) fields() Type { return t[len(t)%2:] }

// Valid reports whether some codec has this type. The other methods are only for types that are.
func (t Type) Valid() bool {
	isStruct := len(t) > 2 && len(t)%2 == 1 && kind(t[0]) == flatStruct
	valid := isStruct || len(t) == 2
	for f := t.fields(); valid && f != ""; f = f[2:] {
		switch width := f[1]; kind(f[0]) {
		case text, bytes, empty:
			valid = width == 0 && !isStruct
		case boolean:
			valid = width == 1
		case signed, unsigned:
			valid = width == 1 || width == 2 || width == 4 || width == 8
		case float:
			valid = width == 4 || width == 8
		default:
			valid = false
		}
	}
	return valid
}

// IsText reports whether the type's encodings differ in size.
func (t Type) IsText() bool { return kind(t[0]) == text || kind(t[0]) == bytes }

// Size is that of the type's encodings, unless it is text.
func (t Type) Size() (size int) {
	for f := t.fields(); f != ""; f = f[2:] {
		size += int(f[1])
	}
	return size
}

// IsEmpty reports whether the type is struct{}.
func (t Type) IsEmpty() bool { return kind(t[0]) == empty }

// String names the type much as Go does.
func (t Type) String() string {
	var names []string
	for f := t.fields(); f != ""; f = f[2:] {
		name := [...]string{text: "string", bytes: "[]byte", empty: "struct{}", boolean: "bool", signed: "int", unsigned: "uint", float: "float"}[f[0]]
		if kind(f[0]) >= signed {
			name = fmt.Sprint(name, 8*int(f[1]))
		}
		names = append(names, name)
	}
	if kind(t[0]) == flatStruct {
		return "struct{" + strings.Join(names, "; ") + "}"
	}
	return names[0]
}

// Append writes an encoding from [Codec.Encode] as [Codec.Append] writes its value.
func (t Type) Append(line []byte, encoded string) []byte {
	if t.IsText() {
		return append(line, encoded...)
	}
	for rest := t.fields(); rest != ""; rest = rest[2:] {
		f := newFormat(kind(rest[0]), run.Width(rest[1]))
		line, encoded = f.appendWord(line, bigEndian(encoded[:f.Width])), encoded[f.Width:]
		if len(rest) > 2 {
			line = append(line, '\t')
		}
	}
	return line
}

// Encode is like [Codec.Key], but keeps -0 apart from 0. [Codec.FromKey] is its inverse too.
func (c *Codec[T]) Encode(v T) string {
	if c.Width == run.Variable {
		return c.Text(v)
	}
	binary.BigEndian.PutUint64(c.key[:], c.Word(v))
	return run.View(c.key[8-c.Width:])
}
