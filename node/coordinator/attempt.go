package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

// attempt is an attempt on a node that is up.
type attempt struct {
	wire.Attempt
	job      *job // nil if the job was gone when the attempt was adopted
	node     *node
	slot     *scheduler.Attempt
	progress wire.Progress
	killed   bool // it has been told to stop
	settling bool // only syncs or uploads remain
	released bool // it no longer holds its slot
}

func (a *attempt) fraction() float64 {
	if a.progress.Total <= 0 {
		return 0
	}
	return min(1, float64(a.progress.Done)/float64(a.progress.Total))
}

func (l *link) attempt(id wire.AttemptID) *attempt {
	for _, a := range l.attempts {
		if a.ID == id {
			return a
		}
	}
	return nil
}

// taskMemory is what a task of that kind counts against its node's budget.
func (j *job) taskMemory(kind wire.TaskKind) int64 {
	if j.Plan == nil || kind != wire.MapTask && kind != wire.ReduceTask {
		return 0
	}
	return j.Plan.TaskMemory
}

func (c *Core) track(n *node, what wire.Attempt, slot *scheduler.Attempt) *attempt {
	a := &attempt{Attempt: what, job: c.job(what.Job), node: n, slot: slot}
	n.link.attempts = append(n.link.attempts, a)
	if j := a.job; j != nil {
		j.attempts, j.running[a.Task] = append(j.attempts, a), append(j.running[a.Task], a)
		a.judge()
		c.requeue(j, a.Task)
	}
	return a
}

// judge tells the scheduler what follows for an attempt from its task's history.
func (a *attempt) judge() {
	if task := a.job.Task(a.Task); task != nil {
		a.slot.Suspect = task.Count(wire.Interrupted) >= suspectAfter
		a.slot.Preemptible = a.Task.Kind <= wire.ReduceTask && task.Count(wire.Preempted) < scheduler.MaxPreemptions
	}
}

func (c *Core) nextID() wire.AttemptID {
	c.attempts++
	return wire.AttemptID{Term: c.Term, Seq: c.attempts}
}

func (c *Core) start(j *job, slot *scheduler.Attempt) {
	n, id := c.node(slot.Node.ID), wire.TaskID{Kind: j.offered, Index: slot.Task}
	assignment := wire.Assignment{Attempt: wire.Attempt{
		ID: c.nextID(), Job: j.ID, Task: id, Retry: j.Retries, Epoch: j.Epoch, Issued: c.now.UnixNano(), Backup: len(j.running[id]) > 0,
	}}
	switch id.Kind {
	case wire.PlanTask:
		assignment.Fleet, assignment.Coverage = new(j.fleet()), slices.Clone(j.Coverage)
	case wire.ListTask:
		assignment.Fleet = &wire.Fleet{Slots: n.member.Slots, SlotMemory: n.member.TaskMemory / int64(n.member.Slots)}
	case wire.MapTask:
		if j.PlaceOf(id).Node != "" && j.shuffling() {
			assignment.Mirrors = j.mirrors(n, id.Index)
		}
	case wire.PublishTask:
		assignment.Manifest = new(c.state.Manifest(j.Job, c.Cluster))
	}
	c.track(n, assignment.Attempt, slot)
	c.tell(n, j, id.Kind == wire.ReduceTask)
	o := c.ordersFor(n)
	o.Start = append(o.Start, assignment)
}

// fleet sums up the roster, not the nodes that happen to be up, so that a fault does not change the plan.
func (j *job) fleet() wire.Fleet {
	var fleet wire.Fleet
	for _, n := range j.hosts {
		if each := n.member.TaskMemory / int64(n.member.Slots); fleet.Slots == 0 || each < fleet.SlotMemory {
			fleet.SlotMemory = each
		}
		fleet.Slots += n.member.Slots
	}
	return fleet
}

func (c *Core) adopt(n *node, running orders.Running) {
	what := running.Attempt
	slot := &scheduler.Attempt{Task: what.Task.Index, Node: &n.slots, Began: c.now.Add(-running.Elapsed)}
	j := c.job(what.Job)
	if j != nil {
		slot.Stage, slot.Memory = &j.stage, j.taskMemory(what.Task.Kind)
	}
	c.cluster.Adopt(slot)
	if a := c.track(n, what, slot); j == nil || !j.Accepts(what) || j.Task(what.Task).EndedAs(what.ID, wire.Preempted) {
		c.kill(a)
	}
}

// kill tells an attempt to stop. It keeps its slot until it has.
func (c *Core) kill(a *attempt) {
	if a.killed {
		return
	}
	o := c.ordersFor(a.node)
	o.Kill = append(o.Kill, a.ID)
	a.slot.Stop()
	c.discount(a)
}

// discount stops counting on an attempt to finish its task.
func (c *Core) discount(a *attempt) {
	if j := a.job; j != nil && !a.killed {
		if j.running[a.Task] = without(j.running[a.Task], a); len(j.running[a.Task]) == 0 {
			delete(j.running, a.Task)
		}
		c.requeue(j, a.Task)
	}
	a.killed = true
}

// drop forgets an attempt, but for its slot.
func (c *Core) drop(a *attempt) {
	a.node.link.attempts = without(a.node.link.attempts, a)
	if a.job != nil {
		a.job.attempts = without(a.job.attempts, a)
		c.touch(a.job)
	}
	c.discount(a)
}

func (c *Core) release(a *attempt) {
	if !a.released {
		c.cluster.Release(a.slot)
		a.released, c.freed = true, true
	}
}

// vacate passes on the slots of a node's settling attempts whose steps have tasks waiting, so that its cores
// work while its disk does. It frees no more of them than it has slots, in case the disk is the slower.
func (c *Core) vacate(n *node) {
	room := n.slots.Slots - (len(n.link.attempts) - n.link.slotsHeld())
	for _, a := range n.link.attempts {
		if room > 0 && a.settling && !a.released && !a.killed && !a.slot.Suspect && a.job.queues[a.Task.Kind].Len() > 0 {
			c.release(a)
			room--
		}
	}
}

func (l *link) slotsHeld() (n int) {
	for _, a := range l.attempts {
		if !a.released {
			n++
		}
	}
	return n
}

func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}

// KillTask stops a task's running attempts. It runs again, and nothing is counted against it.
func (c *Core) KillTask(id wire.JobID, task wire.TaskID) error {
	if c.state.Job(id) == nil {
		return raftfsm.UnknownJob(id)
	}
	j := c.job(id)
	if j == nil || len(j.running[task]) == 0 {
		return wire.Errorf(wire.NotFound, "job %s is not running task %s", id, task).Fix(`"mrnode status %s" lists its running tasks.`, id)
	}
	for _, a := range slices.Clone(j.running[task]) {
		c.kill(a)
	}
	return nil
}
