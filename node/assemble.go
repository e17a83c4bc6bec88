package node

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/trust"
	"mrnode/node/api"
	"mrnode/node/doctor"
	"mrnode/node/location/s3store"
	"mrnode/node/pace"
	"mrnode/node/replica"
	"mrnode/node/runner"
	"mrnode/node/shuffle"
	"mrnode/node/viewer"
	"mrnode/node/worker"
	"mrnode/raftfsm"
	"mrnode/store"
)

// Limits on the API's connections. Bodies may be slow for good reason, so those are bounded by the transport's count of users.
const (
	maxHeader   = 8 << 10
	idleTimeout = time.Minute // longer than callers keep an idle connection, so it is they who close it
)

// assemble starts the parts of a node, each after those that it uses.
func (n *Node) assemble(embedded bool) error {
	config, self := n.config, n.identity.ID
	dial := func(ctx context.Context, id string) (net.Conn, error) {
		conn, err := n.cluster.Dial(ctx, wire.NodeID(id), trust.API)
		if err != nil {
			n.worker.Doubt() // the fault may be this node's own
		}
		return conn, err
	}
	peers := rpc.NewClient(dial)
	n.onClose(peers.Close)
	// Map output and chunks have connections of their own, so that the cap holds up nothing else.
	bandwidth := pace.New(config.Bandwidth, config.Patience)
	bulk := rpc.NewClient(func(ctx context.Context, id string) (net.Conn, error) {
		conn, err := dial(ctx, id)
		if err != nil {
			return nil, err
		}
		return bandwidth.Conn(conn), nil
	})
	n.onClose(bulk.Close)

	disk, err := store.Open(config.Dir, store.Options{
		Floor: config.MinFree, Quota: config.DiskQuota, ScratchDirs: config.scratchDirs(self),
		Scratch: embedded, Linger: config.linger(), Log: config.Log,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, disk.Close)
	chunks := replica.New(replica.Config{
		Self: self, NameOf: n.nameOf, Store: disk, Peers: bulk, Cap: bandwidth, Patience: config.Patience, Log: config.Log,
	})
	n.onClose(chunks.Close)
	blocks := shuffle.New(shuffle.Config{
		Self: self, Store: disk, Peers: bulk, Cap: bandwidth, Memory: config.shuffleMemory(), Patience: config.Patience, Log: config.Log,
		Failed: func(failure wire.FetchFailure) { n.worker.Missed(failure) },
	})
	n.onClose(blocks.Close)
	tasks, err := runner.New(runner.Config{
		Dir: config.Dir, Node: self, Name: n.identity.Name, Cluster: n.identity.Cluster,
		Slots: config.Slots, Memory: config.Memory, MachineMemory: machineMemory(),
		Allow: config.Allow, AllowWrite: config.AllowWrite, Secrets: config.secrets(), Embedded: embedded, Linger: config.linger(),
		Store: disk, Chunks: chunks, Shuffle: blocks, S3: s3store.New(config.S3, n.identity.Name, config.Patience), Log: config.Log,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, tasks.Close)
	if err := n.openLog(embedded); err != nil {
		return err
	}

	n.worker = worker.New(worker.Config{
		Profile: n.profile(), Timing: n.timing, Listener: n.cluster.Listener(trust.Orders),
		Store: disk, Chunks: chunks, Shuffle: blocks, Runner: tasks, Logger: config.Log,
		Followed: n.log.Followed, Reach: n.reach, Viewed: n.forgetRemoved, Dismissed: n.fail,
	})
	n.worker.Start()
	n.onClose(n.worker.Close)

	mux := http.NewServeMux()
	n.serveTerms(mux)
	chunks.Register(mux)
	blocks.Register(mux)
	viewer.Server{Self: self, Peers: peers, Read: tasks.Read}.Register(mux)
	viewer.Relay(mux, peers)
	tasks.Register(mux)
	doctor.Server{Self: self, Patience: config.Patience, Peers: peers, Gossip: n.cluster.Peers, Probe: n.cluster.Probe, Own: n.checkup}.Register(mux)
	(&api.Server{
		Self: self, Cluster: n.identity.Cluster, Timing: n.timing, Peers: peers, Worker: n.worker,
		Leading: n.leading.Load, Gossip: n.cluster.Peers, Seats: n.log.Seats, Inspect: tasks.Check, Survey: tasks.Survey, Describe: tasks.Describe,
	}).Register(mux)
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelError),
		MaxHeaderBytes: maxHeader, ReadHeaderTimeout: idleTimeout, IdleTimeout: idleTimeout,
	}
	go server.Serve(n.cluster.Listener(trust.API)) //nolint:errcheck // it ends only when closed
	n.onClose(func() { server.Close() })

	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { n.watch(ctx) })
	n.onClose(func() { cancel(); watching.Wait() })
	return nil
}

func (n *Node) onClose(f func()) {
	n.closers = append(n.closers, func() error { f(); return nil })
}

func (n *Node) openLog(inMemory bool) (err error) {
	config := raftfsm.LogConfig{ID: n.identity.ID, Founders: n.identity.Founders, Patience: n.config.Patience, Logger: n.config.Log}
	if !inMemory {
		config.Dir, config.Listener = raftDir(n.config.Dir), n.cluster.Listener(trust.Raft)
		config.Dial = func(ctx context.Context, id wire.NodeID) (net.Conn, error) {
			return n.cluster.Dial(ctx, id, trust.Raft)
		}
	}
	n.machine = raftfsm.NewMachine(n.fail)
	if n.log, err = raftfsm.OpenLog(config, n.machine); err == nil {
		n.closers = append(n.closers, n.log.Close)
	}
	return err
}

func (n *Node) profile() raftfsm.Profile {
	c := n.config
	return raftfsm.Profile{
		ID: n.identity.ID, Incarnation: n.cluster.Incarnation(), Name: n.identity.Name, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Labels: c.Labels, Slots: c.Slots, Memory: c.Memory, TaskMemory: c.Memory - c.shuffleMemory(),
		Allow: c.Allow, AllowWrite: c.AllowWrite, NoVote: c.NoVote, NoS3: c.S3.Unusable(),
	}
}
