package replica

import (
	"encoding/binary"
	"slices"

	"mrnode/mr/wire"
	"mrnode/store"
)

// Layout is the leader's word on where chunks belong.
type Layout struct {
	Version   uint64
	Voters    []wire.NodeID // alive or not
	Standbys  []wire.NodeID // live ones. They hold what voters do, since a cluster may be recovered from one
	Keepers   []wire.NodeID // live nodes that take chunks
	Others    []wire.NodeID // live nodes that may only be read from
	Roster    []wire.NodeID // all members, alive or not
	Draining  bool          // this node is to hand over all its chunks
	Retention wire.Retention

	excused []wire.NodeID // members that stopped being keepers too lately to be replaced
}

// normalized copies the lists of nodes and sorts them.
func (l Layout) normalized() Layout {
	for _, nodes := range []*[]wire.NodeID{&l.Voters, &l.Standbys, &l.Keepers, &l.Others, &l.Roster} {
		*nodes = slices.Compact(slices.Sorted(slices.Values(*nodes)))
	}
	return l
}

func (l Layout) sameNodes(other Layout) bool {
	return slices.Equal(l.Voters, other.Voters) && slices.Equal(l.Standbys, other.Standbys) &&
		slices.Equal(l.Keepers, other.Keepers) && slices.Equal(l.Others, other.Others) &&
		slices.Equal(l.Roster, other.Roster) && l.Draining == other.Draining
}

func (l Layout) majority() int { return len(l.Voters)/2 + 1 }

func (l Layout) live(node wire.NodeID) bool {
	return slices.Contains(l.Keepers, node) || slices.Contains(l.Others, node)
}

// ranked orders nodes by their claim to a chunk. Every voter has the chunks for control,
// so for those the order only spreads the readers.
func ranked(nodes []wire.NodeID, c store.Chunk) []wire.NodeID {
	if c.Owner.Purpose == wire.ForControl {
		c.Owner.Stripe = binary.BigEndian.Uint64(c.Hash[:])
	}
	return c.Owner.Rank(nodes)
}

// surplus reports whether a keeper's copy of a chunk may go, once the chunk's homes have confirmed theirs.
func (l Layout) surplus(c store.Chunk, holder wire.NodeID, homes []wire.NodeID) bool {
	doubtful := func(home wire.NodeID) bool { return home == holder || !slices.Contains(l.Keepers, home) }
	return c.Owner.Purpose != wire.ForControl && slices.Contains(l.Keepers, holder) && !slices.ContainsFunc(homes, doubtful)
}

// homes gives the nodes where a chunk belongs. A dead voter is excused while a majority lives.
func (l Layout) homes(c store.Chunk) []wire.NodeID {
	if c.Owner.Purpose != wire.ForControl {
		candidates := ranked(slices.Concat(l.Keepers, l.excused), c)
		return candidates[:min(wire.Copies, len(candidates))]
	}
	voters := ranked(l.Voters, c)
	live := slices.DeleteFunc(slices.Clone(voters), func(node wire.NodeID) bool { return !l.live(node) })
	if len(live) < l.majority() {
		live = voters
	}
	return append(live, l.Standbys...)
}

// searchOrder gives every node that might hold a chunk, the likeliest first.
func (l Layout) searchOrder(c store.Chunk) []wire.NodeID {
	var order []wire.NodeID
	seen := map[wire.NodeID]bool{}
	for _, node := range slices.Concat(l.homes(c), ranked(slices.Concat(l.Keepers, l.Others), c), l.Voters) {
		if !seen[node] && (l.live(node) || slices.Contains(l.Voters, node)) {
			seen[node] = true
			order = append(order, node)
		}
	}
	return order
}
