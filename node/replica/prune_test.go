package replica

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/testkit"
	"mrnode/store"
)

func TestADatasetKeepsOnlyWhatItsIndexNames(t *testing.T) {
	c := newCluster(t, 3, time.Hour)
	n := c.nodes["n0"]
	pack := func(text string) []wire.Pack {
		data := testkit.Must(blob.Write(t.Context(), n, blob.DatasetOwner(1), bytes.NewReader([]byte(text))))
		return []wire.Pack{{Data: data, Files: []wire.PackedFile{{Name: text, Size: data.Size}}}}
	}
	contents := testkit.Must(blob.SaveIndex(t.Context(), n, 1, blob.Index{Packs: pack("part"), Extras: pack("extra")}))
	loser, data := sample(wire.ForOutput, 7)
	uncollected := store.Chunk{Owner: blob.DatasetOwner(2), Hash: loser.Hash}
	c.put("n0", loser, data)
	c.put("n0", uncollected, data)
	prune := func(want int) {
		t.Helper()
		n.prune(testkit.Must(n.config.Store.Chunks()))
		if left := testkit.Must(n.config.Store.Chunks()); len(left) != want || slices.Contains(left, loser) != (want == 5) {
			t.Fatalf("%v are left, want %d", left, want)
		}
	}
	retention := wire.Retention{Next: 3, Working: []wire.JobID{1}, Datasets: []wire.JobID{1}, Uncollected: []wire.JobID{2}}
	c.announce(Layout{Voters: c.ids, Keepers: c.ids, Retention: retention})
	c.datasets.Store(&[]wire.Dataset{{ID: 1, Contents: contents}})
	prune(5) // its job is still at work

	retention.Working = nil
	c.announce(Layout{Voters: c.ids, Keepers: c.ids, Retention: retention})
	c.datasets.Store(nil)
	prune(5)
	c.datasets.Store(&[]wire.Dataset{{ID: 1, Contents: wire.Contents{Index: wire.Blob{Size: 1, Chunks: []wire.Hash{{1}}}}}})
	prune(5) // its index cannot be read
	c.datasets.Store(&[]wire.Dataset{{ID: 1, Contents: contents}})
	prune(4)
}

func TestASlowPutIsNotRepeatedByTheRepair(t *testing.T) {
	c := newCluster(t, 3, time.Hour)
	entry, slow := c.nodes["n0"], c.nodes["n1"]
	chunk, data := sample(wire.ForInput, 0)
	slow.state.Store(frozen)
	stored := make(chan error)
	go func() { stored <- entry.PutChunk(t.Context(), chunk.Owner, chunk.Hash, data) }()
	due := func() []store.Chunk {
		entry.mu.Lock()
		defer entry.mu.Unlock()
		return entry.takeArrivals()
	}
	testkit.Eventually(t, "the first copy's arrival", func() bool {
		entry.mu.Lock()
		defer entry.mu.Unlock()
		return len(entry.arrivals) > 0
	})
	if early := due(); len(early) > 0 {
		t.Errorf("%v would be offered while it is on its way", early)
	}
	slow.state.Store(healthy)
	if err := <-stored; err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the offer coming due", func() bool { return slices.Contains(due(), chunk) })
}
