package run

import (
	"encoding/binary"

	"mrnode/mr/wire/taskwire"
)

// Writer packs groups into blocks. Partitions must not fall, nor keys within a partition.
// A key must not change until the next one is written. After an error it drops what it is given.
type Writer struct {
	width     Width
	sink      Sink
	err       error
	partition int
	block     []byte
	room      []byte // where each block starts out, if not in the memory of the last
	previous  string // the last key of an abridged block

	// The group that is being given value by value.
	key    string
	count  int64
	values []byte
}

// NewWriter returns a writer of values of that width.
func NewWriter(width Width, sink Sink) *Writer {
	return &Writer{width: width, sink: sink, block: []byte{version}}
}

// SetPartition says where the groups that follow belong.
func (w *Writer) SetPartition(partition int) {
	if partition != w.partition {
		w.endBlock()
		w.partition = partition
	}
}

// Put writes a key with values that are already encoded.
func (w *Writer) Put(key string, values Values) {
	for values.Count > 0 {
		part := values
		values.Count = 0
		// A long key takes as many bytes of values with it, so that repeating it at most doubles the run.
		if room := max(taskwire.BlockSize-len(w.block), len(key)); len(part.Data) > room {
			part, values = w.split(part, room)
		}
		b, rest := w.block, key
		if b[0] == abridgedVersion {
			shared := w.shared(key)
			b, rest, w.previous = append(b, byte(shared)), key[shared:], key
		}
		b = binary.AppendUvarint(b, uint64(len(rest)))
		b = append(b, rest...)
		b = binary.AppendUvarint(b, uint64(part.Count))
		if w.width == Variable {
			b = binary.AppendUvarint(b, uint64(len(part.Data)))
		}
		b = append(b, part.Data...)
		w.block = b
		if len(w.block) >= taskwire.BlockSize {
			w.endBlock()
		}
	}
}

// shared counts the leading bytes of a key that an abridged block leaves out.
func (w *Writer) shared(key string) int {
	if len(key) > longestAbridged {
		return 0
	}
	return Shared(key, w.previous)
}

// split cuts values at the first boundary at or after size bytes.
func (w *Writer) split(values Values, size int) (head, tail Values) {
	tail = values
	if w.width == Variable {
		for len(values.Data)-len(tail.Data) < size {
			tail.TakeText()
		}
	} else {
		n := (size + int(w.width) - 1) / int(w.width)
		tail = Values{values.Count - int64(n), values.Data[n*int(w.width):]}
	}
	return Values{values.Count - tail.Count, values.Data[:len(values.Data)-len(tail.Data)]}, tail
}

// Begin starts a group whose values are given one by one, up to [Writer.End].
func (w *Writer) Begin(key string) { w.key = key }

// Add gives the group a value: word if the width is fixed, and otherwise text.
func (w *Writer) Add(word uint64, text string) {
	if w.width == Variable {
		w.values = append(binary.AppendUvarint(w.values, uint64(len(text))), text...)
	} else {
		w.values = binary.LittleEndian.AppendUint64(w.values, word)[:len(w.values)+int(w.width)]
	}
	w.count++
	if len(w.values) >= max(taskwire.BlockSize, len(w.key)) {
		w.End()
	}
}

// AddShort is like Add for a text that lies in a little-endian word, after a byte that has its size.
func (w *Writer) AddShort(word uint64) {
	w.values = binary.LittleEndian.AppendUint64(w.values, word)[:len(w.values)+1+int(uint8(word))]
	if w.count++; len(w.values) >= max(taskwire.BlockSize, len(w.key)) {
		w.End()
	}
}

// End writes the values that were added.
func (w *Writer) End() {
	w.Put(w.key, Values{w.count, View(w.values)})
	w.count, w.values = 0, w.values[:0]
}

// Err returns the sink's first error.
func (w *Writer) Err() error { return w.err }

// Close writes the last block.
func (w *Writer) Close() error {
	w.endBlock()
	return w.err
}

func (w *Writer) endBlock() {
	if len(w.block) > 1 && w.err == nil {
		w.err = w.sink(w.partition, w.block)
	}
	if w.block, w.previous = w.block[:1], ""; w.room != nil {
		w.block = w.room
	}
}
