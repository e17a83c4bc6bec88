package coordinator

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

// attempt is an attempt that holds a slot on a node that is up.
type attempt struct {
	wire.Attempt
	job      *job // nil if the job was gone when the attempt was adopted
	node     *node
	began    time.Time
	memory   int64
	progress wire.Progress
	killed   bool // it has been told to stop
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

func (c *Core) track(n *node, what wire.Attempt, began time.Time) *attempt {
	a := &attempt{Attempt: what, job: c.job(what.Job), node: n, began: began}
	n.link.attempts = append(n.link.attempts, a)
	if j := a.job; j != nil {
		a.memory = j.taskMemory(a.Task.Kind)
		j.attempts = append(j.attempts, a)
		j.running[a.Task]++
		j.requeue(a.Task)
	}
	return a
}

func (c *Core) nextID() wire.AttemptID {
	c.attempts++
	return wire.AttemptID{Term: c.Term, Seq: c.attempts}
}

func (c *Core) start(j *job, id wire.TaskID, n *node) {
	assignment := wire.Assignment{Attempt: wire.Attempt{
		ID: c.nextID(), Job: j.ID, Task: id, Retry: j.Retries, Epoch: j.Epoch,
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
	c.track(n, assignment.Attempt, c.now)
	c.tell(n, j, id.Kind == wire.ReduceTask)
	n.link.orders.Start = append(n.link.orders.Start, assignment)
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
	a := c.track(n, running.Attempt, c.now.Add(-running.Elapsed))
	if a.job == nil || !a.job.Accepts(a.Attempt) {
		c.kill(a)
	}
}

// kill tells an attempt to stop. It keeps its slot until it has.
func (c *Core) kill(a *attempt) {
	if a.killed {
		return
	}
	a.node.link.orders.Kill = append(a.node.link.orders.Kill, a.ID)
	a.discount()
}

// discount stops counting on an attempt to finish its task.
func (a *attempt) discount() {
	if a.job != nil && !a.killed {
		decrement(a.job.running, a.Task)
		a.job.requeue(a.Task)
	}
	a.killed = true
}

func (c *Core) drop(a *attempt) {
	same := func(other *attempt) bool { return other == a }
	a.node.link.attempts = slices.DeleteFunc(a.node.link.attempts, same)
	if a.job != nil {
		a.job.attempts = slices.DeleteFunc(a.job.attempts, same)
	}
	a.discount()
}

// KillTask stops a task's running attempts. It runs again, and nothing is counted against it.
func (c *Core) KillTask(id wire.JobID, task wire.TaskID) error {
	if c.state.Job(id) == nil {
		return raftfsm.UnknownJob(id)
	}
	j := c.job(id)
	if j == nil || j.running[task] == 0 {
		return wire.Errorf(wire.NotFound, "job %s is not running task %s", id, task).Fix(`"mrnode status %s" lists its running tasks.`, id)
	}
	for _, a := range j.attempts {
		if a.Task == task {
			c.kill(a)
		}
	}
	return nil
}

// ended frees an attempt's slot at once. Its task stays out of the queue until the outcome is in the log.
func (c *Core) ended(n *node, outcome wire.Outcome) {
	outcome.Node = n.id
	j := c.job(outcome.Attempt.Job)
	if j != nil && j.Accepts(outcome.Attempt) && (outcome.Ending != wire.Starved || j.Task(outcome.Attempt.Task).Interrupted(outcome.Attempt.ID)) {
		outcome.Rivals = j.running[outcome.Attempt.Task]
		if a := n.link.attempt(outcome.Attempt.ID); a != nil && !a.killed {
			outcome.Rivals--
		}
		n.recording++
		j.recording[outcome.Attempt.Task]++
		j.requeue(outcome.Attempt.Task)
		c.propose(raftfsm.Command{Outcome: &outcome})
	} else {
		n.link.orders.Ack = append(n.link.orders.Ack, outcome.Attempt.ID)
	}
	if a := n.link.attempt(outcome.Attempt.ID); a != nil {
		if outcome.Ending == wire.Succeeded && !a.killed {
			c.noteOvertaken(a)
			c.judgeNodes(n, j.Task(a.Task))
		}
		c.drop(a)
	}
}

func (c *Core) recorded(outcome wire.Outcome) {
	n := c.node(outcome.Node)
	n.recording--
	// An attempt that the leader took for interrupted may have lived on, and its real end is still to come.
	if n.up() && n.link.attempt(outcome.Attempt.ID) == nil {
		n.link.orders.Ack = append(n.link.orders.Ack, outcome.Attempt.ID)
	}
	if j := c.job(outcome.Attempt.Job); j != nil {
		decrement(j.recording, outcome.Attempt.Task)
		j.requeue(outcome.Attempt.Task)
	}
}

// noteOvertaken marks as slow the nodes whose attempts began before the winner and are still running.
func (c *Core) noteOvertaken(winner *attempt) {
	j := winner.job
	for _, a := range j.attempts {
		if a.Task == winner.Task && !a.killed && a.began.Before(winner.began) && !slices.Contains(j.slow, a.node.id) {
			j.slow = append(j.slow, a.node.id)
			j.chooseHomes()
		}
	}
}

// judgeNodes gives a strike to each other node that failed the task that winner has finished, and takes one off the winner.
func (c *Core) judgeNodes(winner *node, task *raftfsm.Task) {
	winner.strikes = max(0, winner.strikes-1)
	for _, setback := range task.Setbacks {
		n := c.node(setback.Node)
		if n != nil && n != winner && (setback.Ending == wire.Failed || setback.Ending == wire.Faulted) {
			c.strike(n)
		}
	}
}

func decrement[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] <= 0 {
		delete(counts, key)
	}
}
