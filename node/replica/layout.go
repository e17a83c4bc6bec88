package replica

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/store"
)

// copies is how many keepers hold a chunk.
const copies = 3

// Layout is the leader's word on where chunks belong.
type Layout struct {
	Version   uint64
	Voters    []wire.NodeID // alive or not
	Standbys  []wire.NodeID // live ones. They hold what voters do, since a cluster may be recovered from one
	Keepers   []wire.NodeID // live nodes that take chunks
	Others    []wire.NodeID // live nodes that may only be read from
	Retention wire.Retention
}

// normalized copies the lists of nodes and sorts them.
func (l Layout) normalized() Layout {
	for _, nodes := range []*[]wire.NodeID{&l.Voters, &l.Standbys, &l.Keepers, &l.Others} {
		*nodes = slices.Compact(slices.Sorted(slices.Values(*nodes)))
	}
	return l
}

func (l Layout) sameNodes(other Layout) bool {
	return slices.Equal(l.Voters, other.Voters) && slices.Equal(l.Standbys, other.Standbys) &&
		slices.Equal(l.Keepers, other.Keepers) && slices.Equal(l.Others, other.Others)
}

func (l Layout) majority() int { return len(l.Voters)/2 + 1 }

func (l Layout) live(node wire.NodeID) bool {
	return slices.Contains(l.Keepers, node) || slices.Contains(l.Others, node)
}

// ranked orders nodes by rendezvous hash, so a node that comes or goes moves only its own share of the chunks.
func ranked(nodes []wire.NodeID, hash wire.Hash) []wire.NodeID {
	seed := xxh3.Hash(hash[:])
	return slices.SortedFunc(slices.Values(nodes), func(a, b wire.NodeID) int {
		return cmp.Or(cmp.Compare(xxh3.HashStringSeed(string(b), seed), xxh3.HashStringSeed(string(a), seed)), cmp.Compare(a, b))
	})
}

// homes gives the nodes where a chunk belongs. A dead voter is excused while a majority lives.
func (l Layout) homes(c store.Chunk) []wire.NodeID {
	if c.Owner.Purpose != wire.ForControl {
		return ranked(l.Keepers, c.Hash)[:min(copies, len(l.Keepers))]
	}
	voters := ranked(l.Voters, c.Hash)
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
	for _, node := range slices.Concat(l.homes(c), ranked(slices.Concat(l.Keepers, l.Others), c.Hash), l.Voters) {
		if !seen[node] {
			seen[node] = true
			order = append(order, node)
		}
	}
	return order
}
