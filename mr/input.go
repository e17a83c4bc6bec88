package mr

import (
	"cmp"
	"strings"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Input is a way to read the job's input files as records of type T.
//
// Every input decompresses files whose names end in .gz, .zst or .bz2, and refuses a record that is longer than
// the setting max-record. Those that read text drop a byte order mark, and convert UTF-16 that has one to UTF-8.
// All other bytes are passed on as they are.
type Input[T any] struct {
	open       func(engine.Source) reader[T]
	division   taskwire.Division
	findEnd    engine.EndFinder
	findStarts func(engine.Source) ([]int64, error)
	err        error // why the input cannot be used as it was described

	name    string
	earlier func(*engine.Builder) int // places the stage whose output this is, if it is one's
}

// Named reads the files that are given as "-i name=PATH", in place of those that are given with no name.
func (in Input[T]) Named(name string) Input[T] {
	in.name, in.err = name, cmp.Or(in.err, checkName("an input", name))
	if in.earlier != nil {
		in.err = wire.Errorf(wire.Invalid, "the output of a stage cannot be the input %q", name).Fix("To name the stage, call Named on its results.")
	}
	return in
}

func (in Input[T]) describe(b *engine.Builder) engine.Input {
	source := wire.Source{Input: in.name}
	if in.earlier != nil {
		source = wire.Source{Earlier: true, Stage: in.earlier(b)}
	}
	if b.Refuse(in.err); in.open == nil {
		b.Refuse(wire.Errorf(wire.Invalid, "an input is empty").Fix("Make it with mr.Lines or the like."))
	}
	return engine.Input{Source: source, Division: in.division, FindEnd: in.findEnd, FindStarts: in.findStarts}
}

// reader gives the records that start within one piece of a file.
type reader[T any] interface {
	engine.Reader
	Next() (record T, ok bool)
}

// Lines reads text. A record is a line without its LF or CRLF. [Task.Position] gives its offset.
func Lines() Input[string] {
	return Input[string]{open: func(s engine.Source) reader[string] { return s.Lines() }}
}

// NLines is like [Lines], but gives each map task n lines of one file, for lines that each stand for much work.
// The whole input is read once more to plan that. A compressed file of more than n lines is refused.
func NLines(n int) Input[string] {
	input := Input[string]{division: taskwire.Division{Lines: n}, open: func(s engine.Source) reader[string] {
		o := s.Options()
		o.Aligned = true
		return lines.Open(s.File, s.Piece, o)
	}}
	if n < 1 {
		input.err = wire.Errorf(wire.Invalid, "a task cannot have %d lines", n).Fix("Give mr.NLines at least 1.")
	}
	return input
}

// Pair is a record that has a key and a value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// KeyValues reads lines, and cuts each at its first separator. A line that has none is a key with an empty value.
// With "\t" it reads a job's text output.
func KeyValues(separator string) Input[Pair[string, string]] {
	input := Input[Pair[string, string]]{open: func(s engine.Source) reader[Pair[string, string]] {
		return &converted[Pair[string, string]]{Reader: s.Lines(), convert: func(line string) Pair[string, string] {
			key, value, _ := strings.Cut(line, separator)
			return Pair[string, string]{key, value}
		}}
	}}
	if separator == "" || strings.Contains(separator, "\n") {
		input.err = wire.Errorf(wire.Invalid, "%q cannot separate the key and the value of a line", separator).
			Fix(`Give mr.KeyValues a separator such as "\t".`)
	}
	return input
}

// Delimited reads text whose records each end with the delimiter, which is dropped, or with the file.
// If the delimiter has an LF and no CR, then in a file whose first line ends in CRLF every CRLF is read as LF.
// A delimiter that ends as it begins, such as "\n\n", has each file read by a single task.
func Delimited(delimiter string) Input[string] {
	ofLines := strings.Contains(delimiter, "\n") && !strings.Contains(delimiter, "\r")
	open := func(s engine.Source) (r *lines.Reader, crlf bool) {
		o := s.Options()
		o.Delimiter = delimiter
		if crlf = ofLines && lines.HasCRLF(s.File, s.Piece); crlf {
			o.Delimiter = strings.ReplaceAll(delimiter, "\n", "\r\n")
		}
		return lines.Open(s.File, s.Piece, o), crlf
	}
	input := Input[string]{
		division: taskwire.Division{Framing: taskwire.Delimiters},
		open: func(s engine.Source) reader[string] {
			r, crlf := open(s)
			if !crlf {
				return r
			}
			return &converted[string]{Reader: r, convert: func(record string) string { return strings.ReplaceAll(record, "\r\n", "\n") }}
		},
		findEnd: func(s engine.Source) (int64, bool) {
			r, _ := open(s)
			defer r.Close()
			return r.FindEnd(s.Piece.FileSize)
		},
	}
	if delimiter == "" {
		input.err = wire.Errorf(wire.Invalid, "the delimiter of records is empty").Fix("Give mr.Delimited one, or use mr.WholeFiles.")
	}
	return input
}

// converted makes a record of each line.
type converted[T any] struct {
	*lines.Reader
	convert func(line string) T
	line    string
}

func (c *converted[T]) Next() (record T, ok bool) {
	if c.line, ok = c.Reader.Next(); ok {
		record = c.convert(c.line)
	}
	return record, ok
}

func (c *converted[T]) Quote() string { return c.line }

// File is a whole input file.
type File struct {
	Name string
	Data []byte // decompressed, and otherwise exactly as it is stored
}

// WholeFiles reads each file as one record, even if it is empty.
func WholeFiles() Input[File] {
	return Input[File]{division: taskwire.Division{WholeFiles: true}, open: func(s engine.Source) reader[File] {
		if s.Piece.Offset > 0 {
			return &single[File]{}
		}
		data, err := lines.ReadAll(s.File, s.Piece, s.Format().RecordLimit())
		return &wholeFile{single[File]{record: File{s.Piece.Name, data}, unread: err == nil, err: err}}
	}}
}

type wholeFile struct{ single[File] }

// Quote gives only the start of the file.
func (f *wholeFile) Quote() string { return string(f.record.Data[:min(len(f.record.Data), 1<<10)]) }

// single is a reader of at most one record, at the start of its file.
type single[T any] struct {
	record T
	unread bool
	err    error
}

func (s *single[T]) Next() (record T, ok bool) {
	ok, s.unread = s.unread, false
	return s.record, ok
}

func (*single[T]) Start() int64 { return 0 }
func (s *single[T]) Err() error { return s.err }
func (*single[T]) Close()       {}
