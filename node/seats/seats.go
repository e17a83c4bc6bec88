// Package seats decides which nodes vote and which stand by, one safe change at a time. It is pure.
package seats

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// MaxStandbys is how many nodes follow the log without a vote.
const MaxStandbys = 2

// Node is a node that has a seat or could have one.
type Node struct {
	ID   wire.NodeID
	Zone string
	Role wire.Role

	Up       bool
	Gone     bool // down for longer than the grace period
	CaughtUp bool // it follows the log and is close to its end
	Retired  bool // the operator wants it to have no seat: removed, draining or --no-vote
	Leaving  bool // it is stopping and may soon be back, so it keeps a seat that no one else can fill
}

func (n Node) votes() bool  { return n.Role == wire.Leader || n.Role == wire.Voter }
func (n Node) seated() bool { return n.Role != wire.Worker }

// usable reports whether the node can have a seat in the arrangement that the cluster is heading for.
func (n Node) usable() bool { return !n.Retired && (n.Up || n.votes() && !n.Gone) }

// Next gives the change that brings the seats closer to what they should be, if there is one that is safe now.
// A voter is replaced by adding a standby, promoting it once it has caught up, and only then taking the old one's vote.
func Next(nodes []Node) (raftfsm.SeatChange, bool) {
	voters, spares := arrange(nodes)
	if len(voters) == 0 {
		return raftfsm.SeatChange{}, false
	}
	rising := filter(voters, func(n Node) bool { return !n.votes() })
	standbys := slices.Concat(rising, spares)
	standbys = standbys[:min(len(standbys), MaxStandbys)]
	current := filter(nodes, Node.votes)

	for _, n := range nodes {
		if n.Role == wire.Standby && !has(standbys, n) {
			return raftfsm.SeatChange{Move: raftfsm.Unseat, Node: n.ID}, true
		}
	}
	for _, n := range standbys {
		if !n.seated() {
			return raftfsm.SeatChange{Move: raftfsm.AddStandby, Node: n.ID}, true
		}
	}
	if len(current) > len(voters) {
		return retireOne(current, voters)
	}
	// An even number of voters bears no more losses than one fewer, and has more that can fail.
	// So growth by two starts only when both newcomers are ready.
	needed := 1
	if len(voters)-len(current) >= 2 {
		needed = 2
	}
	ready := filter(rising, func(n Node) bool { return n.Role == wire.Standby && n.CaughtUp })
	if len(ready) >= needed {
		return raftfsm.SeatChange{Move: raftfsm.Promote, Node: ready[0].ID}, true
	}
	return raftfsm.SeatChange{}, false
}

// retireOne takes the vote of one node that should not have it: one that is down first, and the leader last.
func retireOne(current, wanted []Node) (raftfsm.SeatChange, bool) {
	surplus := filter(current, func(n Node) bool { return !has(wanted, n) })
	n := slices.MinFunc(surplus, func(a, b Node) int {
		return cmp.Or(first(!a.Up, !b.Up), first(a.Role != wire.Leader, b.Role != wire.Leader))
	})
	rest := filter(current, func(other Node) bool { return other.ID != n.ID })
	switch {
	case Margin(rest) < 0:
		return raftfsm.SeatChange{}, false
	case n.Role == wire.Leader:
		return HandOver(wanted)
	case n.Up:
		return raftfsm.SeatChange{Move: raftfsm.Demote, Node: n.ID}, true
	default:
		return raftfsm.SeatChange{Move: raftfsm.Unseat, Node: n.ID}, true
	}
}

// HandOver gives the change that makes another voter the leader, if one is fit to be.
func HandOver(nodes []Node) (raftfsm.SeatChange, bool) {
	for _, n := range nodes {
		if n.Role == wire.Voter && n.Up && n.CaughtUp && !n.Retired && !n.Leaving {
			return raftfsm.SeatChange{Move: raftfsm.HandOver, Node: n.ID}, true
		}
	}
	return raftfsm.SeatChange{}, false
}

// Replaceable reports whether the node has a vote that the cluster is going to take from it.
func Replaceable(nodes []Node, id wire.NodeID) bool {
	voters, _ := arrange(nodes)
	return len(voters) > 0 && slices.ContainsFunc(nodes, func(n Node) bool { return n.ID == id && n.votes() && !has(voters, n) })
}

// Margin says how many more voters can be lost before the majority is. It is negative if that has happened.
func Margin(nodes []Node) int {
	voters := filter(nodes, Node.votes)
	return len(filter(voters, func(n Node) bool { return n.Up })) - (len(voters)/2 + 1)
}

// arrange chooses the nodes that should vote, and the best of the rest in order.
func arrange(nodes []Node) (voters, spares []Node) {
	pool := filter(nodes, Node.usable)
	if len(pool) == 0 {
		return nil, nil
	}
	// Deaths alone never shrink the voters below three: one voter would have no copy of its log that counts.
	dead := filter(nodes, func(n Node) bool { return n.votes() && !n.Retired && !n.usable() })
	size := 1
	switch {
	case len(pool) >= 5:
		size = 5
	case len(pool) >= 3 || len(filter(pool, Node.votes))+len(dead) >= 3:
		size = 3
	}
	ranked := slices.Concat(spread(pool, size+MaxStandbys), dead)
	return ranked[:size], filter(ranked[size:], func(n Node) bool { return n.Up && !n.Leaving })
}

// spread picks up to count nodes, each from the zone that has the fewest so far. Among equals it keeps the seats as they are.
func spread(pool []Node, count int) []Node {
	var picked []Node
	inZone := map[string]int{}
	for len(pool) > 0 && len(picked) < count {
		best := slices.MinFunc(pool, func(a, b Node) int {
			return cmp.Or(
				first(!a.Leaving, !b.Leaving),
				cmp.Compare(inZone[a.Zone], inZone[b.Zone]),
				first(a.Role == wire.Leader, b.Role == wire.Leader),
				first(a.votes(), b.votes()),
				first(a.Up, b.Up),
				first(a.seated(), b.seated()),
				cmp.Compare(a.ID, b.ID))
		})
		picked = append(picked, best)
		inZone[best.Zone]++
		pool = filter(pool, func(n Node) bool { return n.ID != best.ID })
	}
	return picked
}

// first orders whichever is true before the other.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func filter(nodes []Node, keep func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !keep(n) })
}

func has(nodes []Node, n Node) bool {
	return slices.ContainsFunc(nodes, func(other Node) bool { return other.ID == n.ID })
}
