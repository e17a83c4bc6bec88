package coordinator

import (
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

// copies is the map output of a job that other nodes are to copy: what only draining nodes hold, and what is held
// once and would be costly to lose, which is a fragile job's and any that only one node could make again.
type copies struct {
	exposed      []int       // maps to look at, in turn
	copying      map[int]int // by map: copies under way
	copiesFailed map[int]int
}

func (j *job) owesCopies() bool { return len(j.exposed)+len(j.copying) > 0 }

// expose has a map looked at, if any of its job's could need a copy.
func (c *Core) expose(j *job, index int) {
	if c.mayNeedCopies(j) {
		j.exposed = append(j.exposed, index)
	}
}

func (c *Core) mayNeedCopies(j *job) bool {
	return j.shuffling() && (len(j.Coverage) > 0 || j.Epoch >= fragileEpoch || len(c.draining) > 0)
}

func (c *Core) exposeAll(j *job) {
	j.exposed = nil
	if !c.mayNeedCopies(j) {
		return
	}
	for index, task := range j.Steps[wire.MapTask].Tasks {
		if len(task.Holders) > 0 {
			j.exposed = append(j.exposed, index)
		}
	}
}

// copyMaps orders the copies that a job lacks, for as long as nodes have room for more.
func (c *Core) copyMaps(j *job) {
	for len(j.exposed) > 0 && (!j.shuffling() || c.copyMap(j, j.exposed[0])) {
		j.exposed = j.exposed[1:]
	}
}

// copyMap orders a copy of a map's output if it lacks one that it could get. It reports false if that has to wait.
func (c *Core) copyMap(j *job, index int) bool {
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
	if wanted <= 0 || len(source.Holders) == 0 || j.copying[index] > 0 || j.copiesFailed[index] >= maxCopyFailures {
		return true
	}
	var target *node
	for _, n := range j.takers {
		if !slices.Contains(source.Holders, n.id) && (target == nil || len(n.link.copies) < len(target.link.copies)) {
			target = n
		}
	}
	if target == nil || len(target.link.copies) >= maxCopies {
		return target == nil
	}
	j.copying[index]++
	target.link.copies = append(target.link.copies, source.Output)
	o := c.ordersFor(target)
	o.Copy = append(o.Copy, source)
	return true
}

func (c *Core) copied(n *node, copied orders.Copied) {
	if copied.OK {
		c.propose(raftfsm.Command{Hold: &raftfsm.Hold{Output: copied.Output, Node: n.id}})
		return
	}
	if j := c.job(copied.Output.Job); j != nil {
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
		if j.ID == output.Job {
			decrement(j.copying, output.Map)
			c.expose(j, output.Map)
		}
		if j.ID == output.Job || j.owesCopies() { // any of them may have been waiting for this node
			c.touch(j)
		}
	}
}

// drained reports whether a draining node can stop without costing the cluster anything. One that is only
// leaving does not wait for its chunks, which have other copies, nor for a seat that no one else can fill.
func (c *Core) drained(n *node) bool {
	if !c.settled || c.shaken || !n.admitted() || !n.draining() || len(n.link.attempts) > 0 || n.recording > 0 || c.owesSeat(n) {
		return false
	}
	for _, j := range c.jobs {
		if j.owesCopies() || n.readsOwn() && j.NeedsNode(n.member.Name) {
			return false
		}
	}
	return n.link.health.Leaving || n.link.health.Settled == c.view.Layout
}
