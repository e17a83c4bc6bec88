package codec

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"mrnode/mr/internal/run"
)

// Layout prints the encodings of [Codec.Encode] without their Go type. It is not safe for concurrent use.
//
// A value fills one cell, or a struct one for each field, with those of structs within it in their place.
// Arrays, slices and maps are JSON, as is a struct within one of those or behind a pointer.
type Layout struct {
	root    *shape
	columns []*shape
	zones   zones
	unfit   bool // the cell that is being printed has what JSON cannot hold
}

// Cell is one printed part of a value.
type Cell struct {
	Text  string
	Class Class
	Unfit bool // for JSON: it has NaN or infinity, or nests text that is not UTF-8
}

// Class says what a cell's text is.
type Class uint8

// The classes of cells.
const (
	String Class = iota // any text
	Number              // or a bool
	Nested              // JSON
	Null                // empty, for a nil pointer
)

func newLayout(root *shape) *Layout { return &Layout{root: root, columns: root.appendColumns(nil)} }

func (s *shape) appendColumns(columns []*shape) []*shape {
	switch s.kind {
	case empty:
		return columns
	case record:
		for _, field := range s.parts {
			columns = field.appendColumns(columns)
		}
		return columns
	}
	return append(columns, s)
}

// Layout reports false unless some codec has this type.
func (t Type) Layout() (*Layout, bool) {
	p := typeParser{rest: string(t)}
	root := p.shape(nil)
	if p.bad || p.rest != "" {
		return nil, false
	}
	return newLayout(root), true
}

// Type gives the layout as a file keeps it.
func (l *Layout) Type() Type { return Type(l.root.appendType(nil, nil)) }

// String names the type much as Go does.
func (l *Layout) String() string { return l.root.spell(nil) }

// Size is that of all the type's encodings, or -1 if they differ.
func (l *Layout) Size() int { return l.root.size() }

// Columns says how many cells a value fills.
func (l *Layout) Columns() int { return len(l.columns) }

// Fits reports whether data is an encoding of the type. Only such may be printed.
func (l *Layout) Fits(data string) bool {
	if l.root.IsText() {
		return true
	}
	k := skipper{rest: data}
	k.skip(l.root)
	return !k.bad && k.rest == ""
}

// Append writes the cells of an encoding with tabs between them.
func (l *Layout) Append(line []byte, data string) []byte {
	if l.root.IsText() {
		return append(line, data...)
	}
	for i, column := range l.columns {
		if i > 0 {
			line = append(line, '\t')
		}
		line, data, _ = l.appendCell(line, column, data)
	}
	return line
}

func (l *Layout) appendCell(out []byte, s *shape, data string) (_ []byte, rest string, _ Class) {
	switch s.kind {
	case opaque, numeral:
		_, data, _ = strings.Cut(data, "\x00")
		fallthrough
	case text, bytes:
		escaped, rest, _ := strings.Cut(data, "\x00")
		if s.kind == numeral {
			return append(out, escaped...), rest, Number
		}
		return appendUnescaped(out, escaped), rest, String
	case boolean, signed, unsigned, float:
		word := bigEndian(data[:s.Width])
		l.unfit = l.unfit || !s.isFinite(word)
		return s.appendWord(out, word), data[s.Width:], Number
	case instant:
		t, rest := l.zones.cutTime(data)
		return t.AppendFormat(out, time.RFC3339Nano), rest, String
	case byteArray:
		return hex.AppendEncode(out, []byte(data[:s.length])), data[s.length:], String
	case pointer:
		if data[0] != hasMore {
			return out, data[1:], Null
		}
		return l.appendCell(out, s.parts[0], data[1:])
	case slice, mapping:
		out, rest = l.appendElements(out, s, data)
	case array:
		out = append(out, '[')
		for i := range s.length {
			out, data = l.appendJSON(appendComma(out, i), s.parts[0], data)
		}
		out, rest = append(out, ']'), data
	default:
		out = append(out, '{')
		for i, field := range s.parts {
			out, data = l.appendJSON(append(AppendJSONString(appendComma(out, i), s.names[i]), ':'), field, data)
		}
		out, rest = append(out, '}'), data
	}
	return out, rest, Nested
}

func (f *format) isFinite(word uint64) bool {
	return f.kind != float || math.Abs(f.float(f.raw(word))) <= math.MaxFloat64
}

func (l *Layout) appendElements(out []byte, s *shape, data string) (_ []byte, rest string) {
	brackets := "[]"
	if s.kind == mapping {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i := 0; data[0] == hasMore; i++ {
		out, data = appendComma(out, i), data[1:]
		if s.kind == mapping {
			start := len(out)
			out, data, _ = l.appendCell(out, s.parts[0], data)
			out = append(l.quote(out, start), ':')
		}
		out, data = l.appendJSON(out, s.parts[len(s.parts)-1], data)
	}
	return append(out, brackets[1]), data[1:]
}

func (l *Layout) appendJSON(out []byte, s *shape, data string) (_ []byte, rest string) {
	start := len(out)
	out, rest, class := l.appendCell(out, s, data)
	switch class {
	case String:
		out = l.quote(out, start)
	case Null:
		out = append(out, "null"...)
	}
	return out, rest
}

// quote makes a JSON string of what out has from start on.
func (l *Layout) quote(out []byte, start int) []byte {
	end := len(out)
	l.unfit = l.unfit || !utf8.Valid(out[start:])
	out = AppendJSONString(out, run.View(out[start:]))
	return append(out[:start], out[end:]...)
}

func appendComma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}

// AppendJSONString spares every job's program the weight of a JSON library.
func AppendJSONString(out []byte, s string) []byte {
	out = append(out, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
