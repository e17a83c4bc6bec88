package sim

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

func (w *world) checkSuccess(job *raftfsm.Job) {
	w.reach(jobSucceeded)
	if len(job.Omitted) > 0 {
		w.reach(omission)
	}
	if job.Spec.Output.Scheme == wire.Client {
		w.require(job.Uncollected, Durable, "job %s has succeeded, but its output is not kept", job.ID)
		w.checkOutput(job, w.raft.state.Manifest(job, cluster))
		return
	}
	there := w.ledger.published[job.Spec.Output.Path]
	w.require(there != nil && there.Job == job.ID, AllOrNothing, "job %s has succeeded, but its output is not in place", job.ID)
}

// checkOutput checks what a user gets: it is whole, but for what is listed and was consented to.
func (w *world) checkOutput(job *raftfsm.Job, m wire.Manifest) {
	plan, settings := w.ledger.programs[job.Spec.Key].plan, job.Spec.Settings
	omitted := func(kind wire.TaskKind, index int) bool {
		id := wire.TaskID{Kind: kind, Index: index}
		listed := slices.ContainsFunc(m.Omitted, func(o wire.Omission) bool { return o.Task == id.String() })
		failures := count(w.ledger.byJob[job.ID], func(t *task) bool { return t.Task == id && t.atFault() })
		w.require(!listed || failures >= settings.Attempts, FairBlame, "%s of job %s was given up after %d failures", id, job.ID, failures)
		return listed
	}
	for index := range plan.Reducers {
		parts := count(m.Parts, func(p wire.Part) bool { return p.Name == wire.PartName(index) })
		w.require(parts <= 1, OneWinner, "job %s has %s twice", job.ID, wire.PartName(index))
		w.require((parts == 0) == omitted(wire.ReduceTask, index), NeverPartial, "job %s's omissions are wrong about reduce %d", job.ID, index)
	}
	w.require((plan.Reducers-len(m.Parts))*100 <= settings.TolerateReduces*plan.Reducers, NeverPartial, "job %s omits too many reduces", job.ID)
	if len(m.Parts) == 0 {
		return
	}
	digests := w.ledger.attempts[m.Parts[0].Attempt].digests
	w.checkParts(job, m.Parts, digests)
	for index := range plan.Maps {
		w.require((digests[index] == 0) == omitted(wire.MapTask, index), NeverPartial, "job %s's omissions are wrong about map %d", job.ID, index)
	}
	unread := count(digests, func(d wire.Digest) bool { return d == 0 })
	w.require(unread*100 <= settings.TolerateMaps*plan.Maps, NeverPartial, "job %s omits too many maps", job.ID)
}

// checkSweep checks that what a node is about to delete, in its store and among its chunks, is not needed.
func (w *world) checkSweep(b *box, retention wire.Retention) {
	for _, job := range w.raft.state.Jobs {
		w.require(job.Released || retention.KeepsWork(job.ID), SafeCleanup, "%s deletes the work of job %s, which is %s", b, job.ID, job.State)
		w.require(!job.Uncollected || retention.KeepsChunks(wire.Owner{Job: job.ID, Purpose: wire.ForOutput}),
			SafeCleanup, "%s deletes the uncollected output of job %s", b, job.ID)
	}
}
