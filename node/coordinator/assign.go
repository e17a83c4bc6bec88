package coordinator

import (
	"slices"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/scheduler"
	"mrnode/node/seats"
	"mrnode/raftfsm"
)

// assign fills the free slots: first with waiting tasks, and what is left with backups.
func (c *Core) assign() {
	var ready []*job
	for _, j := range c.jobs {
		if j.mayStart() {
			ready = append(ready, j)
		} else {
			j.stuck = time.Time{}
		}
	}
	if len(ready) == 0 {
		return
	}
	offers := c.offers()
	c.fill(ready, offers, func(j *job, kind wire.TaskKind) *scheduler.Queue { return &j.queues[kind] })
	c.fill(ready, offers, c.backups)
	for _, j := range ready {
		c.failIfStuck(j)
	}
}

// mayStart reports whether tasks of the job's step may be given slots now.
func (j *job) mayStart() bool {
	switch kind, ok := j.Step(); {
	case !ok:
		return false
	case kind == wire.ReduceTask:
		return len(j.losing) == 0 && (j.Epoch < fragileEpoch || j.uncopied == 0)
	case kind == wire.CleanupTask: // not while others could still write what it removes
		return !slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.Task.Kind != wire.CleanupTask })
	default:
		return true
	}
}

// brittle reports whether the loss of any voter would stop other nodes too.
func (c *Core) brittle() bool { return len(c.state.Members) > 1 && seats.Margin(c.seatNodes()) <= 0 }

// offers describes the nodes that are up to the scheduler.
func (c *Core) offers() map[*node]*scheduler.Node {
	brittle := c.brittle()
	offers := make(map[*node]*scheduler.Node, len(c.nodes))
	for _, n := range c.nodes {
		if !n.admitted() {
			continue
		}
		offer := &scheduler.Node{
			ID: n.id, Slots: n.member.Slots, Running: len(n.link.attempts), Memory: n.member.TaskMemory,
			Resting: n.resting(), Vital: brittle && n.votes(),
		}
		for _, a := range n.link.attempts {
			offer.Memory -= a.memory
			offer.Suspect = offer.Suspect || a.job != nil && a.job.suspect(a.Task)
		}
		offers[n] = offer
	}
	return offers
}

func (c *Core) fill(ready []*job, offers map[*node]*scheduler.Node, queueOf func(*job, wire.TaskKind) *scheduler.Queue) {
	var demands []*scheduler.Job
	for _, j := range ready {
		kind, _ := j.Step()
		demand := &scheduler.Job{ID: j.ID, Running: len(j.attempts), Memory: j.taskMemory(kind), Slow: j.slow, Queue: queueOf(j, kind)}
		if demand.Queue.Len() == 0 {
			continue
		}
		for _, n := range j.hosts {
			if n.takes(kind) {
				demand.Nodes = append(demand.Nodes, offers[n])
			}
		}
		for _, covered := range j.Coverage {
			if n := j.readers[covered.Node]; n != nil && n.readsOwn() && !slices.Contains(demand.Nodes, offers[n]) {
				demand.Guests = append(demand.Guests, offers[n])
			}
		}
		demands = append(demands, demand)
	}
	for _, assignment := range scheduler.Assign(demands) {
		j := c.job(assignment.Job)
		kind, _ := j.Step()
		c.start(j, wire.TaskID{Kind: kind, Index: assignment.Task}, c.node(assignment.Node))
	}
}

// backups queues a second attempt for each task whose only one straggles or is on a draining node.
func (c *Core) backups(j *job, kind wire.TaskKind) *scheduler.Queue {
	var queue scheduler.Queue
	if !j.Spec.Settings.Speculate || kind != wire.MapTask && kind != wire.ReduceTask {
		return &queue
	}
	for _, a := range j.attempts {
		if a.killed || a.Task.Kind != kind || j.running[a.Task] > 1 || j.recording[a.Task] > 0 {
			continue
		}
		// A delay within the patience may be the network's, and a backup would cross the same network.
		age := c.now.Sub(a.began)
		if a.node.draining() || age >= c.Timing.Patience && scheduler.Straggles(j.Steps[kind].Pace, age, a.progress) {
			task := j.describe(a.Task)
			// A slow node is not barred: the scheduler takes it last, and it may be the only other one.
			task.Never = slices.Concat(task.Avoid, []wire.NodeID{a.node.id})
			queue.Put(task)
		}
	}
	return &queue
}

// stuckPatiences is how long a job waits on a cause that is unlikely to pass by itself.
const stuckPatiences = 60

func (c *Core) failIfStuck(j *job) {
	var cause *wire.Error
	if j.Active() && !j.Sealed {
		_, cause = c.waitingFor(j)
	}
	switch {
	case cause == nil:
		j.stuck = time.Time{}
	case j.stuck.IsZero():
		j.stuck = c.now
	case c.now.Sub(j.stuck) >= c.after(stuckPatiences):
		j.stuck = time.Time{}
		c.propose(raftfsm.Command{Stop: &raftfsm.Stop{Run: j.Run(), Error: cause}})
	}
}

