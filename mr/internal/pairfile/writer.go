package pairfile

import (
	"encoding/binary"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/run"
)

// Writer makes the pages of one file. Its methods append those that are finished to a buffer.
type Writer struct {
	types  Types
	page   []byte
	number int64
	first  int
}

// NewWriter starts a file, whose types have passed [Types.Check].
func NewWriter(t Types) *Writer {
	page := make([]byte, atTypes, PageSize)
	copy(page, Signature)
	page[atVersion], page[atSizes], page[atSizes+1] = version, byte(len(t.Key)), byte(len(t.Value))
	return &Writer{types: t, page: append(page, t.Key+t.Value...)}
}

// Add adds a pair of encodings.
func (w *Writer) Add(pages []byte, key, value string) []byte {
	if len(w.page) == PageSize {
		pages = w.seal(pages)
	}
	if w.first == 0 {
		w.first = len(w.page)
	}
	pages = w.field(w.field(pages, w.types.Key, key), w.types.Value, value)
	return w.write(pages, "\x00"[:w.types.padding()])
}

// Finish ends the file.
func (w *Writer) Finish(pages []byte) []byte {
	w.page[atLast] = 1
	return w.seal(pages)
}

func (w *Writer) field(pages []byte, t codec.Type, encoded string) []byte {
	if t.IsText() {
		var size [binary.MaxVarintLen64]byte
		pages = w.write(pages, run.View(binary.AppendUvarint(size[:0], uint64(len(encoded)))))
	}
	return w.write(pages, encoded)
}

func (w *Writer) write(pages []byte, data string) []byte {
	for room := PageSize - len(w.page); len(data) > room; room = PageSize - len(w.page) {
		w.page, data = append(w.page, data[:room]...), data[room:]
		pages = w.seal(pages)
	}
	w.page = append(w.page, data...)
	return pages
}

func (w *Writer) seal(pages []byte) []byte {
	binary.BigEndian.PutUint16(w.page[atFirst:], uint16(w.first))
	binary.BigEndian.PutUint32(w.page[atChecksum:], checksum(w.page, w.number))
	pages = append(pages, w.page...)
	w.page, w.first, w.number = w.page[:w.types.headerSize()], 0, w.number+1
	return pages
}
