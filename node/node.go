// Package node wires a node together: its store, its worker, its Raft log, its API and, while it leads, a coordinator.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/trust"
	"mrnode/node/api"
	"mrnode/node/coordinator"
	"mrnode/node/doctor"
	"mrnode/node/location/s3store"
	"mrnode/node/membership"
	"mrnode/node/orders"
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

// Node is a running node.
type Node struct {
	config   Config
	timing   orders.Timing
	cluster  cluster
	identity membership.Identity

	machine *raftfsm.Machine
	log     *raftfsm.Log
	worker  *worker.Worker
	voters  *rpc.Client // for [Node.confirm]
	leading atomic.Pointer[coordinator.Coordinator]

	allowed      Grants // as of the last reload
	reloadFailed atomic.Bool

	fatal   chan error
	closers []func() error // in order of starting
	close   func() error
}

// Start starts a node that founds, joins or rejoins a cluster, and returns once it knows which. ctx bounds only that.
func Start(ctx context.Context, config Config) (*Node, error) {
	config, err := config.withDefaults()
	if err == nil {
		err = cmp.Or(checkDirIsOurs(config.Dir), raftfsm.CheckFormat(raftDir(config.Dir)))
	}
	if err != nil {
		return nil, err
	}
	member, err := membership.Open(ctx, membership.Config{
		Dir: stateDir(config.Dir), Listen: config.Listen, Advertise: config.Advertise, Name: config.Name, Tokens: config.Tokens,
		Found: config.Found, Seeds: config.Seeds, Expect: config.Expect, NoVote: config.NoVote,
		Patience: config.Patience, Log: config.Log,
	})
	if err != nil {
		return nil, err
	}
	return start(config, member, false)
}

// StartEmbedded starts a cluster of one in a scratch directory, and returns once it takes jobs. It opens
// no port, keeps its log in memory, and runs tasks as the caller on the caller's own files.
func StartEmbedded(config Config) (*Node, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	n, err := start(config, newSolitary(), true)
	if err != nil {
		return nil, err
	}
	select {
	case <-n.Admitted():
		return n, nil
	case err := <-n.Fatal():
		return nil, errors.Join(err, n.Close())
	}
}

func start(config Config, cluster cluster, embedded bool) (*Node, error) {
	n := &Node{
		config: config, timing: orders.Timing{Patience: config.Patience},
		cluster: cluster, identity: cluster.Identity(), fatal: make(chan error, 1),
		allowed: Grants{Allow: config.Allow, AllowWrite: config.AllowWrite},
	}
	n.close = sync.OnceValue(func() (err error) {
		for _, closer := range slices.Backward(n.closers) {
			err = errors.Join(err, closer())
		}
		return err
	})
	n.closers = append(n.closers, cluster.Close)
	if err := n.assemble(embedded); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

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
	chunks := replica.New(replica.Config{Self: self, Store: disk, Peers: bulk, Cap: bandwidth, Patience: config.Patience, Log: config.Log})
	n.onClose(chunks.Close)
	blocks := shuffle.New(shuffle.Config{
		Self: self, Store: disk, Peers: bulk, Cap: bandwidth, Memory: config.shuffleMemory(), Patience: config.Patience, Log: config.Log,
		Failed: func(failure wire.FetchFailure) { n.worker.Missed(failure) },
	})
	n.onClose(blocks.Close)
	tasks, err := runner.New(runner.Config{
		Dir: config.Dir, Node: self, Name: n.identity.Name, Cluster: n.identity.Cluster, Slots: config.Slots, Memory: config.Memory,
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
		Leading: n.leading.Load, Gossip: n.peers, Seats: n.log.Seats, Inspect: tasks.Check, Survey: tasks.Survey, Describe: tasks.Describe,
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

func (n *Node) fail(err error) {
	select {
	case n.fatal <- err:
	default:
	}
}

// Name gives the node's name.
func (n *Node) Name() string { return n.identity.Name }

// Addr gives the address at which its peers reach it.
func (n *Node) Addr() string { return n.cluster.Addr() }

// Token gives the token that it uses.
func (n *Node) Token() trust.Token { return n.cluster.Tokens()[0] }

// Admitted is closed once a leader has the node in the roster.
func (n *Node) Admitted() <-chan struct{} { return n.worker.Admitted() }

// Fatal yields the reason if the node can't go on, and must be closed.
func (n *Node) Fatal() <-chan error { return n.fatal }

// Dial opens a connection to the node's API within this process.
func (n *Node) Dial(ctx context.Context) (net.Conn, error) {
	return n.cluster.Dial(ctx, n.identity.ID, trust.API)
}

// Leave is a short drain, for a node that is about to stop: it takes no more work, and hands over the
// lead and its map output. At the default patience it returns within 10 s.
func (n *Node) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 20*n.config.Patience)
	defer cancel()
	n.worker.Leave(ctx, 10*n.config.Patience)
}

// Close stops the node and its tasks.
func (n *Node) Close() error { return n.close() }
