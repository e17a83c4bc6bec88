package run

import (
	"errors"
	"io"

	"mrnode/mr/wire/taskwire"
)

// UnsortedRoom is the memory for one writer of unsorted blocks. Only a block that ends in a long record needs more.
const UnsortedRoom = taskwire.BlockSize + 8<<10

// NewUnsortedWriter is like [NewWriter], for one partition's keys in any order. It makes its blocks in room.
// A [Merger] refuses them, and [Scan] reads them.
func NewUnsortedWriter(width Width, partition int, room []byte, sink Sink) *Writer {
	room = append(room[:0:len(room)], unsortedVersion)
	return &Writer{width: width, sink: sink, partition: partition, block: room, room: room}
}

// PutRecord writes a key with one value, as [Writer.Add] takes it, to a writer that is unsorted.
func (w *Writer) PutRecord(key string, word uint64, text string) {
	if w.block = w.width.AppendRecord(w.block, key, word, text); len(w.block) >= taskwire.BlockSize {
		w.endBlock()
	}
}

// Peek reports whether a run is unsorted, and gives one that still has all of its blocks.
func Peek(r Run) (whole Run, unsorted bool) {
	first, err := r.Next()
	for block := range taskwire.Unbind(first.Data) {
		unsorted = unsorted || len(block) > 0 && block[0] == unsortedVersion
	}
	whole, peeked := r, true
	whole.Next = func() (Block, error) {
		if !peeked {
			return r.Next()
		}
		block := first
		first, peeked = Block{}, false
		return block, err
	}
	return whole, unsorted
}

// Drain gives the blocks of a run to a sink.
func (r Run) Drain(sink Sink) error {
	for {
		block, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := sink(block.Partition, block.Data); err != nil {
			return err
		}
	}
}

// Scan calls visit with each group of a block or a sheaf, sorted or not.
func Scan(width Width, block []byte, visit func(key string, values Values)) error {
	for data := range taskwire.Unbind(block) {
		c := cursor{scanning: true}
		if err := c.enter(Block{Data: data}); err != nil {
			return err
		}
		for c.rest != "" {
			if _, ok := c.parse(width); !ok {
				return errMalformed
			}
			visit(c.key, c.values)
		}
	}
	return nil
}
