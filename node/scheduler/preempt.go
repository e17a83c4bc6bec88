package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// MaxPreemptions is how often one task may be preempted. After that it is left alone, so that its job ends.
const MaxPreemptions = 2

// claim keeps room on a node for the job that it is being cleared for. It counts as one of the job's attempts.
type claim struct {
	job    *Job
	node   *Node
	memory int64
}

func (c *Cluster) addClaim(claim *claim) {
	c.claims, claim.node.claims = append(c.claims, claim), append(claim.node.claims, claim)
	claim.job.claims++
	claim.job.count(1, 1)
}

// settleClaims starts a task for each claim whose room is free, and drops those that have become pointless.
func (a *assignment) settleClaims() {
	claims := a.claims
	a.claims = nil
	for _, claim := range claims {
		claim.node.claims, claim.job.claims = nil, 0
		claim.job.count(-1, -1)
	}
	for _, claim := range claims {
		job, node := claim.job, claim.node
		if job.pool == nil || !job.wants() || job.pool.mayGrow() && a.place(job, claimed, []*Node{node}) {
			continue
		}
		if slices.ContainsFunc(node.attempts, func(a *Attempt) bool { return a.leaving }) {
			a.addClaim(claim)
		}
	}
}

// Preempt runs the clocks of the pools and jobs that are below their shares, and returns the attempts that
// must stop for those whose time is up. Call it a few times a second, straight after [Cluster.Assign].
//
// A slot is taken only if, once free, it would go to the taker before its owner. So none goes back and forth.
func (c *Cluster) Preempt(now time.Time) []*Attempt {
	c.now, c.level = now, c.findLevel()
	c.resolveQuotas()
	c.runClocks()
	var victims []*Attempt
	due := func(j *Job) bool { return !j.Ended && j.wants() && (c.due(j, &j.pool.account) || c.due(j, &j.account)) }
	for c.round++; ; {
		job := c.next(due)
		if job == nil {
			return victims
		}
		best, found := c.bestClearing(job)
		if !found {
			job.passed = c.round
			continue
		}
		for _, a := range best.victims {
			a.Stop()
		}
		job.waited, victims = true, append(victims, best.victims...)
		c.addClaim(&claim{job: job, node: best.first.Node, memory: best.memory})
	}
}

// due reports whether a job has waited long enough, by its own clock or by its pool's.
func (c *Cluster) due(job *Job, by *account) bool {
	timeout := job.pool.PreemptAfter
	return timeout > 0 && !by.starved.IsZero() && (job.waited || c.now.Sub(by.starved) >= timeout)
}

func (c *Cluster) runClocks() {
	passed := c.now.Sub(cmp.Or(c.clocked, c.now))
	c.clocked = c.now
	run := func(a *account, starved bool) {
		a.served = min(newcomerTime, a.served+time.Duration(a.running)*min(passed, newcomerTime))
		if !starved {
			a.starved = time.Time{}
		} else if a.starved.IsZero() {
			a.starved = c.now
		}
	}
	richestPool := highest(c.pools, func(p *pool) standing { return p.standing(1) })
	for _, p := range c.pools {
		richestJob, wants := highest(p.jobs, func(j *Job) standing { return j.standing(1) }), false
		for _, job := range p.jobs {
			wants = wants || job.wants()
			run(&job.account, job.wants() && (job.running == 0 || job.standing(0).compare(richestJob) < 0))
		}
		run(&p.account, wants && p.mayGrow() && (p.running == 0 || p.standing(0).compare(richestPool) < 0))
		if p.running == 0 && !wants {
			p.served = 0
		}
	}
}

func highest[T any](items []T, of func(T) standing) standing {
	var top standing
	for _, item := range items {
		if s := of(item); s.compare(top) > 0 {
			top = s
		}
	}
	return top
}

