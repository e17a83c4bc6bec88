// Package node wires a node together: its store, its worker, its Raft log, its API and, while it leads, a coordinator.
package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/trust"
	"mrnode/node/coordinator"
	"mrnode/node/membership"
	"mrnode/node/orders"
	"mrnode/node/worker"
	"mrnode/raftfsm"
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
