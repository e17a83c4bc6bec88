package mr

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/table"
	"mrnode/mr/wire"
)

// Parsed reads text with a record on each line that is not blank, and has parse fill in a zero T from it.
// An error fails the job at once, and is reported with the file and line. Package mrnode/mr/jsonl is built on it.
func Parsed[T any](parse func(line string, record *T) error) Input[T] {
	return Input[T]{open: func(s engine.Source) reader[T] {
		text, parse := s.Lines(), parse
		if s.Attempt.Skipping() {
			parse = neverPanicking(parse)
		}
		return &parsedLines[T]{Reader: text, parse: parse, numbers: table.NumberFrom(s, text.Position()), sampling: s.Sampling}
	}}
}

// neverPanicking lets a line at which parse panics be skipped like any other bad one.
func neverPanicking[T any](parse func(string, *T) error) func(string, *T) error {
	return func(line string, record *T) error {
		return engine.Call("", func() error { return parse(line, record) })
	}
}

type parsedLines[T any] struct {
	*lines.Reader
	parse    func(string, *T) error
	record   T // here, so that it is not allocated for each line
	numbers  *table.Numbering
	line     int64
	sampling bool
	text     string // of the last line
	refusal  error  // of that line
}

func (p *parsedLines[T]) Next() (zero T, ok bool) {
	for p.refusal == nil {
		line, ok := p.Reader.Next()
		if !ok {
			break
		}
		if p.line++; strings.TrimSpace(line) == "" {
			continue
		}
		p.record, p.text = zero, line
		err := p.parse(line, &p.record)
		if err == nil {
			return p.record, true
		}
		if !p.sampling { // a sample leaves the complaint to the map
			worded := wire.AsError(err)
			worded.Code = wire.Invalid
			p.refusal = p.numbers.At(p.line, worded)
		}
	}
	return zero, false
}

func (p *parsedLines[T]) Err() error    { return cmp.Or(p.refusal, p.Reader.Err()) }
func (p *parsedLines[T]) Quote() string { return p.text }

func (p *parsedLines[T]) Resume() (line string, ok bool) {
	ok, p.refusal = p.refusal != nil, nil
	return p.text, ok
}

// AsJSONLines writes the results as JSON Lines: an object for each pair. It takes a name for the key and one for the
// value, or for each field of a struct. What JSON cannot hold fails the job: NaN, infinity, and text that is not UTF-8.
//
//go:noinline
func (r Results[K, V]) AsJSONLines(names ...string) Results[K, V] {
	return r.writtenInColumns(".jsonl", names, func(out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V] {
		return writeCells(out, keys, values, jsonObjects(out, names))
	})
}

// jsonObjects gives the function that appends one.
func jsonObjects(out *engine.Output, names []string) func([]byte, []codec.Cell) []byte {
	labels := make([][]byte, len(names))
	for i, name := range names {
		labels[i] = append(codec.AppendJSONString([]byte(",")[:min(i, 1)], name), ':')
	}
	return func(line []byte, cells []codec.Cell) []byte {
		line = append(line, '{')
		for i := range cells {
			line = append(line, labels[i]...)
			switch c := &cells[i]; {
			case c.Class == codec.Null:
				line = append(line, "null"...)
			case c.Class == codec.String && utf8.ValidString(c.Text):
				line = codec.AppendJSONString(line, c.Text)
			case c.Class != codec.String && !c.Unfit:
				line = append(line, c.Text...)
			default:
				out.Fail(wire.Errorf(wire.Invalid, "%q is %s, which JSON cannot hold", names[i], table.Show(c.Text)).
					Fix("Emit only finite numbers and UTF-8 (see strings.ToValidUTF8), or write CSV."))
			}
		}
		return append(line, '}')
	}
}
