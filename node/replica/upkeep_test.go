package replica

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/testkit"
	"mrnode/store"
)

func (c *cluster) without(gone ...wire.NodeID) []wire.NodeID {
	return slices.DeleteFunc(slices.Clone(c.ids), func(id wire.NodeID) bool { return slices.Contains(gone, id) })
}

func (c *cluster) awaitHomesOnly(chunk store.Chunk) {
	c.t.Helper()
	homes := slices.Sorted(slices.Values(c.layout.homes(chunk)))
	testkit.Eventually(c.t, "copies at home and nowhere else", func() bool { return slices.Equal(c.holders(chunk), homes) })
}

// sync has a node offer all its chunks, and waits until it is done.
func (n *node) sync(t *testing.T) {
	t.Helper()
	layout := testkit.Must(n.currentLayout(t.Context()))
	n.mu.Lock()
	layout.excused, _ = n.awayWithin(repairGrace)
	n.mu.Unlock()
	_, _ = n.spread(t.Context(), layout, testkit.Must(n.config.Store.Chunks())) // callers look at who holds what
}

// files gives when each file and directory under the node's chunks was last changed.
func (n *node) files() map[string]time.Time {
	found := map[string]time.Time{}
	_ = filepath.WalkDir(filepath.Join(n.dir, "chunks"), func(path string, entry fs.DirEntry, _ error) error {
		found[path] = testkit.Must(entry.Info()).ModTime()
		return nil
	})
	return found
}

func (n *node) path(c store.Chunk) string {
	return testkit.Must(filepath.Glob(filepath.Join(n.dir, "chunks/*/*"+c.Hash.String())))[0]
}

