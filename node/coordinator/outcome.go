package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// ended takes the end of an attempt. Its task stays out of the queue until the outcome is in the log.
func (c *Core) ended(n *node, outcome wire.Outcome) {
	what, yield := outcome.Attempt, outcome.Yield
	outcome.Node, outcome.Yield = n.id, nil
	j, a := c.job(what.Job), n.link.attempt(what.ID)
	live := a != nil && !a.killed
	matters := j != nil && j.caresFor(outcome)
	if matters {
		if outcome.Rivals = len(j.running[what.Task]); live {
			outcome.Rivals--
		}
		c.record(n, j, outcome)
	} else {
		c.witness(a, outcome.Ending)
		c.acknowledge(n, what.ID)
	}
	if matters && live && outcome.Ending == wire.Succeeded {
		c.noteOvertaken(a)
		c.judgeNodes(n, j.Task(a.Task))
		c.noteYield(j, n, yield)
	}
	if a == nil {
		return
	}
	c.drop(a)
	// The outcome may open the job's next step. Until that is known the job keeps the slot, or it might never get it back.
	if matters && live && j.stage.Job.Waiting() == 0 {
		a.slot.Preemptible, n.lingering = false, append(n.lingering, a)
	} else {
		c.release(a)
	}
}

// caresFor reports whether an outcome would change the job's state.
func (j *job) caresFor(o wire.Outcome) bool {
	what := o.Attempt
	return j.Redeems(o) || j.Accepts(what) && (o.Ending != wire.Starved || j.Task(what.Task).EndedAs(what.ID, wire.Interrupted))
}

func (c *Core) record(n *node, j *job, outcome wire.Outcome) {
	n.recording++
	j.recording[outcome.Attempt.Task]++
	c.requeue(j, outcome.Attempt.Task)
	// While more of its step's tasks wait for a slot, a success opens nothing.
	if command := (raftfsm.Command{Outcome: &outcome}); outcome.Ending == wire.Succeeded && j.queues[outcome.Attempt.Task.Kind].Len() > 0 {
		c.proposeAtLeisure(command)
	} else {
		c.propose(command)
	}
}

func (c *Core) acknowledge(n *node, id wire.AttemptID) {
	o := c.ordersFor(n)
	o.Ack = append(o.Ack, id)
}

func (c *Core) recorded(outcome wire.Outcome) {
	n, what := c.node(outcome.Node), outcome.Attempt
	n.recording--
	// An attempt whose end the leader wrote itself may have lived on, and its real end is still to come.
	if n.up() && n.link.attempt(what.ID) == nil && outcome.Ending != wire.Preempted {
		c.acknowledge(n, what.ID)
	}
	if i := slices.IndexFunc(n.lingering, func(a *attempt) bool { return a.ID == what.ID }); i >= 0 {
		c.release(n.lingering[i])
		n.lingering = slices.Delete(n.lingering, i, i+1)
	}
	if j := c.job(what.Job); j != nil {
		decrement(j.recording, what.Task)
		c.requeue(j, what.Task)
	}
}

// noteOvertaken marks as slow the nodes whose attempts began before the winner and are still running.
func (c *Core) noteOvertaken(winner *attempt) {
	j := winner.job
	for _, a := range j.running[winner.Task] {
		if a.slot.Began.Before(winner.slot.Began) && !slices.Contains(j.stage.Slow, a.node.id) {
			j.stage.Slow = append(j.stage.Slow, a.node.id)
			c.chooseHomes(j)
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
