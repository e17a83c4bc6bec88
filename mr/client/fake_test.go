package client

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
)

const theJob wire.JobID = 7

// fakeCluster answers the real protocol for one job, on nodes that a test can break at an exact call.
type fakeCluster struct {
	t     *testing.T
	nodes []*fakeNode
	// before sees each request first, and may break things. It is set before the client is made.
	before func(n *fakeNode, path string)
	// refusal, if set as early, is what the program says of the job. The input then never gets through.
	refusal error

	mu       sync.Mutex
	state    wire.JobState
	spec     wire.JobSpec
	payload  wire.Payload
	manifest wire.Manifest
	chunks   map[chunkKey][]byte
	answered map[string]int
	notices  []string
}

type chunkKey struct {
	owner wire.Owner
	hash  wire.Hash
}

type fakeNode struct {
	addr                   string
	dead, frozen, headless atomic.Bool
	denies, losesLease     atomic.Bool
}

func newFakeCluster(t *testing.T, size int) *fakeCluster {
	f := &fakeCluster{
		t: t, before: func(*fakeNode, string) {}, state: wire.JobUploading,
		chunks: make(map[chunkKey][]byte), answered: make(map[string]int),
	}
	for range size {
		n := new(fakeNode)
		server := httptest.NewServer(f.handler(n))
		t.Cleanup(server.Close)
		n.addr = server.Listener.Addr().String()
		f.nodes = append(f.nodes, n)
	}
	return f
}

// answer has mux run f under the cluster's lock.
func answer[Request, Reply any](f *fakeCluster, mux *http.ServeMux, method rpc.Method[Request, Reply], do func(Request) Reply) {
	method.Handle(mux, func(_ context.Context, request Request) (Reply, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.answered[string(method)]++
		return do(request), nil
	})
}

func (f *fakeCluster) handler(n *fakeNode) http.HandlerFunc {
	mux := http.NewServeMux()
	blob.Cluster.Serve(mux, f)
	status := func() wire.JobStatus { return wire.JobStatus{ID: theJob, State: f.state} }
	none := func(wire.JobID) rpc.None { return rpc.None{} }
	answer(f, mux, rpc.Renew, none)
	answer(f, mux, rpc.Abandon, none)
	answer(f, mux, rpc.Collect, none)
	answer(f, mux, rpc.Status, func(wire.JobID) wire.JobStatus { return status() })
	answer(f, mux, rpc.Wait, func(rpc.WaitRequest) wire.JobStatus { return status() })
	answer(f, mux, rpc.JobsAfter, func(after wire.JobID) rpc.JobPage { // every job up to theJob, one to a page
		return rpc.JobPage{Jobs: []wire.JobStatus{{ID: after + 1}}, More: after+1 < theJob}
	})
	answer(f, mux, rpc.Result, func(wire.JobID) wire.Manifest { return f.manifest })
	answer(f, mux, rpc.Reserve, func(spec wire.JobSpec) wire.JobStatus {
		f.spec = spec
		return status()
	})
	rpc.Describe.Handle(mux, func(context.Context, rpc.Submission) (wire.Blueprint, error) { return wire.SingleStage(), f.refusal })
	answer(f, mux, rpc.Submit, func(s rpc.Submission) rpc.None {
		f.payload, f.state = s.Payload, wire.JobQueued
		return rpc.None{}
	})
	answer(f, mux, rpc.Addresses, func(rpc.None) (addrs []string) {
		for _, peer := range f.nodes {
			addrs = append(addrs, peer.addr)
		}
		return addrs
	})
	return func(w http.ResponseWriter, r *http.Request) {
		// Only once the body is read does the server notice a caller that hangs up.
		var body bytes.Buffer
		if _, err := body.ReadFrom(r.Body); err != nil {
			return
		}
		r.Body = io.NopCloser(&body)
		f.before(n, r.URL.Path)
		switch {
		case n.dead.Load():
			panic(http.ErrAbortHandler)
		case n.frozen.Load():
			<-r.Context().Done()
		case n.denies.Load():
			rpc.Refuse(w, wire.Errorf(wire.Denied, "wrong token"))
		case n.headless.Load() && r.URL.Path != string(rpc.Addresses):
			rpc.Refuse(w, wire.Errorf(wire.Unavailable, "no majority"))
		case n.losesLease.Load() && r.URL.Path == string(rpc.Renew):
			rpc.Refuse(w, wire.Errorf(wire.NotFound, "the lease ran out"))
		default:
			mux.ServeHTTP(w, r)
		}
	}
}

func (f *fakeCluster) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	if f.refusal != nil && owner.Purpose != wire.ForControl {
		<-ctx.Done()
		return ctx.Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.chunks[chunkKey{owner, hash}] = data
	return nil
}

func (f *fakeCluster) GetChunk(_ context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, ok := f.chunks[chunkKey{owner, hash}]
	if !ok {
		return nil, wire.Errorf(wire.NotFound, "no such chunk")
	}
	return data, nil
}

// client makes an impatient client that is told of the given nodes.
func (f *fakeCluster) client(nodes ...int) *Client {
	var addrs []string
	for _, i := range nodes {
		addrs = append(addrs, f.nodes[i].addr)
	}
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	c := newClient(dial, addrs, func(message string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = append(f.notices, message)
	})
	c.limits.pulse, c.limits.pause, c.limits.renewal = 10*time.Millisecond, 5*time.Millisecond, 10*time.Millisecond
	c.limits.silence, c.limits.grace = 500*time.Millisecond, 100*time.Millisecond
	f.t.Cleanup(c.Close)
	return c
}

func (f *fakeCluster) setState(state wire.JobState) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = state
}

func (f *fakeCluster) count(method string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.answered[method]
}

func (f *fakeCluster) told() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.notices
}

// succeed gives the job an output that waits for a client.
func (f *fakeCluster) succeed(parts ...[]byte) {
	f.manifest = wire.Manifest{Version: wire.ManifestVersion, Cluster: "c", Job: theJob}
	for i, data := range parts {
		stored, err := blob.Write(f.t.Context(), f, wire.Owner{Job: theJob, Purpose: wire.ForOutput}, bytes.NewReader(data))
		if err != nil {
			f.t.Fatal(err)
		}
		f.manifest.Parts = append(f.manifest.Parts,
			wire.Part{Name: wire.PartName(i), Size: stored.Size, XXH3: files.Checksum(xxh3.Hash(data)), Blob: stored})
	}
	f.setState(wire.JobSucceeded)
}

func (f *fakeCluster) ReuseChunk(_ context.Context, owner wire.Owner, hash wire.Hash) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, data := range f.chunks {
		if key.hash == hash {
			f.chunks[chunkKey{owner, hash}] = data
			return nil
		}
	}
	return wire.Errorf(wire.NotFound, "no such chunk")
}
