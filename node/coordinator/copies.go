package coordinator

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

const (
	// fragileEpoch is the epoch from which a job's map output gets a second holder before any reduce reads it.
	// By then its maps have shown that each loss voids all its reduces.
	fragileEpoch = 3
	// maxCopies is how many outputs one node copies at once, and maxCopyFailures how often one output is tried.
	maxCopies       = 4
	maxCopyFailures = 3
)

// copyMaps has other nodes copy the map output that only draining nodes hold, or that is held once and would be
// costly to lose: a fragile job's, and any that only one node could make again.
func (c *Core) copyMaps() {
	for _, j := range c.jobs {
		if !j.copiesStale {
			continue
		}
		j.copiesStale, j.uncopied = false, 0
		if j.shuffling() && (j.thin || j.Epoch >= fragileEpoch || slices.ContainsFunc(c.nodes, (*node).draining)) {
			for index := range j.Steps[wire.MapTask].Tasks {
				c.copyMap(j, index)
			}
		}
		j.thin = j.thin && j.uncopied > 0
	}
}

func (c *Core) copyMap(j *job, index int) {
	source := c.source(j, index)
	wanted := 1
	if j.Epoch >= fragileEpoch || j.Plan.PlaceOf(index).Node != "" {
		wanted = 2
	}
	for _, holder := range source.Holders {
		if !c.node(holder).draining() {
			wanted--
		}
	}
	if wanted <= 0 || len(source.Holders) == 0 || j.copiesFailed[index] >= maxCopyFailures {
		return
	}
	targets := slices.DeleteFunc(slices.Clone(j.hosts), func(n *node) bool {
		return !n.takes(wire.MapTask) || slices.Contains(source.Holders, n.id)
	})
	if len(targets) == 0 {
		return
	}
	j.uncopied++
	target := slices.MinFunc(targets, func(a, b *node) int { return cmp.Compare(len(a.link.copies), len(b.link.copies)) }).link
	if j.copying[index] == 0 && len(target.copies) < maxCopies {
		j.copying[index]++
		target.copies = append(target.copies, source.Output)
		target.orders.Copy = append(target.orders.Copy, source)
	}
}

func (c *Core) copied(n *node, copied orders.Copied) {
	if copied.OK {
		c.propose(raftfsm.Command{Hold: &raftfsm.Hold{Output: copied.Output, Node: n.id}})
		return
	}
	if j := c.job(copied.Output.Job); j != nil && j.copiesFailed != nil {
		j.copiesFailed[copied.Output.Map]++
	}
	c.copyEnded(n.id, copied.Output)
}

func (c *Core) copyEnded(id wire.NodeID, output wire.MapOutput) {
	n := c.node(id)
	if n == nil || n.link == nil {
		return
	}
	i := slices.Index(n.link.copies, output)
	if i < 0 {
		return
	}
	n.link.copies = slices.Delete(n.link.copies, i, i+1)
	for _, j := range c.jobs {
		j.copiesStale = true // any of them may have been waiting for this node
		if j.ID == output.Job {
			decrement(j.copying, output.Map)
		}
	}
}

// drained reports whether a draining node can stop without costing the cluster anything. One that is only
// leaving does not wait for its chunks, which have other copies, nor for a seat that no one else can fill.
func (c *Core) drained(n *node) bool {
	if !n.admitted() || !n.draining() || len(n.link.attempts) > 0 || n.recording > 0 || c.owesSeat(n) {
		return false
	}
	for _, j := range c.jobs {
		if j.uncopied > 0 || j.copiesStale || n.readsOwn() && j.NeedsNode(n.member.Name) {
			return false
		}
	}
	return n.link.health.Leaving || n.link.health.Settled == c.view.Layout
}