func (n *node) damage(t *testing.T, c store.Chunk) {
	t.Helper()
	content := testkit.Must(os.ReadFile(n.path(c)))
	content[0] ^= 1
	if err := os.WriteFile(n.path(c), content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestPutFailsRatherThanMakeTooFewCopies(t *testing.T) {
	for _, size := range []int{2, 3} {
		t.Run("", func(t *testing.T) {
			c := newCluster(t, size, 40*time.Millisecond)
			chunk, data := sample(wire.ForOutput, 0)
			c.nodes["n1"].state.Store(broken)
			err := c.nodes["n0"].PutChunk(t.Context(), chunk.Owner, chunk.Hash, data)
			if !wire.HasCode(err, wire.Unavailable) || !strings.Contains(err.Error(), "node box-n1") {
				t.Errorf("a put that a keeper failed ended with %v", err)
			}
		})
	}
}

func TestPutGoesOnOnceTheLeaderGivesAKeeperUp(t *testing.T) {
	c := newCluster(t, 3, time.Hour)
	chunk, data := sample(wire.ForOutput, 0)
	c.nodes["n1"].state.Store(frozen)
	done := make(chan error, 1)
	go func() { done <- c.nodes["n0"].PutChunk(t.Context(), chunk.Owner, chunk.Hash, data) }()
	testkit.Eventually(t, "two copies", func() bool { return len(c.holders(chunk)) == 2 })
	if len(done) > 0 {
		t.Fatal("the put settled for two copies of three")
	}
	c.announce(Layout{Voters: c.ids, Keepers: c.without("n1")})
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestPutHoldsOutWhileANewLeaderFindsTheNodes(t *testing.T) {
	c := newCluster(t, 3, time.Hour)
	chunk, data := sample(wire.ForOutput, 0)
	c.announce(Layout{Voters: c.ids, Roster: c.ids, Keepers: c.ids[:1]})
	copies := make(chan int, 1)
	go func() {
		if err := c.nodes["n0"].PutChunk(t.Context(), chunk.Owner, chunk.Hash, data); err != nil {
			t.Error(err)
		}
		copies <- len(c.holders(chunk))
	}()
	testkit.Eventually(t, "the first copy", func() bool { return len(c.holders(chunk)) == 1 })
	if _, quota, _ := c.nodes["n0"].quota(); quota != 3 {
		t.Errorf("the quota is %d", quota)
	}
	c.announce(Layout{Voters: c.ids, Roster: c.ids, Keepers: c.ids})
	if n := <-copies; n != 3 {
		t.Errorf("the put returned with %d copies", n)
	}
}

func TestStripesShareTheirNodes(t *testing.T) {
	c := newCluster(t, 5, time.Hour)
	data := make([]byte, 3*wire.ChunkSize+1)
	for i := range 4 {
		data[i*wire.ChunkSize] = byte(i)
	}
	owner := wire.Owner{Job: 1, Purpose: wire.ForOutput}
	stored := testkit.Must(blob.WriteStriped(t.Context(), blob.Remote(c.client, "n0"), owner, wire.Striping{First: 7 << 32, Run: 2}, bytes.NewReader(data)))
	for i, hash := range stored.Chunks {
		owner.Stripe = 7<<32 + uint64(i/2)
		want := slices.Sorted(slices.Values(owner.Rank(c.ids)[:3]))
		if got := c.holders(store.Chunk{Owner: owner, Hash: hash}); !slices.Equal(got, want) {
			t.Errorf("chunk %d is on %v, want %v", i, got, want)
		}
	}
}

func TestNodeThatIsAwayIsNotReplacedAtOnceUnlessItDrains(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	chunk, data := sample(wire.ForOutput, 0)
	c.put("n0", chunk, data)
	homes, before := c.layout.homes(chunk), c.holders(chunk)
	leaving := c.nodes[homes[0]]
	c.announce(Layout{Voters: c.ids[:3], Roster: c.ids, Keepers: c.without(homes[0]), Others: homes[:1]})
	for _, id := range homes {
		c.nodes[id].sync(t)
	}
	if got := c.holders(chunk); !slices.Equal(got, before) || leaving.Settled() == c.layout.Version {
		t.Fatalf("within the grace the chunk went from %v to %v, or its node settled", before, got)
	}

	draining := c.layout
	draining.Draining = true
	leaving.SetLayout(draining)
	c.settle(homes[0])
	for _, n := range c.nodes {
		n.sync(t) // the heir must not take its copy for surplus
	}
	if got := c.holders(chunk); !slices.Equal(got, c.ids) {
		t.Errorf("after the drain it is on %v", got)
	}
}

func TestLostNodeIsReplacedAfterTheGraceAndTrimmedOnItsReturn(t *testing.T) {
	c := newCluster(t, 4, 15*time.Millisecond)
	chunk, data := sample(wire.ForOutput, 0)
	c.put("n0", chunk, data)
	c.awaitHomesOnly(chunk)
	lost := c.layout.homes(chunk)[0]
	c.nodes[lost].state.Store(broken)
	c.announce(Layout{Voters: c.ids[:3], Roster: c.ids, Keepers: c.without(lost)})
	testkit.Eventually(t, "a new copy", func() bool { return c.atHome(chunk) })

	c.nodes[lost].state.Store(healthy)
	c.announce(Layout{Voters: c.ids[:3], Roster: c.ids, Keepers: c.ids})
	c.awaitHomesOnly(chunk)
}

func TestSurplusStaysUntilEveryHomeConfirmsAGoodCopy(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	chunk, data := sample(wire.ForOutput, 0)
	c.put("n0", chunk, data)
	homes := c.layout.homes(chunk)
	home, extra := c.nodes[homes[0]], c.nodes[c.without(homes...)[0]]
	if err := extra.config.Store.PutChunk(chunk, data); err != nil {
		t.Fatal(err)
	}
	kept := func(when string) {
		t.Helper()
		if extra.sync(t); !extra.config.Store.HasChunk(chunk) {
			t.Fatalf("the copy was dropped while a home %s", when)
		}
	}
	home.state.Store(broken)
	kept("did not answer")
	home.state.Store(healthy)
	ahead := c.layout
	ahead.Version++
	home.SetLayout(ahead)
	kept("had another layout")
	home.SetLayout(c.layout)

	home.damage(t, chunk)
	extra.sync(t)
	if got := c.holders(chunk); !slices.Equal(got, slices.Sorted(slices.Values(homes))) {
		t.Errorf("good copies are on %v, want %v", got, homes)
	}
}

func TestDamageFoundByAPeersReadIsRepaired(t *testing.T) {
	c := newCluster(t, 3, 30*time.Millisecond)
	chunk, data := sample(wire.ForOutput, 0)
	for _, n := range c.nodes { // past the service, which would go on to offer it
		if err := n.config.Store.PutChunk(chunk, data); err != nil {
			t.Fatal(err)
		}
	}
	c.nodes["n1"].damage(t, chunk)
	if got, err := peerChunks.On(c.client, "n1").GetChunk(t.Context(), chunk.Owner, chunk.Hash); err == nil {
		t.Fatalf("a damaged chunk was served as %q", got)
	}
	c.awaitHomesOnly(chunk)
}

func TestScrubWritesOnlyToRepair(t *testing.T) {
	c := newCluster(t, 3, 30*time.Millisecond)
	rotten, data := sample(wire.ForOutput, 0)
	vanished, other := sample(wire.ForOutput, 1)
	c.put("n0", rotten, data)
	c.put("n0", vanished, other)
	n := c.nodes["n0"]
	before := n.files()
	n.scrub()
	n.sync(t)
	if after := n.files(); !maps.Equal(before, after) {
		t.Errorf("a scrub of good chunks changed %v to %v", before, after)
	}

	n.damage(t, rotten)
	if err := os.Remove(c.nodes["n1"].path(vanished)); err != nil {
		t.Fatal(err)
	}
	n.scrub()
	testkit.Eventually(t, "a good copy, with nobody reading it", func() bool {
		paths, _ := filepath.Glob(filepath.Join(n.dir, "chunks/*/*"+rotten.Hash.String()))
		content, _ := os.ReadFile(strings.Join(paths, ""))
		return bytes.HasPrefix(content, data)
	})
	c.awaitHomesOnly(vanished)
}

func TestFetchedChunkDoesNotStayOnItsReader(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	chunk, data := sample(wire.ForInput, 0)
	c.put("n0", chunk, data)
	homes := c.layout.homes(chunk)
	reader := c.nodes[c.without(homes...)[0]]
	if got, fetched := reader.read(t, chunk); !bytes.HasPrefix(got, data) || !fetched || len(reader.files()) != 1 {
		t.Errorf("read %q, fetched: %v, and kept %v", got, fetched, reader.files())
	}
	if _, fetched := c.nodes[homes[0]].read(t, chunk); fetched {
		t.Error("a home fetched its own chunk")
	}
}

func TestProgramsAreReusedWithoutBeingSent(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	chunk, data := sample(wire.ForControl, 0)
	user := blob.Remote(c.client, "n3")
	reuse := func(job wire.JobID) error {
		chunk.Owner.Job = job
		return user.ReuseChunk(t.Context(), chunk.Owner, chunk.Hash)
	}
	if err := reuse(1); !wire.HasCode(err, wire.NotFound) {
		t.Fatalf("reusing a chunk that nobody has gave %v", err)
	}
	c.put("n0", chunk, data)
	for job := wire.JobID(2); job <= 3; job++ { // from a working job, and then from one that has ended
		testkit.Eventually(t, "every voter's copy", func() bool { return c.atHome(chunk) })
		for _, n := range c.nodes {
			if job == 3 && n.config.Store.Sweep(wire.Retention{Next: job}) != nil {
				t.Fatal("the sweep failed")
			}
		}
		if err := reuse(job); err != nil {
			t.Fatal(err)
		}
		if got := testkit.Must(user.GetChunk(t.Context(), chunk.Owner, chunk.Hash)); !bytes.Equal(got, data) {
			t.Errorf("job %d got %q", job, got)
		}
	}
	if n := c.nodes["n1"].puts.Load(); n != 1 {
		t.Errorf("the chunk was sent %d times", n)
	}
}
