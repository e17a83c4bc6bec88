package replica

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/testkit"
	"mrnode/store"
)

// How a node treats requests.
const (
	healthy int32 = iota
	broken
	frozen
	garbling
)

type node struct {
	*Service
	dir        string
	server     *httptest.Server
	state      atomic.Int32
	gets, puts atomic.Int64
}

type cluster struct {
	t      *testing.T
	ids    []wire.NodeID
	nodes  map[wire.NodeID]*node
	client *rpc.Client
	layout Layout

	datasets atomic.Pointer[[]wire.Dataset] // what the log says; nil for no answer
}

func nameOf(id wire.NodeID) string { return "box-" + string(id) }

// newCluster starts nodes that are all keepers, and of which the first three vote.
func newCluster(t *testing.T, size int, patience time.Duration) *cluster {
	t.Parallel()
	c := &cluster{t: t, nodes: map[wire.NodeID]*node{}}
	c.client = rpc.NewClient(func(ctx context.Context, host string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", c.nodes[wire.NodeID(host)].server.Listener.Addr().String())
	})
	for i := range size {
		id, n := wire.NodeID(fmt.Sprint("n", i)), &node{dir: t.TempDir()}
		disk := testkit.Must(store.Open(n.dir, store.Options{Scratch: true, Linger: time.Hour}))
		n.Service = New(Config{Self: id, NameOf: nameOf, Store: disk, Peers: c.client, Patience: patience})
		mux := http.NewServeMux()
		n.Register(mux)
		rpc.Datasets.Handle(mux, func(context.Context, rpc.None) ([]wire.Dataset, error) {
			if datasets := c.datasets.Load(); datasets != nil {
				return *datasets, nil
			}
			return nil, wire.Errorf(wire.Unavailable, "no leader")
		})
		n.server = httptest.NewServer(n.meddle(mux))
		c.ids, c.nodes[id] = append(c.ids, id), n
	}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			n.Close()
		}
		for _, n := range c.nodes {
			n.server.Close()
			_ = n.config.Store.Close() // it has no map output
		}
	})
	c.announce(Layout{Voters: c.ids[:min(3, size)], Keepers: c.ids})
	c.settle(c.ids...)
	return c
}

