package codec

import (
	"strconv"
	"strings"
	"unsafe"

	"mrnode/mr/internal/run"
)

// Append writes v as it appears in a job's output: its cells, with tabs between them.
func (c *Codec[T]) Append(line []byte, v T) []byte {
	switch {
	case c.IsText():
		return append(line, RawText(v)...)
	case c.Width != run.Variable:
		return c.appendWord(line, c.Word(v))
	case c.columns != nil:
		return appendPlainLine(line, c.columns, unsafe.Pointer(&v), '\t', nil)
	}
	return c.layout.Append(line, c.printable(v))
}

// IsPlain reports whether the type has cells, and each is a string, bytes, a number or a bool.
func (c *Codec[T]) IsPlain() bool { return c.columns != nil }

// AppendSeparated is like [Codec.Append] for such a type, with another separator, and with text written by appendText.
func (c *Codec[T]) AppendSeparated(line []byte, v *T, separator byte, appendText func([]byte, string) []byte) []byte {
	return appendPlainLine(line, c.columns, unsafe.Pointer(v), separator, appendText)
}

// printable encodes v with its parts in their declared order, whichever it is sorted by.
func (c *Codec[T]) printable(v T) string {
	c.scratch, c.encoder.mode, c.encoder.depth = v, asPrintable, 0
	c.encoded = c.encoder.append(c.encoded[:0], c.root.steps, unsafe.Pointer(&c.scratch))
	return run.View(c.encoded)
}

// AppendCells appends v's cells, which are valid until the next call of any method, and until v changes.
// Whether a [String] is UTF-8 is left to the caller.
func (c *Codec[T]) AppendCells(cells []Cell, v T) []Cell {
	if c.columns != nil {
		cells, c.printed = appendPlainCells(cells, c.printed[:0], c.columns, unsafe.Pointer(&v))
		return cells
	}
	data, l := c.printable(v), c.layout
	c.printed = c.printed[:0]
	for _, column := range l.columns {
		var class Class
		start := len(c.printed)
		l.unfit = false
		c.printed, data, class = l.appendCell(c.printed, column, data)
		cells = append(cells, Cell{run.View(c.printed[start:]), class, l.unfit})
	}
	return cells
}

// Describe words an encoded key for a message: short, and safe to print.
func (c *Codec[T]) Describe(key string) string {
	const most = 200
	var words []string
	room := most
	for _, cell := range c.AppendCells(nil, c.FromKey(strings.Clone(key))) {
		word := cell.Text[:min(len(cell.Text), room)]
		room -= len(word)
		cut := len(word) < len(cell.Text)
		switch {
		case cell.Class == Null:
			word = "nil"
		case cell.Class == String || !strconv.CanBackquote(word):
			word = strconv.Quote(word)
		}
		if words = append(words, word); cut {
			words[len(words)-1] += "..."
			break
		}
	}
	if c.root.kind == record || c.root.kind == empty {
		return "{" + strings.Join(words, " ") + "}"
	}
	return words[0]
}
