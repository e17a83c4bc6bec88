package shuffle

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/store"
)

// The header is given its checksum here, or no change to it would get past that.
func FuzzReply(f *testing.F) {
	block := bytes.Repeat([]byte("block"), 20)
	listed := wire.Marshal(header{Blocks: []store.Block{{Size: uint32(len(block)), Sum: xxh3.Hash(block)}}})
	packed := s2.Encode(nil, block)
	f.Add(listed, append([]byte{blockFollows}, block...))
	f.Add(listed, append(binary.BigEndian.AppendUint32([]byte{blockPacked}, uint32(len(packed))), packed...))
	f.Add(listed, []byte{blockLost})
	f.Add(wire.Marshal(header{Missing: true}), []byte{})
	f.Fuzz(func(t *testing.T, head, rest []byte) {
		prefix := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(len(head))), want{}.sum(head))
		r := &reply{
			body: io.NopCloser(bytes.NewReader(slices.Concat(prefix, head, rest))), buf: new([]byte), unpacked: new([]byte),
			watchdog: time.NewTimer(time.Hour), limit: time.Hour, received: new(atomic.Int64),
		}
		r.ctx, r.cancel = context.WithCancelCause(t.Context())
		defer r.close()
		blocks, err := r.header(want{})
		if err != nil {
			return
		}
		kept := 0
		err = r.blocks(blocks, func(b store.Block, data []byte) error {
			if kept++; len(data) != int(b.Size) || xxh3.Hash(data) != b.Sum {
				t.Errorf("%x was kept as %+v", data, b)
			}
			return nil
		})
		if (err == nil) != (kept == len(blocks)) {
			t.Errorf("%d of %d blocks were kept, with the error %v", kept, len(blocks), err)
		}
	})
}
