package blob_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

type memoryStore struct {
	chunks  sync.Map
	refusal error
}

func (s *memoryStore) PutChunk(_ context.Context, _ wire.Owner, hash wire.Hash, data []byte) error {
	s.chunks.Store(hash, data)
	return s.refusal
}

func (s *memoryStore) GetChunk(_ context.Context, _ wire.Owner, hash wire.Hash) ([]byte, error) {
	if data, ok := s.chunks.Load(hash); ok {
		return data.([]byte), nil
	}
	return nil, wire.Errorf(wire.NotFound, "no such chunk")
}

var owner = wire.Owner{Job: 1}

func TestStreamsOfEveryLengthComeBack(t *testing.T) {
	all := make([]byte, 4*wire.ChunkSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	for _, size := range []int{0, 1, 64 << 10, wire.ChunkSize - 1, wire.ChunkSize, len(all)} {
		var store memoryStore
		var got bytes.Buffer
		stored, err := blob.Write(t.Context(), &store, owner, iotest.DataErrReader(bytes.NewReader(all[:size])))
		if err == nil {
			err = blob.Copy(t.Context(), &store, owner, stored, &got)
		}
		if err != nil || !bytes.Equal(got.Bytes(), all[:size]) {
			t.Errorf("%d bytes came back as %d, error %v", size, got.Len(), err)
		}
	}
}

func TestWriteReportsWhatStoppedIt(t *testing.T) {
	cut := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := blob.Write(t.Context(), new(memoryStore), owner, cut); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a stream cut short gave %v", err)
	}
	full := &memoryStore{refusal: errors.New("full")}
	long := io.LimitReader(rand.NewChaCha8([32]byte{}), 20*wire.ChunkSize)
	if _, err := blob.Write(t.Context(), full, owner, long); !errors.Is(err, full.refusal) {
		t.Errorf("a refused put gave %v", err)
	}
}

func TestCopyRefusesABlobThatDoesNotAddUp(t *testing.T) {
	var store memoryStore
	stored, err := blob.Write(t.Context(), &store, owner, strings.NewReader("four"))
	if err != nil {
		t.Fatal(err)
	}
	for _, bad := range []wire.Blob{
		{Size: 4},
		{Size: 5, Chunks: stored.Chunks},
		{Size: wire.ChunkSize + 4, Chunks: stored.Chunks},
		{Size: 4, Inline: []byte("fou")},
		{Size: 4, Chunks: []wire.Hash{{}}},
	} {
		if blob.Copy(t.Context(), &store, owner, bad, io.Discard) == nil {
			t.Errorf("%v was copied", bad)
		}
	}
}

func TestOnlyLongMessagesCostAChunk(t *testing.T) {
	for length, chunks := range map[int]int{30 << 10: 0, 40 << 10: 1} {
		var store memoryStore
		message := strings.Repeat("m", length)
		saved, err := blob.Save(t.Context(), &store, owner, message)
		if err != nil || len(saved.Chunks) != chunks {
			t.Fatalf("%d bytes took %d chunks, error %v", length, len(saved.Chunks), err)
		}
		if got, err := blob.Load[string](t.Context(), &store, owner, saved); err != nil || got != message {
			t.Errorf("%d bytes came back as %d, error %v", length, len(got), err)
		}
	}
}
