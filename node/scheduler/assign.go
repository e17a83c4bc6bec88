package scheduler

import (
	"slices"
	"time"
)

// pass is one way of offering slots to the jobs.
type pass uint8

const (
	nearInput pass = iota // a job leaves a slot far from its input to others
	unwanted              // no other wants it, so it idles only for as long as fetching would take
	spare                 // for backups
	claimed               // the slot was cleared for the job
)

func (s *Stage) queue(p pass) *Queue {
	if p == spare && s.Queue != nil {
		return s.Backups
	}
	return s.Queue
}

// assignment is one call of [Cluster.Assign].
type assignment struct {
	*Cluster
	started []*Attempt
	pinning []*Stage // those with pinned tasks; only if there is a choice of nodes
	kept    []*Node  // left to drain for a task that needs more memory than they have free
}

// Assign fills the free slots, and returns the attempts that are to start in them.
func (c *Cluster) Assign(now time.Time) []*Attempt {
	c.now = now
	a := assignment{Cluster: c}
	a.settleClaims()
	if len(c.free) > 1 {
		a.findPinning()
	}
	for p := nearInput; p <= spare; p++ {
		a.fill(p)
	}
	return a.started
}

func (a *assignment) findPinning() {
	for _, p := range a.pools {
		for _, job := range p.jobs {
			for _, s := range job.Stages {
				if !job.held && s.Queue.Len() > 0 && s.Queue.used[pinned] {
					a.pinning = append(a.pinning, s)
				}
			}
		}
	}
}

// fill gives each slot to the job whose turn it is, or to the next if that one can use none.
func (a *assignment) fill(p pass) {
	wants := func(j *Job) bool { return j.wants() && j.pool.mayGrow() }
	if p == spare {
		wants = func(j *Job) bool {
			return j.mayGrow() && j.pool.mayGrow() && slices.ContainsFunc(j.Stages, func(s *Stage) bool { return s.queue(p).Len() > 0 })
		}
	}
	for a.round++; len(a.free) > 0; {
		job := a.next(wants)
		if job == nil {
			return
		}
		if !a.place(job, p, a.offer(job)) {
			job.passed = a.round
			if p == nearInput {
				a.keepNodeFor(job)
			}
		}
	}
}

// offer lists the free nodes for a job, best first. Those that another job's pinned tasks wait for come last.
func (a *assignment) offer(job *Job) []*Node {
	if len(a.pinning)+len(a.kept) == 0 {
		return a.free
	}
	var first, last []*Node
	for _, node := range a.free {
		switch {
		case slices.Contains(a.kept, node) && !a.destitute(job):
		case slices.ContainsFunc(a.pinning, func(s *Stage) bool { return s.Job != job && s.pinnedTo(node, 0) }):
			last = append(last, node)
		default:
			first = append(first, node)
		}
	}
	return append(first, last...)
}

// pinnedTo reports whether more than so many tasks wait that only node can run, and that it may.
func (s *Stage) pinnedTo(node *Node, beyond int) bool {
	_, found := s.Queue.find(pinned.on(node), func(task *Task) bool {
		if s.fits(task, node) {
			beyond--
		}
		return beyond < 0
	})
	return found && s.reaches(node, pinned)
}

// destitute reports whether a job has gone without any slot for long.
func (c *Cluster) destitute(job *Job) bool {
	return job.running == 0 && !job.starved.IsZero() && c.now.Sub(job.starved) >= newcomerTime
}

// keepNodeFor lets a node drain for a job whose tasks are so large that smaller ones have always taken the memory first.
func (a *assignment) keepNodeFor(job *Job) {
	if !a.destitute(job) {
		return
	}
	for _, s := range job.Stages {
		for _, node := range a.free {
			if s.Queue.Len() > 0 && !node.holds(node.load(true), s.Memory) && s.couldUse(node) {
				a.kept = append(a.kept, node)
				return
			}
		}
	}
}

// place starts one task of a job on one of the nodes, if it can. Earlier stages go first.
func (a *assignment) place(job *Job, p pass, nodes []*Node) bool {
	return slices.ContainsFunc(job.Stages, func(s *Stage) bool { return s.queue(p).Len() > 0 && a.placeStage(s, p, nodes) })
}

// placeStage starts the task that can run nearest to its input, on the first node that allows that.
func (a *assignment) placeStage(s *Stage, p pass, nodes []*Node) bool {
	queue, waited, wait, deferred := s.queue(p), s.deferred(a.now), a.wait(s, p), false
	for r := pinned; r <= anywhere; r++ {
		if !queue.used[r] {
			continue
		}
		for _, node := range nodes {
			if !queue.mayHave(r, node) || !s.reaches(node, r) || !node.holds(node.load(true), s.Memory) {
				continue
			}
			index, found := queue.find(r.on(node), func(task *Task) bool {
				if !s.fits(task, node) {
					return false
				}
				holdsOut := s.holdsOut(task, r, waited, wait)
				deferred = deferred || holdsOut
				return !holdsOut
			})
			if !found {
				continue
			}
			a.start(s, index, queue.take(index), node)
			if r <= atHome || queue.Len() == 0 {
				s.deferring = time.Time{}
			}
			return true
		}
	}
	if deferred && s.deferring.IsZero() {
		s.deferring = a.now
	}
	return false
}

// wait says how long a stage holds out for a node with its input. A job that has no slot, or that
// had to take one by force, takes the first that it is offered: the next may be an hour away.
func (c *Cluster) wait(s *Stage, p pass) time.Duration {
	switch {
	case p >= spare || s.Job.running == 0 || s.Job.waited:
		return 0
	case p == unwanted:
		return min(s.Fetch, c.Delay)
	}
	return c.Delay
}

func (a *assignment) start(s *Stage, index int, task *Task, node *Node) {
	attempt := &Attempt{Stage: s, Task: index, Node: node, Began: a.now, Memory: s.Memory, Suspect: task.Suspect}
	a.Adopt(attempt)
	a.turns++
	s.Job.turn, s.Job.pool.turn = a.turns, a.turns
	a.started = append(a.started, attempt)
}
