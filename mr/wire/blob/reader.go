package blob

import (
	"context"
	"io"

	"mrnode/mr/wire"
)

// Copy writes a blob's bytes to w.
func Copy(ctx context.Context, store Store, owner wire.Owner, blob wire.Blob, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := (&section{newReader(ctx, store, owner, blob), blob.Size}).WriteTo(w)
	return err
}

// Unpack calls visit with each file of a pack and its checked bytes, of which it may read as many as it likes.
func Unpack(ctx context.Context, store Store, owner wire.Owner, pack wire.Pack, visit func(wire.PackedFile, io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	data := newReader(ctx, store, owner, pack.Data)
	for _, f := range pack.Files {
		content := &section{data, f.Size}
		if err := visit(f, content); err != nil {
			return err
		}
		if _, err := content.WriteTo(io.Discard); err != nil {
			return err
		}
	}
	return nil
}

// reader goes through a blob, and fetches ahead for as long as its context lasts.
type reader struct {
	blob  wire.Blob
	get   func(chunk int) ([]byte, error)
	next  int            // the first chunk that has not been taken from ahead
	ahead []chan fetched // from that one on
	fetched
}

// fetched is what is unread of a chunk, or why there is no more.
type fetched struct {
	data []byte
	err  error
}

func newReader(ctx context.Context, store Store, owner wire.Owner, blob wire.Blob) *reader {
	return &reader{blob: blob, fetched: fetched{blob.Inline, checkLength(blob)}, get: func(i int) ([]byte, error) {
		data, err := store.GetChunk(ctx, blob.Of(owner, i), blob.Chunks[i])
		if want := min(wire.ChunkSize, blob.Size-int64(i)*wire.ChunkSize); err == nil && int64(len(data)) != want {
			err = wire.Errorf(wire.Invalid, "chunk %s has %d bytes where its blob needs %d", blob.Chunks[i], len(data), want)
		}
		return data, err
	}}
}

// take gives the next bytes, at least one and at most limit.
func (r *reader) take(limit int64) ([]byte, error) {
	if len(r.data) == 0 && r.err == nil {
		r.fetched = r.nextChunk()
	}
	if r.err != nil {
		return nil, r.err
	}
	data := r.data[:min(limit, int64(len(r.data)))]
	r.data = r.data[len(data):]
	return data, nil
}

func (r *reader) nextChunk() fetched {
	for i := r.next + len(r.ahead); i < min(r.next+inFlight, len(r.blob.Chunks)); i++ {
		done := make(chan fetched, 1)
		r.ahead = append(r.ahead, done)
		go func() {
			data, err := r.get(i)
			done <- fetched{data, err}
		}()
	}
	if len(r.ahead) == 0 {
		return fetched{err: io.ErrUnexpectedEOF}
	}
	first := r.ahead[0]
	r.next, r.ahead = r.next+1, r.ahead[1:]
	return <-first
}

// section is the next bytes of a reader.
type section struct {
	from *reader
	left int64
}

func (s *section) Read(p []byte) (int, error) {
	if s.left == 0 {
		return 0, io.EOF
	}
	data, err := s.from.take(min(s.left, int64(len(p))))
	s.left -= int64(len(data))
	return copy(p, data), err
}

// WriteTo spares [io.Copy] a buffer.
func (s *section) WriteTo(w io.Writer) (written int64, err error) {
	for s.left > 0 {
		data, err := s.from.take(s.left)
		if err != nil {
			return written, err
		}
		s.left -= int64(len(data))
		n, err := w.Write(data)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, s.from.err
}
