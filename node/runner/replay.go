package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
	"mrnode/node/location"
	"mrnode/node/shuffle"
	"mrnode/node/taskproc"
	"mrnode/store"
)

const (
	replayShuffleMemory = 64 << 20 // the rest of a reduce's input goes to disk
	replayPatience      = 3 * time.Second
)

// Replay runs a task of a cluster's job on a machine that is not one of its nodes. It is a runner like a node's, with
// a store and a shuffle of its own. So the task meets the same code as it did there, and the cluster is only read.
type Replay struct {
	Order   rpc.ReplayOrder
	Dir     string      // empty, for all that it fetches and writes
	Peers   *rpc.Client // reaches a node by its ID
	Chunks  blob.Store  // the cluster's
	Watcher taskproc.Watcher
	Log     *slog.Logger

	// Keep, if set, gets the parts of a task that succeeds. write gives the bytes of one.
	Keep func(parts []wire.Part, write func(wire.Part, io.Writer) error) error
}

// Run runs the task. The error is one that kept it from running to an end of its own, or else Keep's.
func (p Replay) Run(ctx context.Context) (_ wire.Outcome, err error) {
	disk, err := store.Open(p.Dir, store.Options{Scratch: true, Log: p.Log})
	if err != nil {
		return wire.Outcome{}, err
	}
	defer func() { err = cmp.Or(err, disk.Close()) }()

	job := p.Order.Job
	job.Spec.Output = wire.Location{Scheme: wire.Client} // so parts go to chunks, which stay here
	chunks := borrowedChunks{cluster: p.Chunks, here: disk}
	var missed missedOutput
	blocks := shuffle.New(shuffle.Config{
		Self: "replay", Store: disk, Peers: p.Peers, Memory: replayShuffleMemory, Patience: replayPatience, Log: p.Log, Failed: missed.note,
	})
	defer blocks.Close()
	blocks.Configure(job.ID, job.Spec.Settings)
	blocks.Update(job.ID, p.Order.Sources)
	digests := make([]wire.Digest, len(p.Order.Sources))
	for i, source := range p.Order.Sources {
		digests[i] = source.Output.Digest
	}

	r, err := New(Config{Dir: p.Dir, Name: p.Order.Node, Slots: 1, Embedded: true, Store: disk, Chunks: chunks, Shuffle: blocks, Log: p.Log})
	if err != nil {
		return wire.Outcome{}, err
	}
	defer func() { err = cmp.Or(err, r.Close()) }()
	r.access.Store(&location.Access{Node: p.Order.Node, Proxy: &location.Proxy{Peers: p.Peers, Nodes: p.Order.Readers}})
	r.watcher = p.Watcher

	outcome := r.Run(ctx, job, wire.Assignment{Attempt: p.Order.Attempt}, digests, new(Meter))
	switch {
	case outcome.Ending == wire.Starved:
		return outcome, missed.explain(job.Root)
	case outcome.Ending == wire.Faulted:
		return outcome, wire.Errorf(wire.Unavailable, "%s", outcome.Failure.Message).Fix("%s", outcome.Failure.Remedy)
	case outcome.Ending != wire.Succeeded || p.Keep == nil:
		return outcome, nil
	}
	t := &attempt{runner: r, job: &job, meter: new(Meter)}
	return outcome, p.Keep(outcome.Parts, func(part wire.Part, w io.Writer) error { return t.CopyPart(ctx, part, w) })
}

// borrowedChunks reads a cluster's chunks, and keeps to itself those that are put.
type borrowedChunks struct {
	cluster blob.Store
	here    *store.Store
}

func (b borrowedChunks) PutChunk(_ context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	return b.here.PutChunk(store.Chunk{Owner: owner, Hash: hash}, data)
}

func (b borrowedChunks) GetChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error) {
	data, err := b.here.ReadChunk(store.Chunk{Owner: owner, Hash: hash})
	if wire.HasCode(err, wire.NotFound) {
		return b.cluster.GetChunk(ctx, owner, hash)
	}
	return data, err
}

// OpenChunk keeps what it fetches, since a hunt for bad records reads it many times.
func (b borrowedChunks) OpenChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) (*os.File, bool, error) {
	data, err := b.GetChunk(ctx, owner, hash)
	if err == nil {
		err = b.PutChunk(ctx, owner, hash, data)
	}
	if err != nil {
		return nil, true, err
	}
	file, err := b.here.OpenChunk(store.Chunk{Owner: owner, Hash: hash})
	return file, true, err
}

// missedOutput is the latest map output that could not be fetched. The leader is not told, or it would run that map again.
type missedOutput struct {
	mu      sync.Mutex
	failure *wire.FetchFailure
}

func (m *missedOutput) note(failure wire.FetchFailure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = &failure
}

func (m *missedOutput) explain(job wire.JobID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		return errors.New("this machine's copy of the maps' output was damaged")
	}
	return wire.Errorf(wire.Unavailable, "cannot fetch the output of %s: %s", wire.TaskID{Kind: wire.MapTask, Index: m.failure.Output.Map}, m.failure.Cause).
		Fix(`"mrnode retry %s" runs the maps again whose output is lost.`, job)
}
