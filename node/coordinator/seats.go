package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/seats"
)

const (
	// gracePatiences is how long a voter may be down before its seat is given to another.
	gracePatiences = 20
	// maxLag is how many entries a standby may lack and still count as caught up.
	maxLag = 256
)

// zone gives a member's "zone" label. Nodes of one zone are taken to fail together.
func (n *node) zone() string {
	if at := slices.IndexFunc(n.member.Labels, func(l wire.Label) bool { return l.Key == "zone" }); at >= 0 {
		return n.member.Labels[at].Value
	}
	return ""
}

func (c *Core) seatNodes() []seats.Node {
	nodes := make([]seats.Node, len(c.nodes))
	for i, n := range c.nodes {
		down := c.now.Sub(n.downSince)
		s := seats.Node{ID: n.id, Role: n.role, Up: n.admitted() || n.up() && n.votes() || n.id == c.Self}
		s.Gone = !s.Up && down >= c.after(gracePatiences)
		if n.up() {
			health := n.link.health
			s.CaughtUp, s.Leaving = health.Followed > 0 && health.Followed+maxLag >= c.state.Index, health.Leaving
		}
		if n.member == nil {
			// A founder that has yet to say hello is no member either, but keeps its seat like any voter that is down.
			s.Retired = slices.Contains(c.state.Former, n.id) && !s.Up && !n.peer.Alive && down >= c.Timing.Silence()
		} else {
			s.Retired, s.Zone = n.member.Draining || n.member.NoVote, n.zone()
		}
		nodes[i] = s
	}
	return nodes
}

func (c *Core) arrangeSeats() {
	if !c.settled || c.seating {
		return
	}
	nodes := c.seatNodes()
	change, ok := seats.Next(nodes)
	if !ok && c.unfitToLead() {
		change, ok = seats.HandOver(nodes)
	}
	if ok {
		c.decisions.Seat, c.seating = &change, true
	}
}

// SeatTried tells the core that its last seat change has ended, in whatever way. Call [Core.Observe] with it.
func (c *Core) SeatTried() { c.seating = false }

// unfitToLead reports whether this node is leaving, or most others can't reach it to pass requests on.
func (c *Core) unfitToLead() bool {
	others, cutOff := 0, 0
	for _, n := range c.nodes {
		switch {
		case !n.up():
		case n.id == c.Self:
			if n.link.health.Leaving {
				return true
			}
		case n.link.health.CutOff:
			others, cutOff = others+1, cutOff+1
		default:
			others++
		}
	}
	return cutOff > others/2
}

// owesSeat reports whether a draining node still has a vote or the lead that another node will take over.
func (c *Core) owesSeat(n *node) bool {
	nodes := c.seatNodes()
	if _, successor := seats.HandOver(nodes); n.id == c.Self && successor {
		return true
	}
	return seats.Replaceable(nodes, n.id)
}
