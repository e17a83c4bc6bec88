package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"mrnode/mr/wire"
)

// Limit says which setting keeps a job from having more slots, in words that follow "waits for". It is empty if none does.
func (j *Job) Limit() string {
	switch p := j.pool; {
	case p == nil:
		return ""
	case j.held && j.Paused:
		return fmt.Sprintf(`the end of its pause ("mrnode set %s paused=false")`, j.ID)
	case j.held:
		return fmt.Sprintf("another job of pool %s to end: it runs %s at once (max-jobs)", p.Name, english.Plural(p.MaxJobs, "job", ""))
	case !j.mayGrow():
		return fmt.Sprintf("its own tasks to end: it runs %d at once (max-slots)", j.MaxSlots)
	case !p.mayGrow():
		return fmt.Sprintf("a slot of pool %s, which is at its maximum of %d", p.Name, p.limit)
	}
	return ""
}

// Explain says why a stage's waiting tasks have no slot, in words that follow "waits for".
func (c *Cluster) Explain(s *Stage, now time.Time) string {
	job, p := s.Job, s.Job.pool
	if limit := job.Limit(); limit != "" || p == nil {
		return limit
	}
	if job.claims > 0 {
		return "preempted tasks to stop"
	}
	if reason := c.declined(s); reason != "" {
		return reason
	}
	if ahead := p.jobs[:slices.Index(p.jobs, job)]; p.FIFO {
		if i := slices.IndexFunc(ahead, (*Job).wants); i >= 0 {
			return fmt.Sprintf("its turn in pool %s, after job %s", p.Name, ahead[i].ID)
		}
	}
	reason := fmt.Sprintf("a free slot: pool %s has %d of the cluster's %d", p.Name, p.running, c.slots)
	since := p.starved
	if !p.FIFO && p.running > job.running {
		since = cmp.Or(job.starved, since)
	}
	switch left := since.Add(p.PreemptAfter).Sub(now).Round(time.Second); {
	case since.IsZero() || job.Ended:
	case p.PreemptAfter == 0:
		reason += ", and does not preempt (preempt-after)"
	case left > 0 && !job.waited:
		reason += fmt.Sprintf(", and the job may preempt others in %s", left)
	case left < 0:
		reason += ", and no task in its way may be preempted: each is within its pool's or job's share, or has been preempted twice"
	}
	return reason
}

// declined says why the stage does not take the slots that are free, if any are.
func (c *Cluster) declined(s *Stage) string {
	reason := ""
	for _, node := range c.free {
		switch {
		case s.Queue.Len() == 0 || !s.reaches(node, pinned) || len(node.claims) > 0:
		case !s.couldUse(node) && s.Queue.used[pinned]:
			reason = cmp.Or(reason, "a free slot on the nodes whose own files are still to be read")
		case !s.couldUse(node):
			reason = cmp.Or(reason, "a free slot on a better node: those that are free have failed, or are slow")
		case !node.holds(node.load(true), s.Memory):
			return fmt.Sprintf("a node with %s of memory free (task-memory)", humanize.IBytes(uint64(s.Memory)))
		case c.defers(s):
			return "a free slot near its input, for a moment"
		}
	}
	return reason
}

// Sharing describes the pools that have jobs or settings.
func (c *Cluster) Sharing(settings wire.Pools) wire.Sharing {
	sharing := wire.Sharing{Slots: c.slots}
	level := c.findLevel()
	for _, p := range c.pools {
		status := wire.PoolStatus{Pool: p.Pool, Configured: settings.Has(p.Name), Running: p.running, Demand: p.need, Share: p.shareAt(level)}
		for _, job := range p.jobs {
			if !job.Ended {
				status.Jobs++
			}
			if job.held {
				status.Held++
			}
		}
		sharing.Pools = append(sharing.Pools, status)
	}
	for _, idle := range settings {
		if !slices.ContainsFunc(c.pools, func(p *pool) bool { return p.Name == idle.Name }) {
			sharing.Pools = append(sharing.Pools, wire.PoolStatus{Pool: idle, Configured: true})
		}
	}
	slices.SortFunc(sharing.Pools, func(a, b wire.PoolStatus) int { return cmp.Compare(a.Name, b.Name) })
	return sharing
}
