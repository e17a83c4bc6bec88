package coordinator

import (
	"cmp"
	"slices"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

// node is any node that the roster, gossip or Raft knows of.
type node struct {
	id     wire.NodeID
	member *raftfsm.Member // a copy; nil if it is not in the roster
	peer   gossip.Peer
	role   wire.Role

	link      *link // nil between streams
	tried     bool  // a stream to it has opened or failed in this term
	downSince time.Time
	redial    time.Time
	recording int // its outcomes on their way into the log
	addressed bool

	// presumed is the attempts that were noted as interrupted when the stream to that incarnation closed.
	presumed    []wire.Attempt
	presumedFor uint64

	slots     scheduler.Node
	lingering []*attempt // those that have ended, and keep their slots until that is in the log

	strikes   int
	restUntil time.Time // zero unless it rests
}

func (n *node) unheard() bool { return !n.tried }

// up reports whether the node is answering on a stream. That, not gossip, is what the leader goes by.
func (n *node) up() bool { return n.link != nil && n.link.open }

// admitted reports whether it is up, and the roster has this run of it.
func (n *node) admitted() bool {
	return n.up() && n.member != nil && n.member.Incarnation == n.link.profile.Incarnation
}

// revised reports whether an admitted node has changed its profile since.
func (n *node) revised() bool { return n.admitted() && n.member.Revision < n.link.profile.Revision }

func (n *node) draining() bool {
	return n.member != nil && n.member.Draining || n.up() && n.link.health.Leaving
}

// takes reports whether the node may be given a task of that kind. Publishing and cleaning up need no room on its disk.
func (n *node) takes(kind wire.TaskKind) bool {
	return n.admitted() && !n.draining() && !n.link.health.CutOff && (n.link.health.Disk == "" || kind >= wire.PublishTask)
}

func (n *node) resting() bool { return !n.restUntil.IsZero() }
func (n *node) votes() bool   { return n.role == wire.Leader || n.role == wire.Voter }

func (n *node) name() string {
	if n.member != nil {
		return n.member.Name
	}
	return cmp.Or(n.peer.Name, string(n.id))
}

func compareNodeID(n *node, id wire.NodeID) int { return cmp.Compare(n.id, id) }

// node returns the node with that ID, or nil.
func (c *Core) node(id wire.NodeID) *node { return c.nodeByID[id] }

func (c *Core) isUp(id wire.NodeID) bool {
	n := c.node(id)
	return n != nil && n.up()
}

func (c *Core) meet(id wire.NodeID) *node {
	n := c.node(id)
	if n == nil {
		n = &node{id: id, role: wire.Worker, downSince: c.now, slots: scheduler.Node{ID: id}}
		i, _ := slices.BinarySearchFunc(c.nodes, id, compareNodeID)
		c.nodes, c.nodeByID[id], c.nextDial = slices.Insert(c.nodes, i, n), n, c.now
	}
	return n
}

// Observe tells the core what gossip and Raft's configuration say now.
func (c *Core) Observe(peers []gossip.Peer, voters, standbys []wire.NodeID) {
	for _, peer := range peers {
		if !peer.Alive && c.node(peer.ID) == nil {
			continue
		}
		if n := c.meet(peer.ID); n.peer != peer {
			n.peer, n.redial, c.nextDial = peer, c.now, c.now
		}
	}
	for _, n := range c.nodes {
		n.role = wire.Worker
	}
	for _, id := range standbys {
		c.meet(id).role = wire.Standby
	}
	for _, id := range voters {
		c.meet(id).role = wire.Voter
	}
	c.meet(c.Self).role = wire.Leader
	c.forgetStrangers()
}

func (c *Core) rosterChanged() {
	for _, n := range c.nodes {
		n.member = nil
	}
	for _, member := range c.state.Members {
		c.meet(member.ID).member = &member
	}
	// Jobs are placed anew at the next decision, but an event before it must not meet a host that is no member.
	for _, j := range c.jobs {
		j.hosts = slices.DeleteFunc(j.hosts, func(n *node) bool { return n.member == nil })
	}
	c.forgetStrangers()
}

func (c *Core) forgetStrangers() {
	c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool {
		stranger := n.member == nil && n.role == wire.Worker && !n.peer.Alive && !n.up() && n.recording == 0
		if stranger && n.link != nil {
			c.hangUp(n)
		}
		if stranger {
			delete(c.nodeByID, n.id)
		}
		return stranger
	})
	c.shaken = true
}

// admit puts a node that has said hello in the roster. If a member has its name, the newcomer takes
// that one's place once it is known to be down, and is dismissed if it is up.
func (c *Core) admit(n *node) {
	if !n.up() || n.admitted() && !n.revised() || n.link.dismissed || n.link.admitting {
		return
	}
	profile := n.link.profile
	for _, other := range c.nodes {
		switch {
		case other == n:
		case other.up() && other.link.profile.Name == profile.Name && (other.admitted() || other.link.admitting):
			// A node that was wiped and started again may call before its old stream is found dead.
			if other.link.heard.After(n.link.opened) {
				n.link.dismissed = true
				c.ordersFor(n).Dismiss = wire.Errorf(wire.Conflict, "the node at %s is already named %q", other.peer.Addr, profile.Name).
					Fix("Start this one with another --name.")
			}
			return
		case other.member != nil && other.member.Name == profile.Name && !other.tried:
			return
		}
	}
	n.link.admitting = true
	c.propose(raftfsm.Command{Admit: &profile})
}

// admissionRecorded lets a node be admitted anew, should a removal that was under way take it out again.
func (c *Core) admissionRecorded(id wire.NodeID) {
	if n := c.node(id); n != nil && n.link != nil {
		n.link.admitting = false
	}
}

// A node rests for restPatiences once it has maxStrikes more failures that were its own than successes since.
const (
	maxStrikes    = 3
	restPatiences = 120
)

// strike notes that a node failed at something that another did. At most a third of the nodes rest
// at once: if more seem at fault, the fault is more likely in a task that fails now and then.
func (c *Core) strike(n *node) {
	if n.strikes++; n.strikes < maxStrikes || n.resting() {
		return
	}
	up, resting := 0, 0
	for _, other := range c.nodes {
		if other.up() {
			up++
		}
		if other.up() && other.resting() {
			resting++
		}
	}
	if resting < (up+1)/3 {
		n.strikes, n.restUntil, c.shaken = 0, c.now.Add(c.after(restPatiences)), true
	}
}

func (c *Core) tickNode(n *node) {
	if n.resting() && !c.now.Before(n.restUntil) {
		n.restUntil, c.shaken = time.Time{}, true
	}
	switch {
	case n.link == nil:
	case c.now.Sub(n.link.heard) >= c.Timing.Silence() && c.attentive():
		c.hangUp(n)
	default:
		c.admit(n)
		c.ordersFor(n) // it may be due a heartbeat
	}
}
