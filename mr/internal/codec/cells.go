package codec

import (
	"reflect"
	"unsafe"

	"mrnode/mr/internal/run"
)

// Columns says how many cells a T fills in a table.
func Columns[T any]() int {
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Struct {
		return t.NumField()
	}
	return 1
}

// Cells gives v's cells as they are printed, and whether each is text rather than a number or bool.
// They are valid until the next call of any method, and until v changes.
func (c *Codec[T]) Cells(v T, add func(cell string, isText bool)) {
	c.scratch, c.encoded = v, c.encoded[:0]
	addWord := func(f *format, word uint64) {
		start := len(c.encoded)
		c.encoded = f.appendWord(c.encoded, word)
		add(run.View(c.encoded[start:]), false)
	}
	switch {
	case c.IsText():
		add(RawText(v), true)
	case c.kind == flatStruct:
		for i := range c.fields {
			f := &c.fields[i]
			addWord(&f.format, f.word(unsafe.Pointer(&c.scratch)))
		}
	case c.kind != empty:
		addWord(&c.format, c.Word(v))
	}
}
