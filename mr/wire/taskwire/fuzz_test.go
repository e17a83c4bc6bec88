package taskwire

import (
	"bytes"
	"errors"
	"testing"
)

// A task can write anything into the memory that it shares with its node.
func FuzzUnpack(f *testing.F) {
	shared := &Shared{make([]byte, sharedSize)}
	var batch Batch
	shared.Pack(&batch, 3, []byte("block"))
	shared.Pack(&batch, 4, nil)
	f.Add(bytes.Clone(shared.slab(0)[:batch.Size]), 0, batch.Size)
	f.Fuzz(func(t *testing.T, data []byte, slab, size int) {
		clear(shared.slab(0))
		copy(shared.slab(0), data)
		taken := 0
		err := new(Unpacker).Unpack(shared, Batch{slab, size}, func(_ int, block []byte) error {
			taken += fragmentHeader + len(block)
			return nil
		})
		if err != nil && !errors.Is(err, ErrBadBatch) || taken > max(size, 0) {
			t.Errorf("a batch of %d bytes gave %d, and %v", size, taken, err)
		}
	})
}

func FuzzSheaf(f *testing.F) {
	f.Add(AppendToSheaf(AppendToSheaf(nil, []byte("one")), []byte("two")))
	f.Fuzz(func(t *testing.T, sheaf []byte) {
		for block := range Unbind(sheaf) {
			if !bytes.Contains(sheaf, block) {
				t.Errorf("%x is not within %x", block, sheaf)
			}
		}
	})
}
