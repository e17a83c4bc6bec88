package coordinator

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/scheduler"
	"mrnode/node/seats"
)

// offerNodes describes the nodes to the scheduler.
func (c *Core) offerNodes() {
	// With no voter to spare, the loss of any would stop other nodes too.
	brittle := len(c.state.Members) > 1 && seats.Margin(c.seatNodes()) <= 0
	offers := make([]*scheduler.Node, len(c.nodes))
	for i, n := range c.nodes {
		offer := &n.slots
		offer.Slots, offer.Fit, offer.Resting, offer.Vital = 0, n.takes(wire.MapTask), n.resting(), brittle && n.votes()
		if n.member != nil {
			offer.Zone, offer.Memory = n.zone(), n.member.TaskMemory
		}
		if n.admitted() {
			offer.Slots = n.member.Slots
		}
		offers[i] = offer
	}
	c.cluster.SetNodes(offers)
}

// shareOf gives what the stages of one pipeline have in common for the scheduler.
func (c *Core) shareOf(root wire.JobID) *scheduler.Job {
	if i := slices.IndexFunc(c.jobs, func(j *job) bool { return j.Root == root }); i >= 0 {
		return c.jobs[i].stage.Job
	}
	return &scheduler.Job{ID: root}
}

// offerJobs describes to the scheduler the jobs that may have tasks to run.
func (c *Core) offerJobs() {
	for _, j := range c.jobs {
		j.stage.Job.Stages = nil
	}
	var shares []*scheduler.Job
	for _, j := range c.jobs {
		if _, ready := j.Step(); !ready {
			continue
		}
		share, root := j.stage.Job, c.state.Job(j.Root)
		if share.Stages = append(share.Stages, &j.stage); len(share.Stages) > 1 {
			continue
		}
		settings := &root.Spec.Settings
		share.Pool, share.Priority, share.MaxSlots = c.state.Pools.For(&root.Spec), settings.Priority, settings.MaxSlots
		share.Paused, share.Ended = settings.Paused, !root.Active()
		for _, stage := range c.state.Pipeline(root) {
			share.Begun = share.Begun || stage.Steps[wire.PlanTask].Done > 0
		}
		shares = append(shares, share)
	}
	c.cluster.SetJobs(shares, c.state.Pools)
}

// fetchRate is the bytes a second at which a map is taken to fetch input that its node lacks.
const fetchRate = 128 << 20

// offerStep describes to the scheduler the step that a job has reached.
func (c *Core) offerStep(j *job) {
	kind, _ := j.Step()
	stage := &j.stage
	if kind != j.offered || j.hostsChanged {
		var hosts, guests []*scheduler.Node
		for _, n := range j.hosts {
			if n.takes(kind) {
				hosts = append(hosts, &n.slots)
			}
		}
		for _, covered := range j.Coverage {
			if n := j.readers[covered.Node]; n != nil && n.readsOwn() {
				guests = append(guests, &n.slots)
			}
		}
		stage.Allow(hosts, guests)
		j.offered, j.hostsChanged, stage.Backups = kind, false, nil
	}
	stage.Queue, stage.Memory, stage.Fetch = nil, j.taskMemory(kind), 0
	if c.mayStart(j) {
		stage.Queue = &j.queues[kind]
	}
	if kind == wire.MapTask {
		// A wait ends on a tick, so a shorter one would cost more than it saves.
		seconds := float64(j.Plan.InputBytes) / float64(j.Plan.Maps) / fetchRate
		stage.Fetch = time.Duration(seconds * float64(time.Second)).Truncate(c.Timing.Tick())
	}
}

// mayStart reports whether tasks of the job's step may be given slots now.
func (c *Core) mayStart(j *job) bool {
	switch kind, ok := j.Step(); {
	case !ok || c.awaitsMirror(j, kind):
		return false
	case kind == wire.ReduceTask:
		return len(j.losing) == 0 && (j.Epoch < fragileEpoch || !j.owesCopies())
	case kind == wire.CleanupTask: // not while others could still write what it removes
		return !slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.Task.Kind != wire.CleanupTask })
	default:
		return true
	}
}

// assign fills the free slots.
func (c *Core) assign() {
	for _, slot := range c.cluster.Assign(c.now) {
		c.start(c.job(slot.Stage.ID), slot)
	}
}

// preempt stops the attempts whose slots others have a better right to.
func (c *Core) preempt() {
	for _, slot := range c.cluster.Preempt(c.now) {
		n := c.node(slot.Node.ID)
		a := n.link.attempts[slices.IndexFunc(n.link.attempts, func(a *attempt) bool { return a.slot == slot })]
		// It enters the log at once, so that it is remembered whatever becomes of the node's answer.
		if len(a.job.running[a.Task]) == 1 {
			c.record(n, a.job, wire.Outcome{Attempt: a.Attempt, Node: n.id, Ending: wire.Preempted})
		}
		c.kill(a)
	}
}

// queueBackups offers a second attempt for each task whose only one straggles or is on a draining node.
func (c *Core) queueBackups(j *job) {
	j.stage.Backups = nil
	kind := j.offered
	if !j.Spec.Settings.Speculate || kind != wire.MapTask && kind != wire.ReduceTask {
		return
	}
	if c.cluster.Full() && j.stage.Queue.Len() > 0 {
		return // no slot is spare, or likely to be before the next tick
	}
	for _, a := range j.attempts {
		// A delay within the patience may be the network's, and a backup would cross the same network.
		age := c.now.Sub(a.slot.Began)
		lags := age >= c.Timing.Patience && scheduler.Straggles(j.Steps[kind].Pace, age, a.progress) || len(c.draining) > 0 && a.node.draining()
		if !lags || a.killed || a.Task.Kind != kind || len(j.running[a.Task]) > 1 || j.recording[a.Task] > 0 {
			continue
		}
		task := *c.describe(j, a.Task)
		// A slow node is not barred: the scheduler takes it last, and it may be the only other one.
		task.Never = slices.Concat(task.Avoid, []wire.NodeID{a.node.id})
		if j.stage.Backups == nil {
			j.stage.Backups = &scheduler.Queue{}
		}
		j.stage.Backups.Put(a.Task.Index, &task)
	}
}

// Sharing describes the pools.
func (c *Core) Sharing() wire.Sharing { return c.cluster.Sharing(c.state.Pools) }
