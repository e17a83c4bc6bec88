package table

import (
	"bytes"
	"io"
)

// insideQuotes reports whether the line that starts at offset goes on with a quoted field. A record starts at
// floor, and none that spans lines is longer than limit.
//
// It walks back over the runs of quotes. A run of even length changes nothing: it is escaped quotes, a whole
// field or plain text. What follows a run of odd length is told by the run's neighbours:
//
//	not at a field's start             outside quotes: it closed a field, or is plain text
//	at a field's start, not at an end  inside quotes: it cannot have closed a field
//	at both, as in ,",                 the opposite of what precedes it, so the walk goes on
//
// And after limit bytes with no such run, no field is open. All this is exact if the file is well formed up to
// offset. If it is not, the piece that holds the first flaw starts in the right state, and fails.
func (d dialect) insideQuotes(file io.ReaderAt, floor, offset, limit int64) (bool, error) {
	b := backward{file: file, floor: floor, base: offset, following: '\n'}
	flipped := false
	for bound := offset - limit; b.seekQuote(bound); {
		next := b.following
		if b.skip('"')%2 == 0 {
			continue
		}
		b.skip(' ')
		if previous := b.peek(); previous != d.separator && previous != '\n' {
			break
		}
		if flipped = !flipped; next != d.separator && next != '\n' && next != '\r' {
			break
		}
		bound = b.offset() - limit
	}
	return flipped, b.err
}

// backward reads a file towards its start.
type backward struct {
	file      io.ReaderAt
	floor     int64
	base      int64 // the offset of unread
	unread    []byte
	following byte // the first byte after unread that is not a space
	err       error
}

func (b *backward) offset() int64 { return b.base + int64(len(b.unread)) }

// fill reports whether there is more to read. Blocks start small, since most walks end within a line or two.
func (b *backward) fill() bool {
	const smallest, largest = 4 << 10, 1 << 20
	if len(b.unread) > 0 {
		return true
	}
	if b.base <= b.floor || b.err != nil {
		return false
	}
	block := b.unread[:cap(b.unread)]
	if len(block) < largest {
		block = make([]byte, max(smallest, 4*len(block)))
	}
	block = block[:min(int64(len(block)), b.base-b.floor)]
	b.base -= int64(len(block))
	if n, err := b.file.ReadAt(block, b.base); n < len(block) {
		b.err = err
		return false
	}
	b.unread = block
	return true
}

// peek gives the last unread byte. A line ends before the floor.
func (b *backward) peek() byte {
	if !b.fill() {
		return '\n'
	}
	return b.unread[len(b.unread)-1]
}

func (b *backward) skip(c byte) (count int) {
	for ; b.peek() == c; count++ {
		b.keep(len(b.unread) - 1)
	}
	return count
}

// seekQuote goes back until a quote is next, and gives up once it has passed bound.
func (b *backward) seekQuote(bound int64) bool {
	for b.offset() >= bound && b.fill() {
		// The search forwards is vectorised, so it is worth making before one that may cross the whole block.
		if bytes.IndexByte(b.unread, '"') < 0 {
			b.keep(0)
			continue
		}
		b.keep(bytes.LastIndexByte(b.unread, '"') + 1)
		return true
	}
	return false
}

// keep passes all but the first size unread bytes.
func (b *backward) keep(size int) {
	for _, c := range b.unread[size:] {
		if c != ' ' {
			b.following = c
			break
		}
	}
	b.unread = b.unread[:size]
}
