package run

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"mrnode/mr/wire/taskwire"
)

// Block is a piece of a run.
type Block struct {
	Partition int
	Data      []byte
}

// Sink takes a run's blocks in order, and does not keep them.
type Sink func(partition int, block []byte) error

// Run can be read once.
type Run struct {
	// Next gives the next block in fresh memory, or [io.EOF] after the last.
	Next func() (Block, error)
	// Close frees what the run holds, read or not. It may be nil, and may be called again.
	Close func()
	// Largest bounds the size of a block, and so the memory that merging the run takes.
	Largest int64
}

// Largest bounds the largest block of one partition that a [Writer] wrote, given their number and total size.
func Largest(blocks int, size int64) int64 {
	// Every block but the last is full, and a long key may bring values of its own length.
	return min(size-int64(max(blocks-2, 0))*taskwire.BlockSize, 2*taskwire.MaxRecord)
}

// Pull makes a run of the blocks that write gives to its sink. It runs write only as far as the run is read.
func Pull(largest int64, write func(Sink) error) Run {
	end := io.EOF
	next, stop := iter.Pull(func(yield func(Block) bool) {
		err := write(func(partition int, block []byte) error {
			if !yield(Block{partition, bytes.Clone(block)}) {
				return errors.New("the run was closed")
			}
			return nil
		})
		if err != nil {
			end = err
		}
	})
	return Run{Largest: largest, Close: stop, Next: func() (Block, error) {
		if block, ok := next(); ok {
			return block, nil
		}
		return Block{}, end
	}}
}

// Close closes each of runs.
func Close(runs []Run) {
	for _, r := range runs {
		if r.Close != nil {
			r.Close()
		}
	}
}