func (n *node) meddle(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/replica/get") {
			n.gets.Add(1)
		}
		if strings.HasPrefix(r.URL.Path, "/replica/put") {
			n.puts.Add(1)
		}
		r.Body = io.NopCloser(bytes.NewReader(readAll(r.Body)))
		for n.state.Load() == frozen && r.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		switch {
		case n.state.Load() == broken || r.Context().Err() != nil:
			panic(http.ErrAbortHandler)
		case n.state.Load() == garbling:
			recorder := httptest.NewRecorder()
			next.ServeHTTP(recorder, r)
			_, _ = w.Write(bytes.ReplaceAll(recorder.Body.Bytes(), []byte("chunk"), []byte("chunK")))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func readAll(r io.Reader) []byte {
	data, _ := io.ReadAll(r) // a short body fails its hash
	return data
}

func (c *cluster) announce(layout Layout) {
	layout.Version = c.layout.Version + 1
	c.layout = layout
	for _, n := range c.nodes {
		n.SetLayout(layout)
	}
}

func (c *cluster) settle(ids ...wire.NodeID) {
	c.t.Helper()
	for _, id := range ids {
		testkit.Eventually(c.t, string(id)+" settling", func() bool { return c.nodes[id].Settled() == c.layout.Version })
	}
}

func sample(purpose wire.Purpose, number int) (store.Chunk, []byte) {
	data := fmt.Append(nil, "chunk ", number)
	return store.Chunk{Owner: wire.Owner{Job: 1, Purpose: purpose, Stripe: uint64(number)}, Hash: sha256.Sum256(data)}, data
}

func (c *cluster) put(via wire.NodeID, chunk store.Chunk, data []byte) {
	c.t.Helper()
	if err := c.nodes[via].PutChunk(c.t.Context(), chunk.Owner, chunk.Hash, data); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) holders(chunk store.Chunk) []wire.NodeID {
	return slices.DeleteFunc(slices.Clone(c.ids), func(id wire.NodeID) bool { return !c.nodes[id].config.Store.HasChunk(chunk) })
}

func (c *cluster) atHome(chunk store.Chunk) bool {
	holders := c.holders(chunk)
	return !slices.ContainsFunc(c.layout.homes(chunk), func(id wire.NodeID) bool { return !slices.Contains(holders, id) })
}

func (n *node) read(t *testing.T, c store.Chunk) (data []byte, fetched bool) {
	file, fetched, err := n.OpenChunk(t.Context(), c.Owner, c.Hash)
	if err != nil {
		t.Error(err)
		return nil, false
	}
	defer file.Close()
	return readAll(file), fetched
}

func TestChunksGoToThreeKeepersEvenly(t *testing.T) {
	c := newCluster(t, 5, time.Hour)
	load := map[wire.NodeID]int{}
	for i := range 50 {
		chunk, data := sample(wire.ForInput, i)
		c.put(c.ids[i%5], chunk, data)
		if len(c.holders(chunk)) != 3 || !c.atHome(chunk) {
			t.Fatalf("%v is on %v, want %v", chunk, c.holders(chunk), c.layout.homes(chunk))
		}
		for _, id := range c.holders(chunk) {
			load[id]++
		}
	}
	if len(load) != 5 || slices.Min(slices.Collect(maps.Values(load))) < 20 {
		t.Errorf("uneven: %v", load)
	}
}

func TestControlChunksNeedAMajorityAndNoMore(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	c.nodes["n2"].state.Store(frozen)
	chunk, data := sample(wire.ForControl, 0)
	c.put("n3", chunk, data)
	if got := c.holders(chunk); !slices.Equal(got, c.ids[:2]) {
		t.Fatalf("held by %v", got)
	}
	c.nodes["n2"].state.Store(healthy)
	testkit.Eventually(t, "the slow voter's copy", func() bool { return c.atHome(chunk) })

	c.nodes["n1"].state.Store(broken)
	c.nodes["n2"].state.Store(broken)
	err := c.nodes["n0"].PutChunk(t.Context(), chunk.Owner, chunk.Hash, data)
	if !wire.HasCode(err, wire.Unavailable) || !strings.Contains(err.Error(), "node box-n2") {
		t.Errorf("a put on one voter of three ended with %v", err)
	}
}

func TestPutPassesOverABadKeeperAndIsMadeGoodLater(t *testing.T) {
	for _, state := range []int32{broken, frozen} {
		t.Run(fmt.Sprint(state), func(t *testing.T) {
			c := newCluster(t, 4, 60*time.Millisecond)
			chunk, data := sample(wire.ForOutput, 0)
			homes := c.layout.homes(chunk)
			c.nodes[homes[0]].state.Store(state)
			c.put(homes[1], chunk, data)
			if got := c.holders(chunk); len(got) != 3 {
				t.Fatalf("held by %v", got)
			}
			c.nodes[homes[0]].state.Store(broken)
			testkit.Eventually(t, "noticing", func() bool { return c.nodes[homes[1]].Settled() == 0 })
			c.nodes[homes[0]].state.Store(healthy)
			c.awaitHomesOnly(chunk)
		})
	}
}

func TestGetFindsTheOnlyGoodCopy(t *testing.T) {
	c := newCluster(t, 5, 50*time.Millisecond)
	chunk, data := sample(wire.ForInput, 0)
	order := c.layout.searchOrder(chunk)
	for _, id := range order[:4] {
		if err := c.nodes[id].config.Store.PutChunk(chunk, data); err != nil {
			t.Fatal(err)
		}
	}
	c.nodes[order[0]].state.Store(frozen)
	c.nodes[order[1]].state.Store(garbling)
	rotten := c.nodes[order[2]]
	if err := os.Truncate(testkit.Must(filepath.Glob(filepath.Join(rotten.dir, "chunks/*/*")))[0], 20); err != nil {
		t.Fatal(err)
	}
	if got, fetched := rotten.read(t, chunk); !bytes.HasPrefix(got, data) || !fetched {
		t.Errorf("opened %q, fetched: %v", got, fetched)
	}
	if got := testkit.Must(c.nodes[order[4]].GetChunk(t.Context(), chunk.Owner, chunk.Hash)); !bytes.Equal(got, data) {
		t.Errorf("got %q", got)
	}
}

func TestConcurrentOpensShareOneFetch(t *testing.T) {
	c := newCluster(t, 2, time.Hour)
	chunk, data := sample(wire.ForInput, 0)
	holder := c.nodes["n0"]
	if err := holder.config.Store.PutChunk(chunk, data); err != nil {
		t.Fatal(err)
	}
	var opens sync.WaitGroup
	for range 8 {
		opens.Go(func() { c.nodes["n1"].read(t, chunk) })
	}
	opens.Wait()
	if n := holder.gets.Load(); n != 1 {
		t.Errorf("%d fetches", n)
	}
	if _, err := holder.GetChunk(t.Context(), chunk.Owner, wire.Hash{}); !wire.HasCode(err, wire.NotFound) {
		t.Errorf("a chunk that nobody has gave %v", err)
	}
}

func TestDrainingNodesHandOverWhatIsStillNeeded(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	old, heirs := c.ids[:1], c.ids[1:]
	c.announce(Layout{Voters: old, Keepers: old, Others: heirs})
	c.settle(c.ids...)
	var needed []store.Chunk
	for i := range offerSize + 5 {
		chunk, data := sample(wire.ForOutput, i)
		c.put("n0", chunk, data)
		needed = append(needed, chunk)
	}
	spent, data := sample(wire.ForInput, 0)
	c.put("n0", spent, data)

	retention := wire.Retention{Next: 2, Uncollected: []wire.JobID{1}}
	c.announce(Layout{Voters: heirs, Keepers: heirs, Others: old, Retention: retention})
	c.settle(c.ids...)
	for _, chunk := range needed {
		if !c.atHome(chunk) {
			t.Fatalf("settled with %v on %v", chunk, c.holders(chunk))
		}
	}
	if got := c.holders(spent); !slices.Equal(got, old) {
		t.Errorf("a chunk that is not needed is on %v", got)
	}

	c.nodes["n1"].state.Store(broken)
	retention.Next++
	c.announce(Layout{Voters: heirs, Keepers: heirs, Others: old, Retention: retention})
	if c.nodes["n0"].Settled() != c.layout.Version {
		t.Error("a change of retention alone unsettled the node")
	}
}

func TestLoneNodeNeedsALayoutButNoNetwork(t *testing.T) {
	s := New(Config{Self: "n", Store: testkit.Must(store.Open(t.TempDir(), store.Options{})), Patience: time.Millisecond})
	defer s.Close()
	chunk, data := sample(wire.ForControl, 0)
	if err := s.PutChunk(t.Context(), chunk.Owner, chunk.Hash, data); !wire.HasCode(err, wire.Unavailable) {
		t.Fatalf("a put before any layout ended with %v", err)
	}
	s.SetLayout(Layout{Version: 1, Voters: []wire.NodeID{"n"}, Keepers: []wire.NodeID{"n"}})
	if err := s.PutChunk(t.Context(), chunk.Owner, chunk.Hash, data); err != nil {
		t.Fatal(err)
	}
	if got := testkit.Must(s.GetChunk(t.Context(), chunk.Owner, chunk.Hash)); !bytes.Equal(got, data) {
		t.Errorf("got %q", got)
	}
}

func TestUsersReachChunksThroughAnyNode(t *testing.T) {
	c := newCluster(t, 4, time.Hour)
	owner := wire.Owner{Job: 1, Purpose: wire.ForInput}
	data := bytes.Repeat([]byte("words "), wire.ChunkSize/5)
	stored := testkit.Must(blob.Write(t.Context(), blob.Remote(c.client, "n0"), owner, bytes.NewReader(data)))
	for _, id := range c.ids {
		var got bytes.Buffer
		if err := blob.Copy(t.Context(), blob.Remote(c.client, string(id)), owner, stored, &got); err != nil || !bytes.Equal(got.Bytes(), data) {
			t.Errorf("through %s: %d bytes, error %v", id, got.Len(), err)
		}
	}
	forged := store.Chunk{Owner: wire.Owner{Job: 1, Purpose: wire.ForControl}, Hash: wire.Hash{1}}
	if err := blob.Remote(c.client, "n0").PutChunk(t.Context(), forged.Owner, forged.Hash, []byte("x")); err == nil || len(c.holders(forged)) > 0 {
		t.Errorf("a program under the wrong hash ended with %v", err)
	}
}
