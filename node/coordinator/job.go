package coordinator

import (
	"cmp"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

// job is the leader's soft state of a job that holds work.
type job struct {
	*raftfsm.Job
	seenAs wire.JobState
	since  time.Time // when this leader first saw it so, or its lease was renewed
	stuck  time.Time // since when it has had a task that no node can take; zero if not

	queues    [wire.TaskKinds]scheduler.Queue
	attempts  []*attempt
	running   map[wire.TaskID]int // attempts that have not been told to stop
	recording map[wire.TaskID]int // outcomes on their way into the log

	hosts []*node       // the members that can run it
	slow  []wire.NodeID // those where a backup beat an attempt
	shuffle

	readers      map[string]*node // by name: the covered members that can read their own files for it
	keepers      []wire.NodeID    // the nodes over which chunks are spread
	awaitedSince map[string]time.Time
}

func (c *Core) findJob(id wire.JobID) (int, bool) {
	return slices.BinarySearchFunc(c.jobs, id, func(j *job, id wire.JobID) int { return cmp.Compare(j.ID, id) })
}

// job returns the job with that ID, or nil if it holds no work.
func (c *Core) job(id wire.JobID) *job {
	if i, found := c.findJob(id); found {
		return c.jobs[i]
	}
	return nil
}

func (c *Core) jobChanged(id wire.JobID) {
	c.viewStale = true
	logged := c.state.Job(id)
	i, found := c.findJob(id)
	if logged == nil || !logged.HoldsWork() {
		if found {
			for _, a := range c.jobs[i].attempts {
				c.kill(a)
			}
			c.jobs = slices.Delete(c.jobs, i, i+1)
			c.untell(id)
		}
		return
	}
	if !found {
		c.jobs = slices.Insert(c.jobs, i, &job{
			Job: logged, running: map[wire.TaskID]int{}, recording: map[wire.TaskID]int{}, awaitedSince: map[string]time.Time{},
		})
	}
	j := c.jobs[i]
	if j.seenAs != j.State {
		j.seenAs, j.since = j.State, c.now
	}
	if !j.Active() {
		c.untell(id)
	}
	for _, a := range j.attempts {
		if !j.Accepts(a.Attempt) {
			c.kill(a)
		}
	}
	j.restartShuffle()
	c.placeJob(j)
	j.queues = [wire.TaskKinds]scheduler.Queue{}
	for kind := range wire.TaskKinds {
		j.requeueAll(kind)
	}
}

func (c *Core) taskChanged(j *job, id wire.TaskID) {
	for _, a := range j.attempts {
		if a.Task == id && !j.Accepts(a.Attempt) {
			c.kill(a)
		}
	}
	j.shuffleChanged(id)
	j.requeue(id)
}

// placeJob works out which nodes can run a job, where its input lies and where its partitions gather.
func (c *Core) placeJob(j *job) {
	j.hosts, j.readers, j.keepers = nil, map[string]*node{}, c.keepers()
	for _, n := range c.nodes {
		if n.member != nil && scheduler.Obstacle(&n.member.Profile, &j.Spec) == nil {
			j.hosts = append(j.hosts, n)
		}
		if n.member != nil && len(j.Coverage) > 0 && scheduler.OwnObstacle(&n.member.Profile, &j.Spec) == nil {
			j.readers[n.member.Name] = n
		}
	}
	j.requeueAll(wire.ListTask)
	if j.Plan != nil && len(j.Plan.Places) > 0 {
		j.requeueAll(wire.MapTask)
	}
	j.chooseHomes()
	j.copiesStale, j.thin = true, len(j.Coverage) > 0
}

func (j *job) requeueAll(kind wire.TaskKind) {
	for index := range j.Steps[kind].Tasks {
		j.requeue(wire.TaskID{Kind: kind, Index: index})
	}
}

// requeue puts a task in its queue if nothing else is going to finish it, and takes it out if not.
func (j *job) requeue(id wire.TaskID) {
	if id.Kind >= wire.TaskKinds {
		return
	}
	if !j.Needs(id) || j.running[id] > 0 || j.recording[id] > 0 {
		j.queues[id.Kind].Remove(id.Index)
		return
	}
	j.queues[id.Kind].Put(j.describe(id))
}

// suspectAfter is how many nodes may die under a task before it is kept from where it could do most harm.
const suspectAfter = 2

func (j *job) suspect(id wire.TaskID) bool {
	task := j.Task(id)
	return task != nil && task.Count(wire.Interrupted) >= suspectAfter
}

func (j *job) describe(id wire.TaskID) scheduler.Task {
	task := scheduler.Task{Index: id.Index, Suspect: j.suspect(id)}
	for _, setback := range j.Task(id).Setbacks {
		if setback.Ending != wire.Interrupted && setback.Ending != wire.Killed {
			task.Avoid = append(task.Avoid, setback.Node)
		}
	}
	switch place := j.PlaceOf(id); {
	case place.Node != "":
		task.Pinned = true
		if n := j.readers[place.Node]; n != nil {
			task.Homes = []wire.NodeID{n.id}
		}
	case place.Owner != nil:
		task.Homes = place.Owner.Rank(j.keepers)[:min(len(j.keepers), wire.Copies)]
	case id.Kind == wire.ReduceTask && id.Index < len(j.homes) && j.homes[id.Index] != "":
		task.Homes = j.homes[id.Index : id.Index+1]
	}
	return task
}

// Renew extends the lease of a job that is uploading.
func (c *Core) Renew(id wire.JobID) error {
	if c.state.Job(id) == nil {
		return raftfsm.LeaseLapsed(id)
	}
	if j := c.job(id); j != nil && j.State == wire.JobUploading {
		j.since = c.now
	}
	return nil
}

// maxKept is how many failed and killed jobs keep their work for a retry.
const maxKept = 50

// expireJobs drops uploads whose lease has lapsed, and releases the work kept for a retry when its
// time is up or its space is needed. Each leader counts from its own election, so no clock is trusted.
func (c *Core) expireJobs() {
	kept := 0
	for _, j := range slices.Backward(c.jobs) {
		age := c.now.Sub(j.since)
		switch {
		case j.State == wire.JobUploading && age >= rpc.Lease:
			c.propose(raftfsm.Command{Abandon: new(j.ID)})
		case j.State.Ended() && !j.Released:
			if j.Last() {
				kept++
			}
			if age >= j.Spec.Settings.Keep || j.Last() && kept > maxKept || age >= c.after(stuckPatiences) && c.inTheWay(j) {
				c.propose(raftfsm.Command{Release: new(j.Run())})
			}
		}
	}
}

// inTheWay reports whether a job's kept work may be what fills a disk: a full node holds map output of it, or no node has room.
// A node that is full for its own reasons must not cost every job its retry.
func (c *Core) inTheWay(j *job) bool {
	var full []wire.NodeID
	room := false
	for _, n := range c.nodes {
		switch {
		case !n.up():
		case n.link.health.Disk != "":
			full = append(full, n.id)
		default:
			room = true
		}
	}
	return len(full) > 0 && (!room || slices.ContainsFunc(j.Steps[wire.MapTask].Tasks, func(task raftfsm.Task) bool {
		return slices.ContainsFunc(task.Holders, func(id wire.NodeID) bool { return slices.Contains(full, id) })
	}))
}
