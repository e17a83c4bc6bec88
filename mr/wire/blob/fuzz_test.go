package blob

import (
	"fmt"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func FuzzChunkName(f *testing.F) {
	f.Add("7-1-0-" + strings.Repeat("ab", len(wire.Hash{})) + "-99")
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseName(text)
		if err != nil {
			return
		}
		again, err := parseName(fmt.Sprintf(nameFormat, n.owner.Job, n.owner.Purpose, n.owner.Stripe, n.hash[:], n.sum))
		if err != nil || again != n {
			t.Errorf("%q is %+v, and then %+v, %v", text, n, again, err)
		}
	})
}

func FuzzPack(f *testing.F) {
	f.Add(wire.Marshal(wire.Pack{Data: wire.Blob{Size: 3, Inline: []byte("abc")}, Files: []wire.PackedFile{{Name: "a", Size: 1}, {Name: "b", Size: 2}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		pack, err := wire.Unmarshal[wire.Pack](data)
		if err != nil || CheckPack(pack) != nil {
			return
		}
		var total int64
		for _, file := range pack.Files {
			total += file.Size
		}
		if total != pack.Data.Size || total > int64(len(pack.Data.Inline))+int64(len(pack.Data.Chunks))*wire.ChunkSize {
			t.Errorf("%+v passed", pack)
		}
	})
}
