package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/coordinator"
	"mrnode/node/seats"
	"mrnode/raftfsm"
)

// convergeWithin is far more than any job here needs, with all its timeouts and retries.
const convergeWithin = 10 * time.Minute

// converge lets the faults run out, though one box may stay dead. Then the jobs must end and the seats
// be right, and once the users have let go of their jobs nothing may be left of them.
func (w *world) converge() {
	w.note("the storm is over")
	if len(w.boxes) > 1 && w.chance(25) {
		b := oneOf(w.dice, w.boxes...)
		b.scrapped = true
		b.stop(powerLoss, 0)
	}
	w.await(Converges, func(r *reign) string {
		r.resumeJobs()
		return cmp.Or(r.unfinishedJob(), r.wrongNode(), r.wrongSeat())
	})
	w.await(SafeCleanup, func(r *reign) string {
		r.discardJobs()
		return r.leftover()
	})
	for _, b := range w.boxes {
		if b.process != nil && b.process.reign == nil && w.raft.seats.has(b.profile.ID) {
			b.process.catchUp(len(w.raft.entries))
		}
	}
}

// await lets time pass until there is a leader and nothing is amiss.
func (w *world) await(promise Promise, amiss func(*reign) string) {
	for deadline := w.now + convergeWithin; ; w.pass(time.Second) {
		w.recoverIfNeeded()
		complaint := "there is no leader"
		if r := w.raft.leader; r != nil && r.host.awake() && len(r.tail) == 0 {
			r.step(func(*coordinator.Core) { complaint = amiss(r) })
		}
		if complaint == "" {
			return
		}
		w.require(w.now < deadline, promise, "%s", complaint)
	}
}

func (w *world) survivors() []*box {
	return slices.DeleteFunc(slices.Clone(w.boxes), func(b *box) bool { return b.scrapped })
}

// recoverIfNeeded does what an operator must when most voters are gone for good: one node starts a new epoch, and the others join it afresh.
func (w *world) recoverIfNeeded() {
	if w.raft.seats.majority(func(id wire.NodeID) bool { return w.boxOf(id) != nil && !w.boxOf(id).scrapped }) {
		return
	}
	w.reach(recovered)
	survivors := w.survivors()
	for i, b := range survivors {
		b.stop(shutDown, time.Second)
		if i > 0 {
			b.wipe()
		}
	}
	survivors[0].profile.NoVote = false
	w.note("%s recovers the cluster", survivors[0])
	w.raft.term.Epoch++
	w.raft.leader, w.raft.seats = nil, seating{voters: []wire.NodeID{survivors[0].profile.ID}}
}

// canRun reports whether a node is left that may take the job's tasks.
func (w *world) canRun(job *raftfsm.Job) bool {
	return slices.ContainsFunc(w.survivors(), func(b *box) bool {
		return !w.draining(b) && (len(job.Spec.On) == 0 || slices.Contains(b.profile.Labels, rare))
	})
}

func (w *world) draining(b *box) bool {
	member := w.raft.state.Member(b.profile.ID)
	return member != nil && member.Draining
}

func (r *reign) unfinishedJob() string {
	for _, id := range r.w.ledger.acknowledged {
		status, err := r.core.Status(id)
		r.w.require(err == nil, Durable, "job %s was acknowledged: %v", id, err)
		job := r.host.replica.state.Job(id)
		r.w.require(status.Retryable == (job.State.Ended() && !job.Released), Converges, "job %s is wrongly said to be retryable or not", id)
		switch {
		case status.State.Ended():
		case r.w.canRun(job) || status.Waiting == "":
			return fmt.Sprintf("job %s is %s, and waits for %q", id, status.State, status.Waiting)
		default:
			r.w.reach(jobWaits)
		}
	}
	return ""
}

func (r *reign) wrongNode() string {
	listed := r.core.Nodes().Nodes
	for _, b := range r.w.survivors() {
		i := slices.IndexFunc(listed, func(n wire.NodeStatus) bool { return n.ID == b.profile.ID })
		switch {
		case i < 0 || r.w.raft.state.Member(b.profile.ID) == nil:
			return fmt.Sprintf("%s is not a member", b)
		case !b.awake() || b.process.health.Leaving || listed[i].State != wire.NodeAlive && !listed[i].Drained:
			return fmt.Sprintf("%s is %s", b, listed[i].State)
		}
	}
	return ""
}

func (r *reign) wrongSeat() string {
	w, now := r.w, r.seats
	fit := slices.DeleteFunc(w.survivors(), func(b *box) bool { return b.profile.NoVote || w.draining(b) })
	voting := slices.DeleteFunc(slices.Clone(fit), func(b *box) bool { return !slices.Contains(now.voters, b.profile.ID) })
	standing := count(fit, func(b *box) bool { return slices.Contains(now.standbys, b.profile.ID) })
	var right bool
	switch wanted := min(5, len(fit)-(len(fit)+1)%2); {
	case len(fit) == 0:
		return ""
	case len(fit) < 3 && len(now.voters) == 3: // a dead voter keeps a seat that no one can take
		right = len(voting) == len(fit)
	default:
		right = len(now.voters) == wanted && len(voting) == wanted && zones(voting) == min(wanted, zones(fit))
	}
	if !right || standing != len(now.standbys) || standing != min(seats.MaxStandbys, len(fit)-len(voting)) {
		return fmt.Sprintf("of %v, the voters are %v and the standbys %v", fit, now.voters, now.standbys)
	}
	return ""
}

func zones(boxes []*box) int {
	seen := map[wire.Label]bool{}
	for _, b := range boxes {
		seen[b.profile.Labels[0]] = true
	}
	return len(seen)
}

func (r *reign) discardJobs() {
	for _, job := range r.w.raft.state.Jobs {
		if run := job.Run(); job.State != wire.JobUploading && (!job.Released || job.Uncollected) {
			r.w.order(raftfsm.Command{Stop: &raftfsm.Stop{Run: run}}, raftfsm.Command{Release: &run})
		}
	}
}

func (r *reign) leftover() string {
	w := r.w
	for _, job := range w.raft.state.Jobs {
		if root := w.raft.state.Job(job.Root); (root.Staged || root.Active()) && !w.canRun(job) {
			continue // no node is left that could publish or clean it up
		}
		if dir := w.ledger.staging[job.ID]; job.HoldsWork() || job.Uncollected || dir != nil && !dir.stray {
			return fmt.Sprintf("job %s, which is %s, has work or staged parts left", job.ID, job.State)
		}
		for _, b := range w.survivors() {
			if b.process == nil || b.process.holdsAnythingOf(job.ID) {
				return fmt.Sprintf("%s has not let go of job %s", b, job.ID)
			}
		}
	}
	return ""
}

func (p *process) holdsAnythingOf(job wire.JobID) bool {
	return p.pulls[job] != nil || p.view.Retention.KeepsChunks(wire.Owner{Job: job, Purpose: wire.ForOutput}) ||
		slices.ContainsFunc(p.tasks, func(t *task) bool { return t.Job == job }) ||
		slices.ContainsFunc(p.disk.outputs, func(o storedOutput) bool { return o.Job == job })
}
