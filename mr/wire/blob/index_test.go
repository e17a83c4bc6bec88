package blob_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

func TestUnpackGivesEachFileItsOwnBytes(t *testing.T) {
	var store memoryStore
	long := strings.Repeat("l", wire.ChunkSize)
	data, err := blob.Write(t.Context(), &store, owner, strings.NewReader("abc"+long+"z"))
	if err != nil {
		t.Fatal(err)
	}
	pack := wire.Pack{Data: data, Files: []wire.PackedFile{{Name: "a", Size: 3}, {Name: "empty"}, {Name: "long", Size: wire.ChunkSize}, {Name: "z", Size: 1}}}
	var got []string
	visit := func(f wire.PackedFile, content io.Reader) error {
		start, err := io.ReadAll(io.LimitReader(content, 4))
		got = append(got, f.Name+"="+string(start))
		return err
	}
	if err := blob.Unpack(t.Context(), &store, owner, pack, visit); err != nil || !slices.Equal(got, []string{"a=abc", "empty=", "long=llll", "z=z"}) {
		t.Errorf("got %q, error %v", got, err)
	}
	store.chunks.Delete(data.Chunks[1])
	if err := blob.Unpack(t.Context(), &store, owner, pack, visit); !wire.HasCode(err, wire.NotFound) {
		t.Errorf("a pack that lacks a chunk gave %v", err)
	}
}

func TestIndexThatIsUnsafeOrUnknownIsRefused(t *testing.T) {
	var store memoryStore
	load := func(version int, f wire.PackedFile) error {
		index := blob.Index{Version: version, Packs: []wire.Pack{{Data: wire.Blob{Size: 1, Inline: []byte("x")}, Files: []wire.PackedFile{f}}}}
		saved, err := blob.Write(t.Context(), &store, blob.DatasetOwner(1), bytes.NewReader(wire.Marshal(index)))
		if err == nil {
			_, err = blob.LoadIndex(t.Context(), &store, wire.Dataset{Name: "d", ID: 1, Contents: wire.Contents{Index: saved}})
		}
		return err
	}
	if err := load(1, wire.PackedFile{Name: "dir/..file", Size: 1}); err != nil {
		t.Error(err)
	}
	if err := load(9, wire.PackedFile{Name: "a", Size: 1}); err == nil || !strings.Contains(err.Error(), "format 9") {
		t.Errorf("an unknown format gave %v", err)
	}
	for _, bad := range []wire.PackedFile{
		{Name: "../a", Size: 1}, {Name: "/a", Size: 1}, {Name: "a/../../b", Size: 1}, {Name: ".", Size: 1}, {Name: "a/", Size: 1}, {Size: 1},
		{Name: "a"}, {Name: "a", Size: 2}, {Name: "a", Size: -1},
	} {
		if err := load(1, bad); !wire.HasCode(err, wire.Invalid) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}
