package memhost

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Host is a [taskwire.Host] for one task.
type Host struct {
	Texts   []string   // the file of each piece
	Blocks  [][][]byte // by partition for a map, and by run for a reduce
	Part    bytes.Buffer
	Extras  map[string]*bytes.Buffer
	Said    atomic.Pointer[string] // the last status
	Cursor  taskwire.Cursor
	Reports atomic.Int64 // calls of Progress
	Done    atomic.Int64 // what the last one said

	partition int
}

// Input implements [taskwire.Host].
func (h *Host) Input(piece int) (io.ReaderAt, error) { return strings.NewReader(h.Texts[piece]), nil }

// PutBlock implements [taskwire.Host].
func (h *Host) PutBlock(partition int, block []byte) error {
	if partition < h.partition {
		return wire.Errorf(wire.Internal, "partition %d came after %d", partition, h.partition)
	}
	if len(block) < taskwire.BlockSize {
		h.partition = partition
	}
	h.Blocks[partition] = append(h.Blocks[partition], bytes.Clone(block))
	return nil
}

// NextBlock implements [taskwire.Host].
func (h *Host) NextBlock(run int) ([]byte, error) {
	if len(h.Blocks[run]) == 0 {
		return nil, io.EOF
	}
	block := h.Blocks[run][0]
	h.Blocks[run] = h.Blocks[run][1:]
	return bytes.Clone(block), nil
}

// Output implements [taskwire.Host].
func (h *Host) Output() io.Writer { return &h.Part }

// Extra implements [taskwire.Host].
func (h *Host) Extra(name string) (io.Writer, error) {
	if h.Extras == nil {
		h.Extras = map[string]*bytes.Buffer{}
	}
	h.Extras[name] = new(bytes.Buffer)
	return h.Extras[name], nil
}

// Status implements [taskwire.Host].
func (h *Host) Status(text string) { h.Said.Store(&text) }

// Progress implements [taskwire.Host].
func (h *Host) Progress(done int64) {
	h.Done.Store(done)
	h.Reports.Add(1)
}

// Reading implements [taskwire.Host].
func (h *Host) Reading() *taskwire.Cursor { return &h.Cursor }
