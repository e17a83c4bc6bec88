// Package blob keeps streams and messages of any length in a store of chunks.
package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
)

const (
	inFlight  = 4        // chunks on their way at once, in either direction
	maxInline = 32 << 10 // the longest message that travels inside its [wire.Blob]
)

// Store keeps chunks by owner and hash. It is safe for concurrent use.
type Store interface {
	// PutChunk returns once enough copies are synced. It may go on reading data to make
	// further copies, so the caller must never change it.
	PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error
	// GetChunk returns checked bytes, which the caller must not change.
	GetChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error)
}

// Write stores all that r yields, in one stripe.
func Write(ctx context.Context, store Store, owner wire.Owner, r io.Reader) (wire.Blob, error) {
	return WriteStriped(ctx, store, owner, wire.Striping{}, r)
}

// WriteBytes is [Write] for data that will never change. It copies nothing, and hashes chunks side by side.
func WriteBytes(ctx context.Context, store Store, owner wire.Owner, data []byte) (wire.Blob, error) {
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(inFlight)
	chunks := slices.Collect(slices.Chunk(data, wire.ChunkSize))
	blob := wire.Blob{Size: int64(len(data)), Chunks: make([]wire.Hash, len(chunks))}
	for i, chunk := range chunks {
		puts.Go(func() error {
			blob.Chunks[i] = sha256.Sum256(chunk)
			return store.PutChunk(ctx, blob.Of(owner, i), blob.Chunks[i], chunk)
		})
	}
	if err := puts.Wait(); err != nil {
		return wire.Blob{}, err
	}
	return blob, nil
}

// WriteStriped stores all that r yields.
func WriteStriped(ctx context.Context, store Store, owner wire.Owner, striping wire.Striping, r io.Reader) (wire.Blob, error) {
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(inFlight)
	blob := wire.Blob{Striping: striping}
	for more := true; more; {
		data, err := readChunk(ctx, r, blob.Size == 0)
		if err != nil {
			// A put that failed has cancelled ctx, and is the better explanation.
			if putErr := puts.Wait(); putErr != nil {
				err = putErr
			}
			return wire.Blob{}, err
		}
		more = len(data) == wire.ChunkSize
		if len(data) > 0 {
			owner, hash := striping.Of(owner, len(blob.Chunks)), wire.Hash(sha256.Sum256(data))
			blob.Size += int64(len(data))
			blob.Chunks = append(blob.Chunks, hash)
			puts.Go(func() error { return store.PutChunk(ctx, owner, hash, data) })
		}
	}
	if err := puts.Wait(); err != nil {
		return wire.Blob{}, err
	}
	return blob, nil
}

// readChunk reads until a chunk is full or r ends. Most blobs are short, so the first chunk starts small.
// Unlike [io.ReadFull], it tells the end of r from an [io.ErrUnexpectedEOF] that r itself reports.
func readChunk(ctx context.Context, r io.Reader, first bool) ([]byte, error) {
	size := wire.ChunkSize
	if first {
		size = 64 << 10
	}
	data := make([]byte, 0, size)
	for len(data) < wire.ChunkSize {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(data) == cap(data) {
			data = append(make([]byte, 0, wire.ChunkSize), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

func checkLength(blob wire.Blob) error {
	inline := len(blob.Chunks) == 0 && blob.Size == int64(len(blob.Inline))
	chunked := len(blob.Inline) == 0 && blob.Size > 0 && int64(len(blob.Chunks)) == (blob.Size-1)/wire.ChunkSize+1
	if !inline && !chunked {
		return wire.Errorf(wire.Invalid, "a blob of %d bytes cannot consist of %d chunks and %d inline bytes",
			blob.Size, len(blob.Chunks), len(blob.Inline))
	}
	return nil
}

// Save stores a message. A short one stays inline and costs no chunk.
func Save[T any](ctx context.Context, store Store, owner wire.Owner, message T) (wire.Blob, error) {
	data := wire.Marshal(message)
	if len(data) <= maxInline {
		return wire.Blob{Size: int64(len(data)), Inline: data}, nil
	}
	return WriteBytes(ctx, store, owner, data)
}

// Load is the inverse of [Save].
func Load[T any](ctx context.Context, store Store, owner wire.Owner, blob wire.Blob) (T, error) {
	var data bytes.Buffer
	if err := Copy(ctx, store, owner, blob, &data); err != nil {
		var none T
		return none, err
	}
	return wire.Unmarshal[T](data.Bytes())
}
