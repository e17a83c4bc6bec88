package pairfile

import (
	"encoding/binary"

	"mrnode/mr/internal/run"
)

// Writer makes the pages of one file. Its methods append those that are finished to a buffer.
type Writer struct {
	types  Types
	page   []byte
	number int64
	first  int
}

// NewWriter starts a file.
func NewWriter(t Types) *Writer {
	page := make([]byte, atSizes, PageSize)
	copy(page, Signature)
	page[atVersion] = version
	return &Writer{types: t, page: append(page, t.stored...)}
}

// Add adds a pair of encodings.
func (w *Writer) Add(pages []byte, key, value string) []byte {
	if len(w.page) == PageSize {
		pages = w.seal(pages)
	}
	if w.first == 0 {
		w.first = len(w.page)
	}
	if w.types.padded() {
		return w.write(pages, "\x00")
	}
	if len(w.page)+len(key)+len(value)+2*binary.MaxVarintLen32 > PageSize {
		return w.field(w.field(pages, w.types.keySize, key), w.types.valueSize, value)
	}
	w.page = append(appendSize(append(appendSize(w.page, w.types.keySize, key), key...), w.types.valueSize, value), value...)
	return pages
}

// appendSize writes that of an encoding, unless its type fixes it.
func appendSize(page []byte, fixed int, encoded string) []byte {
	if fixed >= 0 {
		return page
	}
	return binary.AppendUvarint(page, uint64(len(encoded)))
}

// Finish ends the file.
func (w *Writer) Finish(pages []byte) []byte {
	w.page[atLast] = 1
	return w.seal(pages)
}

// field adds an encoding that may run on to the next page.
func (w *Writer) field(pages []byte, fixed int, encoded string) []byte {
	var size [binary.MaxVarintLen32]byte
	return w.write(w.write(pages, run.View(appendSize(size[:0], fixed, encoded))), encoded)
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
