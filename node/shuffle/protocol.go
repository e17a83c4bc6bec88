package shuffle

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/store"
)

// A request is a list of wants. For each in turn, the reply has
//
//	the length of a header (4 bytes), its xxh3 seeded by the want (8), and the header;
//	for each block in the header, the byte blockFollows and the block; or else blockLost, which ends this want.
const (
	fetchPath    = "/shuffle/v1/fetch"
	blockFollows = 'B'
	blockLost    = 'X'
)

// Times without a byte, in multiples of Patience, after which each side gives up.
const (
	receiveStall = 10
	sendStall    = 120 // generous, since the receiver may be writing to a slow disk
)

type want struct {
	Output     wire.MapOutput `msgpack:"output"`
	Partitions []int          `msgpack:"partitions"` // sorted
	All        bool           `msgpack:"all"`
}

// sum binds a header to the want that it answers, so that a damaged request is noticed too.
func (w want) sum(header []byte) uint64 { return xxh3.HashSeed(header, xxh3.Hash(wire.Marshal(w))) }

type header struct {
	Missing bool          `msgpack:"missing"`
	Blocks  []store.Block `msgpack:"blocks"`
}

// After errLost or errGarbled the reply goes on with the next want. Any other error ends it.
var (
	errLost    = errors.New("the holder does not have it, or has found it damaged")
	errGarbled = errors.New("a block was damaged on its way")
	errFraming = errors.New("the reply was damaged on its way")
	errStalled = errors.New("the holder stopped answering")
)

func concernsOneMap(err error) bool { return errors.Is(err, errLost) || errors.Is(err, errGarbled) }
func worthRetrying(err error) bool  { return !errors.Is(err, errLost) && !errors.Is(err, errStalled) }

// storeError is this node's failure to keep what it received, which is no fault of the holder.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// blockBuffers holds *[]byte, each for one block at a time.
var blockBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	wants, err := rpc.ReadRequest[[]want](w, r)
	if err != nil {
		rpc.Refuse(w, err)
		return
	}
	buf := blockBuffers.Get().(*[]byte)
	defer blockBuffers.Put(buf)
	out := bufio.NewWriterSize(patientWriter{w, sendStall * s.config.Patience}, 32<<10)
	for _, want := range wants {
		if s.send(out, want, buf) != nil {
			return
		}
	}
	_ = out.Flush() // the peer notices a short reply
}

// patientWriter gives up on a peer that has stopped reading.
type patientWriter struct {
	http.ResponseWriter
	limit time.Duration
}

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.limit)) // not every connection has deadlines
	return w.ResponseWriter.Write(p)
}

// send answers one want. out keeps its first error, so only the last write of each step is checked.
func (s *Service) send(out *bufio.Writer, want want, buf *[]byte) error {
	output, err := s.config.Store.Find(want.Output)
	head := header{Missing: err != nil}
	var numbers []int
	if err == nil {
		numbers = want.choose(output.Blocks())
	}
	for _, i := range numbers {
		head.Blocks = append(head.Blocks, output.Blocks()[i])
	}
	encoded := wire.Marshal(head)
	prefix := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), want.sum(encoded))
	if _, err := out.Write(append(prefix, encoded...)); err != nil {
		return err
	}
	for _, i := range numbers {
		block, err := output.Read(i, *buf)
		if wire.HasCode(err, wire.NotFound) {
			return out.WriteByte(blockLost)
		} else if err != nil {
			return err
		}
		*buf = block
		_ = out.WriteByte(blockFollows)
		if _, err := out.Write(block); err != nil {
			return err
		}
	}
	return nil
}

// choose gives the numbers of the blocks that are wanted.
func (w want) choose(blocks []store.Block) []int {
	var numbers []int
	add := func(from, to int) {
		for i := from; i < to; i++ {
			numbers = append(numbers, i)
		}
	}
	if w.All {
		add(0, len(blocks))
	}
	for _, partition := range w.Partitions {
		add(store.Span(blocks, partition))
	}
	return numbers
}

// reply is a holder's answer as it arrives.
type reply struct {
	body     io.ReadCloser
	buf      *[]byte
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer // runs only while the holder is being waited for
	limit    time.Duration
	total    int64
	received *atomic.Int64
}

// request sends wants to a holder. The reply adds the bytes that it reads to received.
func (s *Service) request(ctx context.Context, holder wire.NodeID, wants []want, received *atomic.Int64) (*reply, error) {
	return s.call(ctx, holder, fetchPath, wire.Marshal(wants), received)
}

// call makes a request whose reply ends if the peer falls silent.
func (s *Service) call(ctx context.Context, peer wire.NodeID, path string, request []byte, received *atomic.Int64) (*reply, error) {
	r := &reply{limit: receiveStall * s.config.Patience, received: received}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.watchdog = time.AfterFunc(r.limit, func() { r.cancel(errStalled) })
	defer r.watchdog.Stop()
	body, err := s.config.Peers.Stream(r.ctx, string(peer), path, request)
	if err != nil {
		r.cancel(err)
		return nil, context.Cause(r.ctx)
	}
	r.body, r.buf = body, blockBuffers.Get().(*[]byte)
	return r, nil
}

func (r *reply) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.limit)
	defer r.watchdog.Stop()
	// A read of a chunked body may wait until p is full, which a slow link must not be blamed for.
	n, err := r.body.Read(p[:min(len(p), 32<<10)])
	r.total += int64(n)
	r.received.Add(int64(n))
	return n, err
}

// next reads n bytes, which are valid until the next call.
func (r *reply) next(n uint32) ([]byte, error) {
	*r.buf = slices.Grow((*r.buf)[:0], int(n))[:n]
	if _, err := io.ReadFull(r, *r.buf); err != nil {
		if cause := context.Cause(r.ctx); cause != nil {
			return nil, cause
		}
		return nil, fmt.Errorf("the reply was cut short: %w", err)
	}
	return *r.buf, nil
}

// header reads the list of blocks that answer a want.
func (r *reply) header(w want) ([]store.Block, error) {
	prefix, err := r.next(12)
	if err != nil {
		return nil, err
	}
	size, sum := binary.BigEndian.Uint32(prefix), binary.BigEndian.Uint64(prefix[4:])
	if size > wire.MaxMessage {
		return nil, errFraming
	}
	encoded, err := r.next(size)
	if err != nil {
		return nil, err
	}
	if w.sum(encoded) != sum {
		return nil, errFraming
	}
	head, err := wire.Unmarshal[header](encoded)
	if err == nil && head.Missing {
		return nil, errLost
	}
	return head.Blocks, err
}

// blocks reads the blocks that a header listed and lends each to keep, as long as all are intact.
func (r *reply) blocks(blocks []store.Block, keep func(store.Block, []byte) error) error {
	var garbled error
	for _, block := range blocks {
		mark, err := r.next(1)
		switch {
		case err != nil:
			return err
		case mark[0] == blockLost:
			return errLost
		case mark[0] != blockFollows || block.Size > store.MaxBlock:
			return errFraming
		}
		data, err := r.next(block.Size)
		if err != nil {
			return err
		}
		if garbled != nil || xxh3.Hash(data) != block.Sum {
			garbled = errGarbled
		} else if err := keep(block, data); err != nil {
			return storeError{err}
		}
	}
	return garbled
}

// finish reads the end of a complete reply, so that its connection can be used again.
func (r *reply) finish() { _, _ = r.next(1) }

func (r *reply) close() {
	_ = r.body.Close()
	r.cancel(nil)
	blockBuffers.Put(r.buf)
}
