package table

import (
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/dustin/go-humanize"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/wire"
)

const (
	slabRows       = 1024     // the most rows whose cells are allocated at once
	sampleLookback = 16 << 10 // a sample has many windows, and need not be exact

	loneCR = "The file's lines seem to end in CR alone. Save it with LF or CRLF."
)

// Reader gives the rows that start within one piece of a file.
type Reader struct {
	record
	format   wire.Format
	notation notation
	columns  []string // as they were asked for
	places   []int    // of those in a record
	width    int      // fields in a record

	text     *lines.Reader
	numbers  *Numbering
	sampling bool
	line     int64  // how many lines have been read
	offset   int64  // of the last record
	first    string // its first line
	unclosed bool   // the file ended inside that record's quotes
	ends     []int  // of the fields of a plain row
	slab     []string
	used     int // of the slab

	// misplaced looks further back, and reports whether the piece starts within a row that is past the limit.
	// The piece in which that row starts refuses it, and this one should not blame its own lines. It may be nil.
	misplaced func() bool

	ragged string // the row that err is about, if the reading can go on after it
	err    error
}

// Open reads the named columns of a piece, so that the pieces of a file give each of its rows once.
func Open(s engine.Source, columns []string) *Reader {
	f := s.Format()
	r := &Reader{format: f, notation: notationOf(f), columns: columns, sampling: s.Sampling, text: s.Lines(), numbers: &Numbering{}}
	r.quoting = !f.NoQuotes
	switch {
	case r.notation.thousands == r.notation.decimalName():
		r.fail(wire.Errorf(wire.Invalid, "the settings decimal and thousands are both %s", f.Thousands).Fix("Change one of them."))
	case s.Piece.Offset == 0:
		r.fail(r.readHeader())
	case r.text.InPiece():
		r.fail(r.openWithin(s))
	}
	return r
}

// openWithin reads the header, which is in an earlier piece, and finds the piece's first record.
func (r *Reader) openWithin(s engine.Source) error {
	body, head := r.text, s
	head.Piece.Offset, head.Piece.Length = 0, 1
	r.text = head.Lines()
	err := r.readHeader()
	floor := r.text.Position()
	r.text.Close()
	if r.text = body; err != nil {
		return err
	}
	for body.InPiece() && body.Position() < floor {
		body.Next()
	}
	r.line, r.numbers = 0, NumberFrom(s, body.Position())
	if !body.InPiece() || !r.quoting || body.Sequential() {
		return nil
	}
	start, limit := body.Position(), r.format.MultilineLimit()
	if s.Sampling {
		limit = min(limit, sampleLookback)
	}
	if r.open, err = r.insideQuotes(s.File, floor, start, int64(limit)); err != nil {
		return err
	}
	assumed := r.open
	r.misplaced = sync.OnceValue(func() bool {
		open, err := r.insideQuotes(s.File, floor, start, int64(r.format.RecordLimit()))
		return err == nil && open != assumed
	})
	for r.open {
		line, ok := body.Next()
		if !ok {
			break
		}
		r.line, r.offset, r.fields, r.pieced = r.line+1, body.Offset, r.fields[:0], nil
		if r.add(line) != nil {
			r.refuse(r.line, afterQuote(line))
		}
	}
	return nil
}

// Next gives the next row.
func (r *Reader) Next() (Row, bool) {
	for r.err == nil {
		line, ok := r.text.Next()
		if !ok {
			break
		}
		r.line, r.offset = r.line+1, r.text.Offset
		number := r.line
		r.first = line
		if r.isPlain(line) {
			return Row{r.plainCells(line), r, number}, true
		}
		err := r.readRecord(line)
		switch {
		case err != nil:
		case r.empty():
			continue
		case len(r.fields) != r.width:
			if err = r.wrongWidth(line); !r.sampling && !r.isMisplaced() {
				r.err, r.ragged = r.at(number, err), line
				return Row{}, false
			}
		default:
			return Row{r.cells(), r, number}, true
		}
		r.refuse(number, err)
		break
	}
	return Row{}, false
}

// Start is the offset of the row last given, or of the one that could not be read.
func (r *Reader) Start() int64 {
	if r.err == nil && r.text.Err() != nil {
		return r.text.Offset
	}
	return r.offset
}

// Err says why the rows ended early, if they did.
func (r *Reader) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.text.Err()
}

// Close ends the reading. Rows stay valid.
func (r *Reader) Close() { r.text.Close() }

// isPlain reports whether a line is a row that is surely not empty, and that [splitPlain] has split.
func (r *Reader) isPlain(line string) bool {
	return !r.padded && line != "" && line[0] > ' ' && line[0] < utf8.RuneSelf && line[0] != r.separator && splitPlain(line, r.separator, r.ends)
}

