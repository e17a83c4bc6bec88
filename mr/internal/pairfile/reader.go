package pairfile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"mrnode/mr/internal/codec"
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
		key = r.field(r.Types.Key, r.limit)
		value = r.field(r.Types.Value, r.limit-len(key))
		r.take(r.Types.padding())
		if r.err == nil && r.start >= r.from {
			return key, value, true
		}
	}
	return "", "", false
}

func (r *Reader) field(t codec.Type, limit int) string {
	if !t.IsText() {
		return r.take(t.Size())
	}
	var size uint64
	for shift := 0; shift < 64; shift += 7 {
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
	r.Types, r.last = typesOf(page), atEnd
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
	case !signed || len(page) < atTypes || len(page) < atTypes+int(page[atSizes])+int(page[atSizes+1]):
		return wire.Errorf(wire.Invalid, "the file is damaged, or is not in mrnode's binary format").Fix(remedy)
	case page[atVersion] != version:
		return wire.Errorf(wire.Invalid, "the file has version %d of mrnode's binary format, and this program reads %d", page[atVersion], version).
			Fix("Use the version of mrnode that wrote it.")
	}
	types, first := typesOf(page), firstOf(page)
	switch {
	case binary.BigEndian.Uint32(page[atChecksum:]) != checksum(page, r.page/PageSize):
		return wire.Errorf(wire.Invalid, "the binary file is truncated or corrupt: a page has the wrong checksum").Fix(remedy)
	case atEnd && page[atLast] == 0:
		return wire.Errorf(wire.Invalid, "the binary file is truncated").Fix(remedy)
	case !atEnd && page[atLast] != 0,
		!types.Key.Valid() || !types.Value.Valid() || r.pageEnd > 0 && types != r.Types,
		first != 0 && (first < types.headerSize() || first >= len(page)):
		return wire.Errorf(wire.Invalid, "the binary file is corrupt: its pages do not belong together").Fix(remedy)
	}
	return nil
}

func (r *Reader) fail(err error) { r.err, r.unread = cmp.Or(r.err, err), "" }

func typesOf(page []byte) Types {
	keys, values := int(page[atSizes]), int(page[atSizes+1])
	both := codec.Type(page[atTypes:][:keys+values])
	return Types{both[:keys], both[keys:]}
}

func firstOf(page []byte) int { return int(binary.BigEndian.Uint16(page[atFirst:])) }
