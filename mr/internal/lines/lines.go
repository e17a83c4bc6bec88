// Package lines turns a file into text, and reads the lines that start within a range of it.
// It is the one place that deals with compression, byte order marks and UTF-16.
package lines

import (
	"cmp"
	"errors"
	"io"
	"math"
	"strings"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

const (
	readSize  = 256 << 10
	firstRead = 8 << 10 // of text whose size is unknown, so that a small file needs no large block
	overhang  = 1 << 10 // read past a range's end at first, in the hope of finishing its last line
)

// Reader gives lines without their LF or CRLF. All text that it gives is in memory that never changes,
// unless it is told to [Reader.Recycle].
// Offsets count the file's bytes; in a compressed file, those after decompression.
//
// A format whose records are not lines uses [Reader.NextRaw], or [Reader.Buffered], [Reader.Fill] and
// [Reader.Skip], all of which go on past the piece's end, for as long as [Reader.InPiece] says that its next record is its own.
type Reader struct {
	// Offset is where the line last returned starts, or the one that could not be read.
	Offset int64

	source     io.Reader // nil at its end
	closer     io.Closer // may be nil
	unread     string
	mark       int64 // the size of the byte order mark
	next, end  int64
	size       int64  // of the text at most, if that is known, and else 0
	limit      int    // of a record
	delimiter  string // empty for LF and CRLF
	wide       bool   // the file is UTF-16
	sequential bool
	recycles   bool
	block      []byte // that is recycled
	err        error
}

// Start gives [Reader.Offset].
func (r *Reader) Start() int64 { return r.Offset }

// Err says why the lines ended early, if they did. Input that can never be read has the code [wire.Invalid].
func (r *Reader) Err() error { return r.err }

// Fail ends the reading. The first error is the one that is kept.
func (r *Reader) Fail(err error) {
	r.err = cmp.Or(r.err, err)
	r.source, r.unread, r.end = nil, "", 0
}

// Close stops decompression. The file is not touched once it has returned.
func (r *Reader) Close() {
	if r.closer != nil {
		_ = r.closer.Close() // errors of reading have come from Read
	}
	r.source, r.closer = nil, nil
}

// Sequential reports whether the file can only be read from its start, as a compressed or UTF-16 file can.
// The piece at its start then stands for all of it, and the others for nothing.
func (r *Reader) Sequential() bool { return r.sequential }

// Position is the offset of the first byte that has not been consumed.
func (r *Reader) Position() int64 { return r.next }

// InPiece reports whether a record that starts at [Reader.Position] belongs to the piece.
func (r *Reader) InPiece() bool { return r.next < r.end }

// Next gives the next line that starts within the piece.
func (r *Reader) Next() (line string, ok bool) {
	if r.next >= r.end {
		return "", false
	}
	r.Offset = r.next
	size := strings.IndexByte(r.unread, '\n')
	if uint(size) > uint(r.limit) || r.delimiter != "" {
		return r.nextAfterReading()
	}
	line = r.Skip(size + 1)[:size]
	if size > 0 && line[size-1] == '\r' {
		line = line[:size-1]
	}
	return line, true
}

func (r *Reader) nextAfterReading() (line string, ok bool) {
	raw, ok := r.NextRaw()
	line = r.trim(raw)
	if r.delimiter == "" && r.Offset == r.mark && line == raw && strings.Contains(strings.TrimRight(line, "\r"), "\r") {
		r.Fail(wire.Errorf(wire.Invalid, "the file's lines end in CR alone").
			Fix(`Save it with LF or CRLF, or read it with mr.Delimited("\r").`))
		return "", false
	}
	return line, ok
}

// Block gives all the lines that [Reader.Next] could give without reading, each with an LF for its ending.
func (r *Reader) Block() string {
	// Offsets in UTF-16 do not tell which of its text lies within the piece.
	if r.wide && r.end != math.MaxInt64 || r.delimiter != "" && r.delimiter != "\n" {
		return ""
	}
	size := min(int64(len(r.unread)), int64(r.limit), max(r.end-r.next, 0))
	block := r.Skip(strings.LastIndexByte(r.unread[:size], '\n') + 1)
	if r.delimiter == "" && strings.IndexByte(block, '\r') >= 0 {
		return strings.ReplaceAll(block, "\r\n", "\n")
	}
	return block
}

// NextRaw gives the next line with its terminator, if it has one, even if it starts past the piece's end.
func (r *Reader) NextRaw() (line string, ok bool) {
	r.Offset = r.next
	delimiter := cmp.Or(r.delimiter, "\n")
	size := strings.Index(r.unread, delimiter)
	for size < 0 && len(r.unread) <= r.limit+len(delimiter) && r.Fill() {
		size = strings.Index(r.unread, delimiter)
	}
	if size < 0 {
		line = r.Skip(len(r.unread))
	} else {
		line = r.Skip(size + len(delimiter))
	}
	if len(r.trim(line)) > r.limit {
		r.Fail(TooLong(r.limit))
	}
	if r.err != nil || line == "" {
		r.end = 0
		return "", false
	}
	return line, true
}

func (r *Reader) trim(line string) string {
	if r.delimiter != "" {
		return strings.TrimSuffix(line, r.delimiter)
	}
	if line, ok := strings.CutSuffix(line, "\n"); ok {
		return strings.TrimSuffix(line, "\r")
	}
	return line
}

// TooLong is the error for a record past the limit.
func TooLong(limit int) *wire.Error {
	return wire.Errorf(wire.Invalid, "a record is longer than %s", humanize.IBytes(uint64(limit))).
		Fix("Check that the file is in the format that the job reads, or raise the limit with --set max-record=SIZE.")
}

// Buffered gives the text from [Reader.Position] on that is in memory. It may end anywhere.
func (r *Reader) Buffered() string { return r.unread }

// Skip consumes so many bytes of [Reader.Buffered], which end with a whole character, and returns them.
func (r *Reader) Skip(size int) string {
	text := r.unread[:size]
	r.unread = r.unread[size:]
	if r.wide {
		size = sizeInUTF16(text)
	}
	r.next += int64(size)
	return text
}

func sizeInUTF16(text string) (size int) {
	for _, c := range text {
		size += 2 * utf16.RuneLen(c)
	}
	return size
}

// Fill extends [Reader.Buffered], and reports whether it could: not at the file's end, nor after an error.
// It about doubles the text, so that long records take linear time. The caller bounds their length.
func (r *Reader) Fill() bool {
	if r.source == nil {
		return false
	}
	had := len(r.unread)
	more := max(int(min(max(r.end-r.next, 0), readSize-overhang))+overhang, had)
	if had <= r.limit {
		more = min(more, r.limit-had+readSize)
	}
	if r.size > 0 {
		more = int(min(int64(more), r.size-r.next-int64(had)+1)) // one to spare, to meet the end
	} else {
		more = int(min(int64(more), r.next+int64(had)+firstRead))
	}
	block := r.newBlock(had + more)
	size := copy(block, r.unread)
	for size < len(block) && r.source != nil {
		n, err := r.source.Read(block[size:])
		size += n
		if errors.Is(err, io.EOF) {
			r.source = nil
		} else if err != nil {
			r.Fail(err)
			return false
		}
	}
	r.unread = run.View(block[:size])
	return size > had
}

// Recycle has the reader use its memory again, so that what it has given is valid only until it next reads.
// That memory stays in the CPU's cache.
func (r *Reader) Recycle() { r.recycles = true }

func (r *Reader) newBlock(size int) []byte {
	if !r.recycles {
		return make([]byte, size)
	}
	if size > cap(r.block) {
		r.block = make([]byte, size+size/8)
	}
	return r.block[:size]
}

// skipLine passes the rest of a line that an earlier piece reads.
func (r *Reader) skipLine() {
	delimiter := cmp.Or(r.delimiter, "\n")
	for r.next < r.end {
		if size := strings.Index(r.unread, delimiter); size >= 0 {
			r.Skip(size + len(delimiter))
			return
		}
		r.Skip(max(len(r.unread)-len(delimiter)+1, 0))
		if !r.Fill() {
			break
		}
	}
	r.Fail(nil)
}
