package scheduler

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
)

// Host is a member that can run a job, whether or not it can now.
type Host struct {
	ID    wire.NodeID
	Slots int
	Fit   bool // it takes the job's work now
}

// Gathering says which node pulls each partition while the maps run, and so is where its reduce should go.
//
// Partitions are dealt evenly at first. One moves when a map leaves most of its input so far on another node.
type Gathering struct {
	Homes []wire.NodeID // by partition; all empty if no host is fit

	moved map[int]wire.NodeID
	quota map[wire.NodeID]int // the most partitions that each fit host may have

	// The bytes of a partition so far are even plus its own excess.
	even   int64
	excess map[int]int64
}

// Deal gives the partitions their homes, and reports whether any has changed.
//
// They are dealt over all the hosts' slots, and only those that fall to an unfit host are dealt again.
// So a loss moves no other partition, and a new leader arrives at the same homes, but for those that had moved.
func (g *Gathering) Deal(job wire.JobID, partitions int, hosts []Host) bool {
	slots := 0
	for _, host := range hosts {
		slots += host.Slots
	}
	all, fit := make([]int32, 0, slots), make([]int32, 0, slots) // for each slot, the index of its host
	for slot, dealt := 0, true; dealt; slot++ {
		dealt = false
		for i, host := range hosts {
			if slot >= host.Slots {
				continue
			}
			dealt, all = true, append(all, int32(i))
			if host.Fit {
				fit = append(fit, int32(i))
			}
		}
	}
	if g.moved == nil {
		g.moved, g.excess = map[int]wire.NodeID{}, map[int]int64{}
	}
	g.quota = make(map[wire.NodeID]int, len(hosts))
	for _, host := range hosts {
		if host.Fit && len(fit) > 0 {
			g.quota[host.ID] = (partitions*host.Slots + len(fit) - 1) / len(fit)
		}
	}
	homes, redealt := make([]wire.NodeID, partitions), 0
	for p := 0; p < partitions && len(fit) > 0; p++ {
		// Starting at the job's ID keeps jobs with one reducer from all choosing the same node.
		host := hosts[all[(int(job%wire.JobID(len(all)))+p)%len(all)]]
		if !host.Fit {
			host = hosts[fit[redealt%len(fit)]]
			redealt++
		}
		if homes[p] = host.ID; g.quota[g.moved[p]] > 0 {
			homes[p] = g.moved[p]
		}
	}
	changed := !slices.Equal(homes, g.Homes)
	g.Homes = homes
	return changed
}

// worthMoving is the least input for whose sake a partition moves.
const worthMoving = 1 << 20

// Note takes the sizes of the partitions that a map has left on a node, and returns those whose home it changes.
// A home is taken to have pulled what earlier maps made, so one moves only if the node would have far less to pull.
func (g *Gathering) Note(node wire.NodeID, yield wire.Yield) (changed []int) {
	heavy := slices.DeleteFunc(slices.Clone(yield.Heavy), func(h wire.Heavy) bool { return h.Partition < 0 || h.Partition >= len(g.Homes) })
	draws := func(p int, bytes int64) bool {
		return bytes >= worthMoving && bytes > 2*(g.even+g.excess[p]) && g.Homes[p] != node && g.quota[node] > 0
	}
	move := func(p int, to wire.NodeID) { g.Homes[p], g.moved[p], changed = to, to, append(changed, p) }
	for _, h := range heavy {
		drawn := draws(h.Partition, h.Bytes)
		g.excess[h.Partition] += h.Bytes - yield.Even
		if !drawn {
			continue
		}
		if own := g.partitionsOf(node); len(own) >= g.quota[node] {
			lightest := slices.MinFunc(own, func(p, q int) int { return cmp.Compare(g.excess[p], g.excess[q]) })
			if 2*(g.even+yield.Even+g.excess[lightest]) > h.Bytes {
				continue
			}
			move(lightest, g.Homes[h.Partition])
		}
		move(h.Partition, node)
	}
	if yield.Even >= worthMoving && yield.Even > 2*g.even {
		for p, room := 0, g.quota[node]-len(g.partitionsOf(node)); p < len(g.Homes) && room > 0; p++ {
			if draws(p, yield.Even) {
				move(p, node)
				room--
			}
		}
	}
	g.even += yield.Even
	return changed
}

// Settle moves a partition to a node, if that is fit.
func (g *Gathering) Settle(partition int, node wire.NodeID) {
	if g.quota[node] > 0 {
		g.Homes[partition], g.moved[partition] = node, node
	}
}

func (g *Gathering) partitionsOf(node wire.NodeID) []int {
	var own []int
	for p, home := range g.Homes {
		if home == node {
			own = append(own, p)
		}
	}
	return own
}
