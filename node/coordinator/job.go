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

	attempts  []*attempt
	running   map[wire.TaskID][]*attempt // those that have not been told to stop
	recording map[wire.TaskID]int        // outcomes on their way into the log

	hosts        []*node // the members that can run it
	takers       []*node // those of them that take maps now
	hostsChanged bool    // since its step was offered to the scheduler
	touched      bool
	stage        scheduler.Stage
	offered      wire.TaskKind
	backlog
	shuffle
	copies
	ownFiles
}

func (c *Core) findJob(id wire.JobID) (int, bool) {
	return slices.BinarySearchFunc(c.jobs, id, func(j *job, id wire.JobID) int { return cmp.Compare(j.ID, id) })
}

// job returns the job with that ID, or nil if it holds no work.
func (c *Core) job(id wire.JobID) *job { return c.jobByID[id] }

func (c *Core) jobChanged(id wire.JobID) {
	c.jobsStale = true
	logged := c.state.Job(id)
	i, found := c.findJob(id)
	if logged == nil || !logged.HoldsWork() {
		if found {
			gone := c.jobs[i]
			for _, a := range gone.attempts {
				c.kill(a)
			}
			c.untell(gone)
			c.jobs = slices.Delete(c.jobs, i, i+1)
			delete(c.jobByID, id)
		}
		return
	}
	if !found {
		c.jobs = slices.Insert(c.jobs, i, &job{
			Job: logged, running: map[wire.TaskID][]*attempt{}, recording: map[wire.TaskID]int{},
			stage:    scheduler.Stage{ID: id, Job: c.shareOf(logged.Root)},
			shuffle:  shuffle{losing: map[loss]int{}},
			copies:   copies{copying: map[int]int{}, copiesFailed: map[int]int{}},
			ownFiles: ownFiles{awaitedSince: map[string]time.Time{}},
		})
		c.jobByID[id] = c.jobs[i]
	}
	j := c.jobs[i]
	if j.seenAs != j.State {
		j.seenAs, j.since = j.State, c.now
	}
	if !j.Active() {
		c.untell(j)
	}
	c.placeJob(j)
	c.rebuildQueues(j)
	for _, a := range j.attempts {
		if !j.Accepts(a.Attempt) {
			c.kill(a)
		}
	}
}

func (c *Core) taskChanged(j *job, id wire.TaskID) {
	for _, a := range slices.Clone(j.running[id]) {
		if a.judge(); !j.Accepts(a.Attempt) {
			c.kill(a)
		}
	}
	switch {
	case !j.shuffling():
	case id.Kind == wire.MapTask:
		j.news = append(j.news, id.Index)
		c.expose(j, id.Index)
	case id.Kind == wire.ReduceTask:
		j.reducesChanged++
	}
	c.requeue(j, id)
}

// placeJob works out which nodes can run a job, where its input lies and where its partitions gather.
func (c *Core) placeJob(j *job) {
	j.hosts, j.readers = nil, map[string]*node{}
	for _, n := range c.nodes {
		if n.member != nil && scheduler.Obstacle(&n.member.Profile, &j.Spec) == nil {
			j.hosts = append(j.hosts, n)
		}
		if n.member != nil && len(j.Coverage) > 0 && scheduler.OwnObstacle(&n.member.Profile, &j.Spec) == nil {
			j.readers[n.member.Name] = n
		}
	}
	c.locateMaps(j)
	c.requeueRange(j, wire.ListTask, 0, len(j.Steps[wire.ListTask].Tasks))
	c.chooseHomes(j)
	c.findMirrors(j)
	c.exposeAll(j)
	j.hostsChanged, j.unbriefed = true, true
	c.touch(j)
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
	// A job that waits for room gets it while it still has time to use it.
	pressed := slices.ContainsFunc(c.jobs, func(j *job) bool { return !j.stuck.IsZero() && c.now.Sub(j.stuck) >= c.after(stuckPatiences/2) })
	for _, j := range slices.Backward(c.jobs) {
		age := c.now.Sub(j.since)
		switch {
		case j.State == wire.JobUploading && age >= rpc.Lease:
			c.propose(raftfsm.Command{Abandon: new(j.ID)})
		case j.State.Ended() && !j.Released:
			if j.Last() {
				kept++
			}
			if age >= j.Spec.Settings.Keep || j.Last() && kept > maxKept || (pressed || age >= c.after(stuckPatiences)) && c.inTheWay(j) {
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
