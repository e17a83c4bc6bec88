package codec

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"mrnode/mr/internal/run"
)

// A flat struct has only numbers and bools for fields. Its text is their words, big-endian and in order,
// so as a key it sorts by one field after another.

type field struct {
	format
	offset, size uintptr // in memory
}

// word encodes the field of the struct at base.
func (f *field) word(base unsafe.Pointer) uint64 {
	raw := f.read(unsafe.Add(base, f.offset), f.size)
	if f.kind == float {
		return f.floatWord(raw)
	}
	return raw ^ f.sign
}

// fieldsOf gives a flat struct's fields, or nil for any other type.
func fieldsOf(t reflect.Type) (fields []field) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for member := range t.Fields() {
		f, ok := formatOf(member.Type)
		if !ok || f.Width == run.Variable || f.kind == empty {
			return nil
		}
		fields = append(fields, field{f, member.Offset, member.Type.Size()})
	}
	return fields
}

// encodeStruct gives text that is valid until the next call.
func (c *Codec[T]) encodeStruct(v T, isKey bool) string {
	c.scratch = v
	encoded := c.encoded[:0]
	for i := range c.fields {
		f := &c.fields[i]
		word := f.word(unsafe.Pointer(&c.scratch))
		if isKey {
			word = f.keyWord(word)
		}
		encoded = binary.BigEndian.AppendUint64(encoded, word<<(64-8*f.Width))[:len(encoded)+int(f.Width)]
	}
	c.encoded = encoded
	return run.View(encoded)
}

func (c *Codec[T]) decodeStruct(text string) T {
	for i := range c.fields {
		f := &c.fields[i]
		write(unsafe.Add(unsafe.Pointer(&c.scratch), f.offset), f.size, f.raw(bigEndian(text[:f.Width])))
		text = text[f.Width:]
	}
	return c.scratch
}

// appendStruct writes the fields with tabs between them.
func (c *Codec[T]) appendStruct(line []byte, v T) []byte {
	c.scratch = v
	for i := range c.fields {
		if i > 0 {
			line = append(line, '\t')
		}
		f := &c.fields[i]
		line = f.appendWord(line, f.word(unsafe.Pointer(&c.scratch)))
	}
	return line
}