func (r *Reader) plainCells(line string) *string {
	cells := r.newCells()
	for i, place := range r.places {
		start := 0
		if place > 0 {
			start = r.ends[place-1] + 1
		}
		cells[i] = line[start:r.ends[place]]
	}
	return unsafe.SliceData(cells)
}

func (r *Reader) cells() *string {
	cells := r.newCells()
	for i, place := range r.places {
		cells[i] = r.fields[place]
	}
	return unsafe.SliceData(cells)
}

// newCells gives room for the columns that were asked for, which is never used again.
func (r *Reader) newCells() []string {
	count := len(r.places)
	if len(r.slab)-r.used < count {
		r.slab, r.used = make([]string, count*int(min(r.line, slabRows))), 0
	}
	r.used += count
	return r.slab[r.used-count : r.used]
}

// readRecord reads the record that starts with the line just read, past the piece's end if need be.
func (r *Reader) readRecord(first string) *wire.Error {
	err := r.start(first)
	for err == nil && r.open {
		line, ok := r.nextLine()
		if r.unclosed = !ok; r.unclosed {
			return wire.Errorf(wire.Invalid, "a quote is never closed in the row that starts %s", Show(first)).
				Fix("Check that the file is complete. If its quotes are plain text, add --set quotes=false.")
		}
		if r.text.Offset-r.offset+int64(len(line)) > int64(r.format.MultilineLimit()) {
			return r.stillOpen("in the row that starts " + Show(first))
		}
		err = r.add(line)
	}
	if err != nil {
		return afterQuote(first)
	}
	return nil
}

func (r *Reader) stillOpen(where string) *wire.Error {
	limit, settings := r.format.MultilineLimit(), "--set max-multiline=SIZE"
	if limit == r.format.RecordLimit() {
		settings += " and --set max-record=SIZE"
	}
	return wire.Errorf(wire.Invalid, "a row that spans lines is longer than %s: a quote is still open %s", humanize.IBytes(uint64(limit)), where).
		Fix("If the file's quotes are plain text, add --set quotes=false. If the row is that long, raise %s.", settings)
}

// nextLine gives a line even if it starts past the piece's end.
func (r *Reader) nextLine() (string, bool) {
	line, ok := r.text.NextRaw()
	r.line++
	if line, ended := strings.CutSuffix(line, "\n"); ended {
		return strings.TrimSuffix(line, "\r"), ok
	}
	return line, ok
}

func afterQuote(line string) *wire.Error {
	return wire.Errorf(wire.Invalid, "%v in %s", errAfterQuote, Show(line)).
		Fix(`Within quotes, a quote is written twice (""). If the file's quotes are plain text, add --set quotes=false.`)
}

func (r *Reader) wrongWidth(line string) *wire.Error {
	err := wire.Errorf(wire.Invalid, "the header has %d fields, but the row %s has %d", r.width, Show(line), len(r.fields))
	switch {
	case strings.Contains(line, "\r"):
		return err.Fix(loneCR)
	case r.width == 1:
		return err.Fix("If a title is above the header, add --set skip-lines=N. If %q does not separate fields, name what does with --set separator=C.", r.separator)
	case len(r.fields) > r.width:
		return err.Fix("Put quotes around a field that holds %q, be it text or a number.", r.separator)
	}
	return err.Fix("Complete the row, or remove it if it is a note or a total. A field that holds a line break needs quotes.")
}

// refuse ends the reading at a flawed row. A sample leaves the complaint to the map, which knows its place for sure.
func (r *Reader) refuse(line int64, err *wire.Error) {
	if r.sampling || r.text.Err() != nil {
		r.text.Fail(nil)
		return
	}
	if r.isMisplaced() {
		err = r.stillOpen("from an earlier line")
	}
	r.fail(r.at(line, err))
}

func (r *Reader) isMisplaced() bool { return r.misplaced != nil && r.misplaced() }

// Resume passes over a row with too few or too many fields. After any other flaw, where the next row starts is unknown.
func (r *Reader) Resume() (row string, ok bool) {
	if row, r.ragged = r.ragged, ""; row != "" {
		r.err = nil
	}
	return row, row != ""
}

// Quote gives the first line of the row last given.
func (r *Reader) Quote() string { return r.first }

func (r *Reader) fail(err error) {
	if err != nil {
		r.err = err
		r.text.Fail(nil)
	}
}

// at words an error with its line, unless it only follows from a failure to read.
func (r *Reader) at(line int64, err *wire.Error) error {
	if r.text.Err() != nil {
		return r.text.Err()
	}
	return r.numbers.At(line, err)
}

// Show quotes the start of a piece of input for a message.
func Show(text string) string {
	const most = 160
	if len(text) > most {
		return strconv.Quote(text[:most]) + "..."
	}
	return strconv.Quote(text)
}
