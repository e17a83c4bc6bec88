// Package scheduler decides which task runs where, and which attempt makes way for another.
//
// It is pure: its decisions follow from what it has been told, the time included. It is told of changes
// one at a time, so that a decision costs the same however many tasks wait.
package scheduler

import (
	"cmp"
	"slices"
	"time"

	"mrnode/mr/wire"
)

// Cluster is the nodes' slots and the jobs that share them. The zero value has neither.
type Cluster struct {
	// Delay is how long a task leaves slots to other jobs for the sake of a node with its input, and again for its zone.
	Delay time.Duration

	slots  int     // on the nodes that take work
	free   []*Node // those with a free slot, emptiest first
	pools  []*pool // by name
	claims []*claim
	level  float64 // as of the last [Cluster.Preempt]. It only decides how shares are rounded, so it may lag

	now     time.Time
	clocked time.Time // when the jobs' clocks last ran
	turns   uint64    // how many slots have been given out
	round   uint64    // a job that is passed over stays so until this rises
}

// Node is a node's slots. Call [Cluster.SetNodes] after changing a field.
type Node struct {
	ID      wire.NodeID
	Zone    string
	Slots   int   // none while it is down
	Memory  int64 // its budget for tasks
	Fit     bool  // it takes any job's work, so its slots count toward shares
	Resting bool  // it has failed what others finished, so it is used only by a job that has no other node
	Vital   bool  // its loss would cost the majority, so it runs no suspect task

	attempts []*Attempt
	claims   []*claim
}

// Attempt is what holds a slot.
type Attempt struct {
	Stage  *Stage // nil if its job is gone
	Task   int
	Node   *Node
	Began  time.Time
	Memory int64

	Preemptible bool
	Suspect     bool // two never share a node, so that an innocent one is not blamed with a killer
	leaving     bool
}

// SetNodes says which nodes there are.
func (c *Cluster) SetNodes(nodes []*Node) {
	c.slots, c.free = 0, nil
	for _, node := range nodes {
		if node.Fit {
			c.slots += node.Slots
		}
		if len(node.attempts) < node.Slots {
			c.free = append(c.free, node)
		}
	}
	slices.SortFunc(c.free, emptiest)
	c.resolveQuotas()
}

// Full reports whether no slot is free.
func (c *Cluster) Full() bool { return len(c.free) == 0 }

func emptiest(a, b *Node) int {
	if order := cmp.Compare(len(a.attempts)*b.Slots, len(b.attempts)*a.Slots); order != 0 {
		return order
	}
	return cmp.Compare(a.ID, b.ID)
}

// setAttempts keeps the node's place among the free ones.
func (c *Cluster) setAttempts(node *Node, attempts []*Attempt) {
	if i, found := slices.BinarySearchFunc(c.free, node, emptiest); found {
		c.free = slices.Delete(c.free, i, i+1)
	}
	node.attempts = attempts
	if len(attempts) < node.Slots {
		i, _ := slices.BinarySearchFunc(c.free, node, emptiest)
		c.free = slices.Insert(c.free, i, node)
	}
}

// Adopt takes an attempt that is running already.
func (c *Cluster) Adopt(a *Attempt) {
	c.setAttempts(a.Node, append(a.Node.attempts, a))
	if a.Stage == nil {
		return
	}
	job := a.Stage.Job
	i := len(job.attempts)
	for i > 0 && job.attempts[i-1].Began.After(a.Began) {
		i--
	}
	job.attempts, job.Begun = slices.Insert(job.attempts, i, a), true
	job.count(1, 1)
}

// Stop notes that an attempt has been told to stop. It holds its slot until it is released.
func (a *Attempt) Stop() { a.setLeaving(true) }

func (a *Attempt) setLeaving(leaving bool) {
	switch {
	case a.Stage == nil || a.leaving == leaving:
	case leaving:
		a.Stage.Job.count(-1, 0)
	default:
		a.Stage.Job.count(1, 0)
	}
	a.leaving = leaving
}

// Release frees an attempt's slot.
func (c *Cluster) Release(a *Attempt) {
	a.Stop()
	c.setAttempts(a.Node, without(a.Node.attempts, a))
	if a.Stage != nil {
		job := a.Stage.Job
		job.attempts = without(job.attempts, a)
		job.count(0, -1)
	}
}

// load is what is taken of a node.
type load struct {
	slots  int
	memory int64
}

// load counts the node's attempts and the claims on it; those attempts that are leaving only if asked to.
func (n *Node) load(leaving bool) load {
	var l load
	for _, a := range n.attempts {
		if leaving || !a.leaving {
			l = load{l.slots + 1, l.memory + a.Memory}
		}
	}
	for _, claim := range n.claims {
		l = load{l.slots + 1, l.memory + claim.memory}
	}
	return l
}

// holds reports whether a task fits beside a load. An idle node takes one of any size, or a job planned for larger nodes would never end.
func (n *Node) holds(l load, memory int64) bool {
	return l.slots < n.Slots && (l.slots == 0 || l.memory+memory <= n.Memory)
}

func (n *Node) runsSuspect() bool {
	return slices.ContainsFunc(n.attempts, func(a *Attempt) bool { return a.Suspect })
}

func without[T comparable](items []T, item T) []T {
	i := slices.Index(items, item)
	return slices.Delete(items, i, i+1)
}
