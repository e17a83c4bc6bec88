package taskwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"mrnode/mr/wire"
)

// host is the task process's side of one task.
type host struct {
	task   Task
	status *Status
	input  inputReader

	sayMu   sync.Mutex
	partsMu sync.Mutex
	parts   []*partWriter // as in [Report.Parts]

	mu     sync.Mutex // guards the link and what follows, since an engine may read ahead on a goroutine of its own
	link   *Link
	shared *Shared

	filling Batch // of a map's blocks
	unacked int   // batches whose slabs the node has not given back

	ahead    readAhead
	fetching bool // a Fetch awaits its answer
	unpacker Unpacker
}

func newHost(task Task, link *Link, shared *Shared) *host {
	h := &host{task: task, status: shared.Status(), link: link, shared: shared}
	h.input = inputReader{open: h.open, readSmall: h.readSmall, smallFile: task.SmallFile, status: h.status}
	if task.MakesPart() {
		h.writer("")
	}
	h.ahead = newReadAhead(task.Runs, task.Memory)
	return h
}

func (h *host) Progress(done int64) {
	h.status.Done.Store(done)
	h.status.Pulse.Add(1)
}

func (h *host) Reading() *Cursor { return &h.status.Cursor }

func (h *host) Output() io.Writer { return h.writer("") }

func (h *host) Extra(name string) (io.Writer, error) {
	if !(wire.Part{Name: name}).IsExtra() {
		return nil, fmt.Errorf("%q cannot name an extra file of the output", name)
	}
	return h.writer(name), nil
}

func (h *host) writer(name string) io.Writer {
	if h.task.Skipping.Trial != nil {
		return drain{h.status}
	}
	h.partsMu.Lock()
	defer h.partsMu.Unlock()
	for _, w := range h.parts {
		if w.name == name {
			return w
		}
	}
	w := &partWriter{name: name, create: h.create, status: h.status}
	h.parts = append(h.parts, w)
	return w
}

// create asks the node for the file of a part or an extra.
func (h *host) create(name string) (file *os.File, created Created, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := errors.Join(Send(h.link, Request{Create: &name}), h.awaitSlabs(0), h.collect()); err != nil {
		return nil, created, err
	}
	if created, err = Receive[Created](h.link); err != nil {
		return nil, created, err
	}
	file, err = h.link.TakeFile()
	return file, created, err
}

func (h *host) Status(text string) {
	h.sayMu.Lock()
	defer h.sayMu.Unlock()
	h.status.Say(text)
	h.status.Pulse.Add(1)
}

func (h *host) Input(piece int) (io.ReaderAt, error) {
	if piece < 0 || piece >= len(h.task.Pieces) {
		return nil, fmt.Errorf("the task has no piece %d", piece)
	}
	return inputFile{reader: &h.input, index: piece, piece: h.task.Pieces[piece]}, nil
}

// open asks the node for the file that holds a byte of the input.
func (h *host) open(at Cursor) (*os.File, Extent, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := errors.Join(Send(h.link, Request{Open: &at}), h.awaitSlabs(0)); err != nil {
		return nil, Extent{}, err
	}
	extent, err := Receive[Extent](h.link)
	if err != nil {
		return nil, Extent{}, err
	}
	file, err := h.link.TakeFile()
	return file, extent, err
}

// readSmall asks the node for the small file of a piece, and gets those of the next pieces with it.
func (h *host) readSmall(piece int) (smallFiles, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := errors.Join(Send(h.link, Request{Read: &Read{Piece: piece, Slab: (h.filling.Slab + 1) % slabs}}), h.awaitSlabs(0)); err != nil {
		return smallFiles{}, err
	}
	batch, err := Receive[Batch](h.link)
	if err != nil {
		return smallFiles{}, err
	}
	return h.unpackSmall(piece, batch)
}

func (h *host) unpackSmall(first int, batch Batch) (smallFiles, error) {
	files := smallFiles{first: first}
	memory := make([]byte, 0, min(batch.Size, slabSize))
	err := h.unpacker.Unpack(h.shared, batch, func(_ int, content []byte) error {
		memory = append(memory, content...)
		files.contents = append(files.contents, memory[len(memory)-len(content):])
		return nil
	})
	return files, err
}

func (h *host) PutBlock(partition int, block []byte) error {
	if h.task.Skipping.Trial != nil {
		_, err := drain{h.status}.Write(block)
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		rest, ok := h.shared.Pack(&h.filling, partition, block)
		if ok {
			return nil
		}
		if err := h.ship(); err != nil {
			return err
		}
		block = rest
	}
}

// ship hands the node the batch being filled, and begins one in the next slab.
func (h *host) ship() error {
	if err := Send(h.link, Request{Put: &h.filling}); err != nil {
		return err
	}
	h.unacked++
	h.filling = Batch{Slab: (h.filling.Slab + 1) % slabs}
	return h.awaitSlabs(slabs - 1)
}

// awaitSlabs waits until the node has no more than most of the slabs.
func (h *host) awaitSlabs(most int) error {
	for ; h.unacked > most; h.unacked-- {
		if _, err := Receive[Batch](h.link); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) NextBlock(run int) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if run < 0 || run >= len(h.task.Runs) {
		return nil, fmt.Errorf("the task has no run %d", run)
	}
	if h.ahead.finished(run) {
		return nil, io.EOF
	}
	for !h.ahead.has(run) {
		if err := h.fetch(run); err != nil {
			return nil, err
		}
		if err := h.collect(); err != nil {
			return nil, err
		}
	}
	block := h.ahead.take(run)
	// The node packs the next batch while the engine works on this one.
	return block, h.fetch(noRun)
}

// fetch asks for a batch, unless one is on its way or no block is wanted.
func (h *host) fetch(needed int) error {
	if h.fetching {
		return nil
	}
	runs := h.ahead.ask(needed)
	if h.ahead.owed == 0 {
		return nil
	}
	h.fetching = true
	return Send(h.link, Request{Fetch: &Fetch{Runs: runs}})
}

// collect waits for the batch that is on its way, and frees its slab.
func (h *host) collect() error {
	if !h.fetching {
		return nil
	}
	h.fetching = false
	batch, err := Receive[Batch](h.link)
	if err != nil {
		// A bare io.EOF would pass for the end of a run.
		return fmt.Errorf("fetch blocks from the node: %w", err)
	}
	return h.unpacker.Unpack(h.shared, batch, func(run int, block []byte) error {
		h.ahead.arrive(run, bytes.Clone(block))
		return nil
	})
}

// finish closes the task's files and leaves the link with no answer outstanding.
func (h *host) finish(result Result) (Report, error) {
	report := Report{Result: result, ReadError: h.input.close()}
	h.partsMu.Lock()
	defer h.partsMu.Unlock()
	for _, w := range h.parts {
		w.closeInto(&report)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.filling.Size > 0 && result.Ending == wire.Succeeded {
		if err := h.ship(); err != nil {
			return report, err
		}
	}
	return report, errors.Join(h.awaitSlabs(0), h.collect())
}
