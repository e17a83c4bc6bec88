package shuffle

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/node/pace"
	"mrnode/store"
)

// A request lists wants. For each in turn, the reply has
//
//	the length of a header (4 bytes), its xxh3 seeded by the want (8), and the header;
//	for each block in the header, the byte blockFollows and the block; or blockPacked, a length (4 bytes) and the block
//	compressed with S2; or else blockLost, which ends this want.
//
// A block's checksum is that of its plain bytes, from when the map wrote it.
const (
	fetchPath    = "/shuffle/v1/fetch"
	blockFollows = 'B'
	blockPacked  = 'Z'
	blockLost    = 'X'
)

// Times without a byte, in multiples of Patience, after which each side gives up.
const (
	receiveStall = 10
	sendStall    = 120 // generous, since the receiver may be writing to a slow disk
)

type request struct {
	Wants    []want `msgpack:"wants"`
	Compress bool   `msgpack:"compress"`
	Capped   bool   `msgpack:"capped"` // the asker reads slowly on purpose
}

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

// reply is a holder's answer as it arrives.
type reply struct {
	body          io.ReadCloser
	buf, unpacked *[]byte
	cap           *pace.Cap
	ctx           context.Context
	cancel        context.CancelCauseFunc
	watchdog      *time.Timer // runs only while the holder is being waited for
	limit         time.Duration
	total         int64
	received      *atomic.Int64
}

// request sends wants to a holder. The reply adds the bytes that it reads to received.
func (s *Service) request(ctx context.Context, holder wire.NodeID, wants []want, received *atomic.Int64) (*reply, error) {
	return s.call(ctx, holder, fetchPath, wire.Marshal(request{wants, s.compresses(wants), s.config.Cap != nil}), received)
}

// call makes a request whose reply ends if the peer falls silent.
func (s *Service) call(ctx context.Context, peer wire.NodeID, path string, request []byte, received *atomic.Int64) (*reply, error) {
	r := &reply{limit: receiveStall * s.config.Patience, received: received, cap: s.config.Cap}
	ctx, motion := pace.Watch(ctx)
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	// A long request may itself take its time under a cap.
	sending, sent := context.WithCancel(r.ctx)
	defer sent()
	go motion.OnStall(sending, r.limit, func() { r.cancel(errStalled) })
	body, err := s.config.Peers.Stream(r.ctx, string(peer), path, request)
	if err != nil {
		r.cancel(err)
		return nil, context.Cause(r.ctx)
	}
	r.watchdog = time.AfterFunc(r.limit, func() { r.cancel(errStalled) })
	r.watchdog.Stop()
	r.body, r.buf, r.unpacked = body, blockBuffers.Get().(*[]byte), blockBuffers.Get().(*[]byte)
	return r, nil
}

func (r *reply) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.limit)
	defer r.watchdog.Stop()
	// A read of a chunked body may wait until p is full, which a slow link must not be blamed for.
	n, err := r.body.Read(p[:min(len(p), r.cap.ReadSize())])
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
		data, err := r.block(block.Size)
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

// block reads a block that is listed with that size. One that does not decompress comes as nil, and so fails its checksum.
func (r *reply) block(size uint32) ([]byte, error) {
	mark, err := r.next(1)
	switch {
	case err != nil:
		return nil, err
	case mark[0] == blockLost:
		return nil, errLost
	case mark[0] != blockFollows && mark[0] != blockPacked || size > store.MaxBlock:
		return nil, errFraming
	case mark[0] == blockFollows:
		return r.next(size)
	}
	length, err := r.next(4)
	if err != nil {
		return nil, err
	}
	if binary.BigEndian.Uint32(length) >= size {
		return nil, errFraming
	}
	packed, err := r.next(binary.BigEndian.Uint32(length))
	if err != nil {
		return nil, err
	}
	var data []byte
	if n, err := s2.DecodedLen(packed); err == nil && n == int(size) {
		*r.unpacked = slices.Grow((*r.unpacked)[:0], n)
		data, _ = s2.Decode((*r.unpacked)[:n], packed)
	}
	return data, nil
}

// finish reads the end of a complete reply, so that its connection can be used again.
func (r *reply) finish() { _, _ = r.next(1) }

func (r *reply) close() {
	_ = r.body.Close()
	r.cancel(nil)
	blockBuffers.Put(r.buf)
	blockBuffers.Put(r.unpacked)
}