// waitingFor says why nothing of a job is running, if so, and what it fails with if that lasts.
func (c *Core) waitingFor(j *job) (string, *wire.Error) {
	kind, active := j.Step()
	switch {
	case !active || len(j.attempts)+len(j.recording) > 0:
		return "", nil
	case !c.settled:
		return "the new leader to hear from the nodes", nil
	case !j.mayStart():
		return "map output to be copied or made again", nil
	case len(j.awaited()) > 0:
		return "nodes whose own files are still to be read: " + someOf(j.awaited()), nil
	case len(j.hosts) == 0:
		return "a node that can run it: " + c.NoHost(&j.Spec).Message, nil
	}
	var excuses, fullDisks []string
	for _, n := range j.hosts {
		switch {
		case n.takes(kind):
			excuses = append(excuses, n.name()+" is busy")
		case !n.admitted():
			excuses = append(excuses, n.name()+" is not answering")
		case n.link.health.Disk != "":
			fullDisks = append(fullDisks, n.name()+": "+n.link.health.Disk)
		case n.draining():
			excuses = append(excuses, n.name()+" is draining")
		default:
			excuses = append(excuses, n.name()+" cannot reach the leader")
		}
	}
	takers := slices.ContainsFunc(j.hosts, func(n *node) bool { return n.takes(kind) })
	if !takers && len(fullDisks) > 0 {
		return "disk space: " + someOf(fullDisks), wire.Errorf(wire.DiskFault, "no node has a disk that can take its work (%s)", someOf(fullDisks)).
			Fix(`Free some space or add a node. Then run "mrnode retry %s", or submit it again if its work was deleted to make room.`, j.Root)
	}
	expendable := func(n *node) bool { return n.takes(kind) && (!n.votes() || !c.brittle()) }
	if id, found := j.firstSuspect(kind); found && takers && !slices.ContainsFunc(j.hosts, expendable) {
		return "a node that the cluster could bear to lose, since nodes have died under task " + id.String(), c.state.KillsNodes(j.Job, id)
	}
	return "a free slot: " + someOf(slices.Concat(excuses, fullDisks)), nil
}

func (j *job) firstSuspect(kind wire.TaskKind) (wire.TaskID, bool) {
	for index := range j.Steps[kind].Tasks {
		if id := (wire.TaskID{Kind: kind, Index: index}); j.Needs(id) && j.suspect(id) {
			return id, true
		}
	}
	return wire.TaskID{}, false
}

// someOf joins the first few of a list that may be as long as the roster.
func someOf(items []string) string {
	const few = 5
	if len(items) > few {
		items = append(slices.Clone(items[:few]), "and others")
	}
	return strings.Join(items, "; ")
}

// Refusal says why the roster can't run a job, or returns nil if it can.
func (c *Core) Refusal(spec *wire.JobSpec) *wire.Error {
	if spec.Reads(wire.Each) {
		for _, member := range c.state.Selected(spec) {
			if obstacle := scheduler.OwnObstacle(&member.Profile, spec); obstacle != nil {
				return wire.Errorf(obstacle.Code, "node %s %s", member.Name, obstacle.Message).
					Fix("%s To leave a node out, select the others with --on.", obstacle.Remedy)
			}
		}
	}
	if none := c.NoHost(spec); none != nil {
		return wire.Errorf(none.Code, "no node can run the job: %s", none.Message).Fix("%s", none.Remedy)
	}
	return nil
}

// NoHost explains why no member can run a job, or returns nil if one can.
func (c *Core) NoHost(spec *wire.JobSpec) *wire.Error {
	if len(c.state.Members) == 0 {
		return wire.Errorf(wire.Unavailable, "the cluster is still forming").Fix("Try again in a moment.")
	}
	var obstacles []string
	remedy := ""
	for _, member := range c.state.Members {
		obstacle := scheduler.Obstacle(&member.Profile, spec)
		if obstacle == nil {
			return nil
		}
		obstacles, remedy = append(obstacles, member.Name+" "+obstacle.Message), obstacle.Remedy
	}
	return wire.Errorf(wire.Denied, "%s", someOf(obstacles)).Fix("%s", remedy)
}

// Inspectors lists the nodes that are up and could check a job's locations, this one first.
func (c *Core) Inspectors(spec *wire.JobSpec) []wire.NodeID {
	var ids []wire.NodeID
	for _, n := range c.nodes {
		switch {
		case !n.admitted() || scheduler.Obstacle(&n.member.Profile, spec) != nil:
		case n.id == c.Self:
			ids = slices.Insert(ids, 0, n.id)
		default:
			ids = append(ids, n.id)
		}
	}
	return ids
}

// Describers lists the nodes to ask for a program's blueprint. A job may wait for the nodes that it selects,
// so if none of those is up, any that can start the program will do.
func (c *Core) Describers(spec *wire.JobSpec) []wire.NodeID {
	if ids := c.Inspectors(spec); len(ids) > 0 {
		return ids
	}
	return c.Inspectors(&wire.JobSpec{Platforms: spec.Platforms, Script: spec.Script})
}
