package shuffle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/testkit"
	"mrnode/node/pace"
	"mrnode/store"
)

const (
	testJob    = wire.JobID(1)
	partitions = 4
)

// cluster is real services over real stores and sockets, with the maps that they have run.
type cluster struct {
	t        testing.TB
	patience time.Duration
	cap      *pace.Cap // of the nodes that are added next
	nodes    sync.Map  // by ID
	sources  []wire.MapSource
	blocks   [][partitions][][]byte // by map
}

type node struct {
	*Service
	id       wire.NodeID
	dir      string
	server   *httptest.Server
	requests atomic.Int64
	meddler  atomic.Pointer[meddler]

	failuresMu sync.Mutex
	failures   []wire.FetchFailure
}

// meddler stands between a node and its peers. It is given each whole reply, and sends what it likes.
type meddler func(w http.ResponseWriter, r *http.Request, reply []byte)

func newCluster(t testing.TB) *cluster { return &cluster{t: t, patience: 200 * time.Millisecond} }

func (c *cluster) add(id wire.NodeID, memory int64) *node { return c.addWithFloor(id, memory, 0) }

func (c *cluster) addWithFloor(id wire.NodeID, memory, floor int64) *node {
	n := &node{id: id, dir: c.t.TempDir()}
	disk := testkit.Must(store.Open(n.dir, store.Options{Scratch: true, Floor: floor}))
	limit := c.cap
	peers := rpc.NewClient(func(ctx context.Context, host string) (net.Conn, error) {
		peer, _ := c.nodes.Load(wire.NodeID(host))
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", peer.(*node).server.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		return limit.Conn(conn), nil
	})
	n.Service = New(Config{Self: id, Store: disk, Peers: peers, Cap: limit, Memory: memory, Patience: c.patience, Failed: func(f wire.FetchFailure) {
		n.failuresMu.Lock()
		defer n.failuresMu.Unlock()
		n.failures = append(n.failures, f)
	}})
	mux := http.NewServeMux()
	n.Register(mux)
	n.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.requests.Add(1)
		if meddle := n.meddler.Load(); meddle != nil {
			recorder := httptest.NewRecorder()
			mux.ServeHTTP(recorder, r)
			(*meddle)(w, r, recorder.Body.Bytes())
			return
		}
		mux.ServeHTTP(w, r)
	}))
	c.nodes.Store(id, n)
	c.t.Cleanup(func() {
		n.Close()
		peers.Close()
		n.server.CloseClientConnections()
		n.server.Close()
		if err := disk.Close(); err != nil {
			c.t.Error(err)
		}
	})
	return n
}

func (n *node) meddle(m meddler) { n.meddler.Store(&m) }

func stall(w http.ResponseWriter, r *http.Request, reply []byte) {
	_, _ = w.Write(reply[:20])
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

// runMap stores a new map on its holders. Its last partition is empty, and the others have blocks of those sizes.
func (c *cluster) runMap(sizes []int, holders ...*node) {
	index := len(c.sources)
	random := rand.NewChaCha8([32]byte{byte(index), byte(index >> 8)})
	var blocks [partitions][][]byte
	for p := range partitions - 1 {
		for _, size := range sizes {
			block := make([]byte, size)
			_, _ = random.Read(block)
			blocks[p] = append(blocks[p], block)
		}
	}
	source := wire.MapSource{Output: wire.MapOutput{Job: testJob, Map: index}}
	for _, holder := range holders {
		w := testkit.Must(holder.config.Store.CreateMap(testJob, index))
		for p := range blocks {
			for _, block := range blocks[p] {
				_ = w.Put(p, block) // Commit reports it
			}
		}
		source.Output.Digest = testkit.Must(w.Commit())
		source.Holders = append(source.Holders, holder.id)
	}
	c.sources, c.blocks = append(c.sources, source), append(c.blocks, blocks)
}

var errWrongInput = errors.New("the input differs from what the maps wrote")

// reduce reads a partition on a node, and compares it with what the maps wrote.
func (c *cluster) reduce(n *node, partition int) error {
	var digests []wire.Digest
	var want [][][]byte
	for m, source := range c.sources {
		digests = append(digests, source.Output.Digest)
		if blocks := c.blocks[m][partition]; len(blocks) > 0 && source.Output.Digest != 0 {
			want = append(want, blocks)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	in, err := n.Open(ctx, testJob, partition, digests, func() {})
	if err != nil {
		return err
	}
	defer in.Close(false)
	runs := in.Runs()
	if len(runs) != len(want) {
		return errWrongInput
	}
	for r, blocks := range want {
		for _, block := range blocks {
			if got, err := in.Next(r); err != nil {
				return err
			} else if !bytes.Equal(got, block) {
				return errWrongInput
			}
			runs[r].Bytes -= int64(len(block))
		}
		if _, err := in.Next(r); !errors.Is(err, io.EOF) || runs[r].Blocks != len(blocks) || runs[r].Bytes != 0 {
			return errWrongInput
		}
	}
	in.Close(true)
	return nil
}

// blame is a failure without its cause.
type blame struct {
	mapIndex int
	holder   wire.NodeID
}

// expect reduces a partition, and checks how that ends and all that the node has reported so far.
func (c *cluster) expect(n *node, partition int, wantErr error, want ...blame) {
	c.t.Helper()
	if err := c.reduce(n, partition); !errors.Is(err, wantErr) {
		c.t.Fatalf("the reduce ended with %v, want %v", err, wantErr)
	}
	if wantErr == nil { // only a starved reduce waits for its reports
		n.mu.Lock()
		reported := n.reported
		n.mu.Unlock()
		<-reported
	}
	if got := n.blames(); !slices.Equal(got, want) {
		c.t.Fatalf("reported %v, want %v", got, want)
	}
}

func (n *node) blames() (blames []blame) {
	n.failuresMu.Lock()
	defer n.failuresMu.Unlock()
	for _, f := range n.failures {
		blames = append(blames, blame{f.Output.Map, f.Holder})
	}
	slices.SortStableFunc(blames, func(a, b blame) int { return a.mapIndex - b.mapIndex })
	return blames
}

func (n *node) cached() (segments int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for src := range n.job(testJob).all {
		segments += len(src.segments)
	}
	return segments
}

func (n *node) memoryInUse() (used int64, idleArenas int) {
	n.memory.mu.Lock()
	defer n.memory.mu.Unlock()
	return n.memory.used, len(n.memory.vacant)
}

func (n *node) valueLogs() []string {
	return testkit.Must(filepath.Glob(filepath.Join(n.dir, "shuffle/*/*.vlog")))
}

// rot flips a byte of a block on a node's disk.
func (n *node) rot(block []byte) {
	for _, path := range n.valueLogs() {
		file := testkit.Must(os.OpenFile(path, os.O_RDWR, 0))
		defer file.Close()
		if at := bytes.Index(testkit.Must(io.ReadAll(io.LimitReader(file, 2<<20))), block[:16]); at >= 0 {
			testkit.Must(file.WriteAt([]byte{^block[0]}, int64(at)))
			return
		}
	}
	panic("the block is not on disk")
}
