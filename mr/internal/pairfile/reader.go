package pairfile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// Reader gives the pairs that start within a range of a file, as encodings in memory that never changes.
type Reader struct {
	// Types are the file's, unless there is an error.
	Types Types

	source   *bufio.Reader
	from, to int64
	limit    int

	page    int64  // the offset of the next one
	pageEnd int64  // the offset at which unread ends
	unread  string // of the present page
	last    bool
	start   int64
	err     error
}

// NewReader reads a source that begins with the page that holds the offset from. No pair may be longer than limit.
func NewReader(source io.Reader, from, to int64, limit int) *Reader {
	r := &Reader{source: bufio.NewReaderSize(source, PageSize+1), from: from, to: to, limit: limit, page: from - from%PageSize, start: from}
	for r.err == nil && !r.last && r.unread == "" && r.pageEnd < to {
		if first := r.turnPage(); first == 0 {
			r.unread = ""
		} else {
			r.unread = r.unread[first-r.Types.headerSize():]
		}
	}
	if r.unread == "" && !r.last && r.err == nil {
		r.last = true // the range lies within one pair, which is another reader's
	}
	return r
}

// Start is the offset of the pair last given, or of what could not be read.
func (r *Reader) Start() int64 { return r.start }

// Err says why the pairs ended early, if they did.
func (r *Reader) Err() error { return r.err }

// Next gives the next pair.
func (r *Reader) Next() (key, value string, ok bool) {
	for r.err == nil {
		if r.unread == "" {
			if r.last {
				break
			}
			r.turnPage()
			continue
		}
		if r.start = r.pageEnd - int64(len(r.unread)); r.start >= r.to {
			break
		}
		key = r.field(r.Types.keySize, r.limit)
		value = r.field(r.Types.valueSize, r.limit-len(key))
		if r.Types.padded() {
			r.take(1)
		}
		if r.err == nil && r.start >= r.from {
			return key, value, true
		}
	}
	return "", "", false
}

// field reads an encoding, whose size comes first unless its type fixes it.
func (r *Reader) field(fixed, limit int) (data string) {
	switch unread := r.unread; {
	case fixed >= 0 && fixed <= len(unread):
		data, r.unread = unread[:fixed], unread[fixed:]
		return data
	case fixed < 0 && unread != "" && int(unread[0]) < min(0x80, len(unread), limit):
		data, r.unread = unread[1:1+unread[0]], unread[1+unread[0]:]
		return data
	}
	size := uint64(max(fixed, 0))
	for shift := 0; fixed < 0 && shift < 64; shift += 7 {
		digit := r.take(1)
		if digit == "" {
			return ""
		}
		if size |= uint64(digit[0]&0x7f) << shift; digit[0] < 0x80 {
			break
		}
	}
	if size > uint64(max(limit, 0)) {
		r.fail(lines.TooLong(r.limit))
		return ""
	}
	return r.take(int(size))
}

func (r *Reader) take(size int) (data string) {
	if size <= len(r.unread) {
		data, r.unread = r.unread[:size], r.unread[size:]
		return data
	}
	var joined strings.Builder
	joined.Grow(size)
	for r.err == nil && joined.Len()+len(r.unread) < size {
		joined.WriteString(r.unread)
		r.turnPage()
	}
	if r.err != nil {
		return ""
	}
	joined.WriteString(r.take(size - joined.Len()))
	return joined.String()
}

// turnPage checks the next page and makes it the present one. It returns where its first pair starts, if one does.
func (r *Reader) turnPage() (first int) {
	// The byte after the page tells whether the file ends with it.
	page, err := r.source.Peek(PageSize + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		r.fail(err)
		return 0
	}
	atEnd := len(page) <= PageSize
	page = page[:min(len(page), PageSize)]
	if err := r.check(page, atEnd); err != nil {
		r.start = r.page
		r.fail(err)
		return 0
	}
	r.last = atEnd
	r.unread = string(page[r.Types.headerSize():])
	r.page, r.pageEnd = r.page+PageSize, r.page+int64(len(page))
	first = firstOf(page)
	_, _ = r.source.Discard(len(page)) // it is buffered
	return first
}

func (r *Reader) check(page []byte, atEnd bool) error {
	const remedy = "Replace it with a whole copy, or run the job that wrote it again."
	switch signed := strings.HasPrefix(run.View(page), Signature); {
	case !signed && r.page == 0:
		return wire.Errorf(wire.Invalid, "the file is not in mrnode's binary format").
			Fix("Read it with another input, such as mr.Lines, or leave it out.")
	case !signed || len(page) < atTypes || len(page) < headerSizeOf(page):
		return wire.Errorf(wire.Invalid, "the file is damaged, or is not in mrnode's binary format").Fix(remedy)
	case page[atVersion] != version:
		return wire.Errorf(wire.Invalid, "the file has version %d of mrnode's binary format, and this program reads %d", page[atVersion], version).
			Fix("Use the version of mrnode that wrote it.")
	}
	stored, first := run.View(page[atSizes:headerSizeOf(page)]), firstOf(page)
	switch {
	case binary.BigEndian.Uint32(page[atChecksum:]) != checksum(page, r.page/PageSize):
		return wire.Errorf(wire.Invalid, "the binary file is truncated or corrupt: a page has the wrong checksum").Fix(remedy)
	case atEnd && page[atLast] == 0:
		return wire.Errorf(wire.Invalid, "the binary file is truncated").Fix(remedy)
	case !atEnd && page[atLast] != 0,
		!r.adoptTypes(stored),
		first != 0 && (first < headerSizeOf(page) || first >= len(page)):
		return wire.Errorf(wire.Invalid, "the binary file is corrupt: its pages do not belong together").Fix(remedy)
	}
	return nil
}

func (r *Reader) fail(err error) { r.err, r.unread = cmp.Or(r.err, err), "" }

// adoptTypes takes those of the first page that is read, and reports whether a later one has the same.
func (r *Reader) adoptTypes(stored string) (ok bool) {
	if r.pageEnd > 0 {
		return stored == r.Types.stored
	}
	r.Types, ok = parseTypes(strings.Clone(stored))
	return ok
}

func headerSizeOf(page []byte) int {
	return atTypes + int(binary.BigEndian.Uint16(page[atSizes:])) + int(binary.BigEndian.Uint16(page[atSizes+2:]))
}

func firstOf(page []byte) int { return int(binary.BigEndian.Uint16(page[atFirst:])) }