// mayTake reports whether job may have a slot of owner's.
func (c *Cluster) mayTake(job, owner *Job) bool {
	p, q := job.pool, owner.pool
	var order int
	var taker, giver *account
	switch {
	case job == owner || q == nil || owner.running == 0:
		return false
	case p == q:
		if p.FIFO {
			return false
		}
		order, taker, giver = job.standing(0).compare(owner.standing(1)), &job.account, &owner.account
	default:
		if !p.mayGrow() || float64(q.running) <= math.Floor(q.floor) {
			return false
		}
		order, taker, giver = p.standing(0).compare(q.standing(1)), &p.account, &q.account
	}
	// With fewer slots than takers, only a newcomer takes another's last, or each would undo the other's work in turn.
	young := min(p.PreemptAfter, newcomerTime)
	return c.due(job, taker) && (order < 0 || order == 0 && taker.running == 0 && taker.served < young && giver.served >= young)
}

// clearing is a way to make room for one task.
type clearing struct {
	first   *Attempt   // the attempt for whose slot it was made
	victims []*Attempt // none if enough on that node are leaving anyway
	memory  int64
}

// bestClearing takes from the pool that is furthest above its share, within that from such a job, and from that the newest attempt.
func (c *Cluster) bestClearing(job *Job) (best clearing, found bool) {
	if slices.ContainsFunc(job.Stages, c.defers) {
		return best, false
	}
	for _, p := range c.pools {
		for _, owner := range p.jobs {
			if !c.mayTake(job, owner) || found && compareOwners(job, owner, best.first.Stage.Job) < 0 {
				continue
			}
			next, ok := c.clearingFrom(job, owner)
			if ok && (!found || cmp.Or(compareOwners(job, owner, best.first.Stage.Job), next.first.Began.Compare(best.first.Began)) >= 0) {
				best, found = next, true
			}
		}
	}
	return best, found
}

// defers reports whether a stage is passing up slots for the sake of its input, and so is in no want of one.
func (c *Cluster) defers(s *Stage) bool {
	return s.Queue.Len() > 0 && !s.deferring.IsZero() && s.deferred(c.now) < 2*c.wait(s, nearInput)
}

// compareOwners orders two jobs by how well they can spare a slot for taker. Its own pool gives last.
func compareOwners(taker, a, b *Job) int {
	switch {
	case a.pool == b.pool && a.pool.FIFO:
		return 0
	case a.pool == b.pool:
		return a.standing(1).compare(b.standing(1))
	case a.pool == taker.pool:
		return -1
	case b.pool == taker.pool:
		return 1
	}
	return a.pool.standing(1).compare(b.pool.standing(1))
}

func (c *Cluster) clearingFrom(job, owner *Job) (clearing, bool) {
	for _, a := range slices.Backward(owner.attempts) {
		if !a.Preemptible || a.leaving {
			continue
		}
		for _, s := range job.Stages {
			if s.Queue.Len() == 0 || !s.couldUse(a.Node) {
				continue
			}
			if victims, ok := c.clear(job, a, s.Memory); ok {
				return clearing{first: a, victims: victims, memory: s.Memory}, true
			}
		}
	}
	return clearing{}, false
}

// couldUse reports whether the stage has a task for node beyond those that its job has claimed room for there.
func (s *Stage) couldUse(node *Node) bool {
	claims := 0
	for _, claim := range node.claims {
		if claim.job == s.Job {
			claims++
		}
	}
	if s.pinnedTo(node, claims) {
		return true
	}
	_, found := s.Queue.find(anywhere.on(node), func(task *Task) bool { return s.fits(task, node) })
	return found && s.reaches(node, anywhere)
}

// clear lists the attempts that must stop for a task to fit on first's node: first, and more if its memory is not enough.
func (c *Cluster) clear(job *Job, first *Attempt, memory int64) (victims []*Attempt, enough bool) {
	node := first.Node
	fits := func() bool { return node.holds(node.load(false), memory) && (len(victims) > 0 || job.pool.mayGrow()) }
	for _, a := range slices.Backward(append(slices.Clone(node.attempts), first)) {
		if !fits() && a.Preemptible && !a.leaving && c.mayTake(job, a.Stage.Job) {
			a.setLeaving(true) // for now, so that the next is judged without it
			victims = append(victims, a)
		}
	}
	enough = fits()
	for _, a := range victims {
		a.setLeaving(false)
	}
	return victims, enough
}
