package stream

import (
	"strconv"
	"strings"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/run"
	"mrnode/mr/shell"
)

// input is one of Hadoop's text formats, and how its records reach a mapper.
type input struct {
	Delimiter    string `msgpack:"delimiter"`
	KeySeparator string `msgpack:"key_separator"` // KeyValueTextInputFormat's; without it a line's key is its offset
	Lines        int64  `msgpack:"lines"`         // NLineInputFormat's
	MaxLength    int64  `msgpack:"max_length"`    // at which a line, with its end, is dropped; 0 for none
	IgnoreKey    bool   `msgpack:"ignore_key"`
	Separator    string `msgpack:"separator"` // between the key and the value that a mapper gets
}

// cutting is how a line is cut into a key and a value.
type cutting struct {
	Separator string `msgpack:"separator"`
	Fields    int64  `msgpack:"fields"` // of the key
}

func (c cutting) cut(line string) (key, value string) {
	for start, field := 0, int64(1); ; field++ {
		size := strings.Index(line[start:], c.Separator)
		if size < 0 {
			return line, ""
		}
		end := start + size
		if start = end + len(c.Separator); field >= c.Fields {
			return line[:end], line[start:]
		}
	}
}

func appendPair(dst []byte, key, separator, value string) []byte {
	return append(append(append(dst, key...), separator...), value...)
}

// forIdentity gives the input whose lines a mapper that is no command takes, and how they come apart again.
func (in input) forIdentity() (input, cutting) {
	if in.KeySeparator != "" {
		in.Separator = in.KeySeparator
	} else {
		in.Separator = "\t"
	}
	in.IgnoreKey = false
	return in, cutting{Separator: in.Separator}
}

// records gives the lines that a mapper reads for one split.
type records struct {
	*lines.Reader
	input
	atStart bool // of the file
	line    []byte
}

func (in input) options(source engine.Source) lines.Options {
	o := source.Options()
	o.Delimiter, o.LoneCR, o.Aligned = in.Delimiter, in.Delimiter == "", in.Lines > 0
	return o
}

func (in input) open(source engine.Source) shell.Records {
	piece := source.Piece
	if in.Lines == 0 {
		piece = shifted(piece)
	}
	r := lines.Open(source.File, piece, in.options(source))
	if in.IgnoreKey && in.KeySeparator == "" && in.MaxLength == 0 {
		return r // the lines as they are, which a mapper can be given a block at a time
	}
	return &records{Reader: r, input: in, atStart: piece.Offset == 0}
}

// Next gives a line that is valid until the next call.
func (r *records) Next() (string, bool) {
	for {
		value, ok := r.Reader.Next()
		offset := r.Offset
		if r.atStart {
			offset, r.atStart = 0, false // even after a byte order mark
		}
		switch {
		case !ok:
			return "", false
		case r.MaxLength > 0 && r.Position()-r.Offset >= r.MaxLength:
			continue
		case r.KeySeparator != "":
			var key string
			key, value, _ = strings.Cut(value, r.KeySeparator)
			r.line = append(r.line[:0], key...)
		case !r.IgnoreKey:
			r.line = strconv.AppendInt(r.line[:0], offset, 10)
		}
		if r.IgnoreKey {
			return value, true
		}
		r.line = append(append(r.line, r.Separator...), value...)
		return run.View(r.line), true
	}
}
