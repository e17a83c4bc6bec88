package raftfsm

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// idlePatiences is how long after the last entry the heartbeats slow down.
const idlePatiences = 120

// pooled is how many idle connections Raft keeps to each peer.
const pooled = 3

// courier is Raft's transport, with a say in how entries, heartbeats and requests for votes are sent.
type courier struct {
	*raft.NetworkTransport
	patience time.Duration
	open     context.Context
	machine  *Machine
	raft     atomic.Pointer[raft.Raft] // nil until it has started

	began time.Time
	busy  atomic.Int64 // when entries were last sent, as the time since began
}

func newCourier(open context.Context, config LogConfig, machine *Machine, output io.Writer) *courier {
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: network{config, open}, MaxPool: pooled, Timeout: callPatiences * config.Patience, Logger: raftLogger(output),
		// A pipeline deadlocks if a follower refuses a batch, as on a full disk, while the next two are on their way.
		MaxRPCsInFlight: 1,
	})
	return &courier{NetworkTransport: transport, patience: config.Patience, open: open, machine: machine, began: time.Now()}
}

// AppendEntries implements [raft.Transport].
func (c *courier) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	send := func() error { return c.NetworkTransport.AppendEntries(id, to, request, reply) }
	if request.PrevLogEntry == 0 && len(request.Entries) == 0 {
		return c.beat(send)
	}
	if len(request.Entries) > 0 {
		c.busy.Store(int64(time.Since(c.began)))
	}
	// It is the node with the rotted entry that must stop, and not those that it would pass it to.
	for _, entry := range request.Entries {
		if entry.Type != raft.LogCommand {
			continue
		}
		if err := checkSeal(entry.Data); err != nil {
			c.machine.halt(entry.Index, err)
			return err
		}
	}
	// Raft's own pauses grow to 10 s, in which a voter that has come back would hear heartbeats but commit nothing.
	for {
		if err := send(); err == nil || !c.leads(id, request.Term) || !c.pause(c.patience/2) {
			return err
		}
	}
}

// beat sends a heartbeat. Raft pauses a tenth to a fifth of the patience between two, which is most of an
// idle voter's traffic. With nothing to commit, a needless election costs little, so this about doubles the pause.
func (c *courier) beat(send func() error) error {
	if time.Since(c.began)-time.Duration(c.busy.Load()) > idlePatiences*c.patience {
		c.pause(c.patience / 5)
	}
	return send()
}

// RequestPreVote implements [raft.WithPreVote].
func (c *courier) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return pastStale(func() error { return c.NetworkTransport.RequestPreVote(id, to, request, reply) })
}

// RequestVote implements [raft.Transport].
func (c *courier) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastStale(func() error { return c.NetworkTransport.RequestVote(id, to, request, reply) })
}

// pastStale repeats a call until it has had a new connection. Raft asks for a vote only once, and a follower's idle
// connections may date from before its peer restarted, so each of them would cost a round of the election.
func pastStale(send func() error) error {
	err := send()
	for left := pooled; left > 0 && err != nil && !errors.Is(err, errUnreachable); left-- {
		err = send()
	}
	return err
}

// leads reports whether this node still leads that server in that term.
func (c *courier) leads(id raft.ServerID, term uint64) bool {
	r := c.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

// pause reports whether the time passed before the log was closed.
func (c *courier) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.open.Done():
		return false
	}
}
