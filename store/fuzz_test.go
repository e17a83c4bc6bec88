package store

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
)

func FuzzIndex(f *testing.F) {
	f.Add(wire.Marshal(index{Serial: 1, Blocks: []Block{newBlock(0, 0, []byte("block"))}, Offsets: []uint32{0}, Values: []location{{Key: 1}}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		ix, err := decodeIndex(binary.BigEndian.AppendUint64(bytes.Clone(body), xxh3.Hash(body)))
		if err != nil {
			return
		}
		stored := ix.encode()
		if again, err := decodeIndex(stored); err != nil || !bytes.Equal(again.encode(), stored) {
			t.Errorf("%+v came back as %+v, %v", ix, again, err)
		}
		stored[len(body)%len(stored)] ^= 1
		if _, err := decodeIndex(stored); err == nil {
			t.Error("a flipped bit passed")
		}
	})
}

func FuzzChunkFile(f *testing.F) {
	const content = "the chunk"
	sum := xxh3.New()
	_, _ = sum.WriteString(content)
	whole := append([]byte(content), trailer(sum, wire.Hash{}, uint32(len(content)), chunkVersion)...)
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	path := filepath.Join(f.TempDir(), "chunk")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		file := testkit.Must(os.Open(path))
		defer file.Close()
		if err := checkChunk(file, Chunk{}, nil); (err == nil) != bytes.Equal(data, whole) {
			t.Errorf("%x gives %v", data, err)
		}
	})
}

// A bundle is opened only after its checksum, so what varies is the blocks that go into it.
func FuzzBundle(f *testing.F) {
	f.Add([]byte("\x01a\n\x01bc\n\x00d\n\xffe"))
	f.Fuzz(func(t *testing.T, data []byte) {
		want, got := map[int]string{}, map[int]string{}
		bundler := Bundler{Emit: func(b Block, data []byte) error {
			for partition := int(b.Partition); partition <= int(b.Last); partition++ {
				block, found := data, true
				if b.Bundled() {
					block, found = b.Open(data).Find(partition)
				}
				if found {
					got[partition] += string(block)
				}
			}
			return nil
		}}
		partition := 0
		for block := range bytes.Lines(data) {
			partition += int(block[0])
			want[partition] += string(block)
			_ = bundler.Add(partition, block) // Emit does not fail
		}
		_ = bundler.Flush()
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
