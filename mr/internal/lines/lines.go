// Package lines reads the lines that start within a range of a file.
package lines

import (
	"errors"
	"io"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

const (
	readSize = 256 << 10
	overhang = 1 << 10 // read past a range's end at first, in the hope of finishing its last line
)

// Reader gives lines without their LF or CRLF. They point into memory that never changes.
type Reader struct {
	// Offset is where in the file the line last returned starts, or the one that could not be read.
	Offset int64

	source    io.Reader // nil at its end
	unread    string
	next, end int64 // offsets in the file
	wide      bool  // the file is UTF-16
	err       error
}

// Open reads a piece, so that the pieces of a file give each of its lines once.
// The piece at the start of a UTF-16 file gives all of them.
func Open(file io.ReaderAt, piece taskwire.Piece) *Reader { return open(file, piece, false) }

// Sample is like [Open], but keeps to the piece in a UTF-16 file too.
func Sample(file io.ReaderAt, piece taskwire.Piece) *Reader { return open(file, piece, true) }

func open(file io.ReaderAt, piece taskwire.Piece, sample bool) *Reader {
	r := &Reader{Offset: piece.Offset, end: min(piece.Offset+piece.Length, piece.FileSize)}
	if piece.Offset >= r.end {
		return &Reader{}
	}
	start := make([]byte, min(longestSignature, piece.FileSize))
	if _, err := io.ReadFull(&section{file, 0, piece.FileSize}, start); err != nil {
		return &Reader{err: err}
	}
	if err := checkText(string(start)); err != nil {
		return &Reader{err: err}
	}
	var mark int64 // the size of the byte order mark
	unit, order := int64(1), unicode.LittleEndian
	switch start := string(start); {
	case strings.HasPrefix(start, "\xef\xbb\xbf"):
		mark = 3
	case strings.HasPrefix(start, "\xff\xfe"):
		mark, unit = 2, 2
	case strings.HasPrefix(start, "\xfe\xff"):
		mark, unit, order = 2, 2, unicode.BigEndian
	}
	if r.wide = unit == 2; r.wide && !sample {
		if piece.Offset > 0 {
			return &Reader{}
		}
		r.end = piece.FileSize
	}

	// A line starts at the piece's offset only if the character before ends one.
	r.next = max(piece.Offset/unit*unit-unit, mark)
	r.source = &section{file, r.next, piece.FileSize}
	if r.wide {
		r.source = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Reader(r.source)
	}
	if piece.Offset > mark {
		r.skipLine()
	}
	return r
}

// Err says why the lines ended early, if they did. Input that can never be read has the code [wire.Invalid].
func (r *Reader) Err() error { return r.err }

// Next gives the next line.
func (r *Reader) Next() (line string, ok bool) {
	if r.next >= r.end {
		return "", false
	}
	r.Offset = r.next
	size := strings.IndexByte(r.unread, '\n')
	if size < 0 {
		return r.nextAfterReading()
	}
	line = r.take(size + 1)[:size]
	if size > 0 && line[size-1] == '\r' {
		line = line[:size-1]
	}
	return line, true
}

func (r *Reader) nextAfterReading() (line string, ok bool) {
	const longest = taskwire.MaxRecord + len("\r\n")
	for r.source != nil && len(r.unread) < longest && !strings.Contains(r.unread, "\n") {
		r.read(longest)
	}
	switch {
	case r.err != nil || r.unread == "":
		r.end = 0
		return "", false
	case strings.Contains(r.unread, "\n"):
		line, _ = r.Next()
	default:
		line = r.take(len(r.unread))
	}
	if len(line) > taskwire.MaxRecord {
		r.end, r.err = 0, wire.Errorf(wire.Invalid, "a line is longer than %d MiB", taskwire.MaxRecord>>20).
			Fix("Check that the file is text whose lines end in LF or CRLF.")
		return "", false
	}
	return line, true
}

// skipLine passes the rest of a line that an earlier piece reads.
func (r *Reader) skipLine() {
	for r.source != nil && r.next < r.end {
		r.read(readSize)
		if size := strings.IndexByte(r.unread, '\n'); size >= 0 {
			r.take(size + 1)
			return
		}
		r.take(len(r.unread))
	}
	r.end = 0
}

func (r *Reader) take(size int) string {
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

// read extends unread, to at most limit bytes, in fresh memory. It at least doubles, so that long lines take linear time.
func (r *Reader) read(limit int) {
	more := max(int(min(r.end-r.next+overhang, readSize)), len(r.unread))
	block := make([]byte, min(len(r.unread)+more, limit))
	size := copy(block, r.unread)
	for size < len(block) && r.source != nil {
		n, err := r.source.Read(block[size:])
		size += n
		if err != nil {
			r.source = nil
			if !errors.Is(err, io.EOF) {
				r.err, r.end = err, 0
			}
		}
	}
	r.unread = run.View(block[:size])
}
