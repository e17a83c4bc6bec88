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
	if job.MapOnly() {
		w.reach(mapOnlySucceeded)
	}
	if len(job.Earlier) > 0 {
		w.reach(pipelineSucceeded)
	}
	if !job.Last() {
		return // its output was checked as it was published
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
		listed := slices.ContainsFunc(m.Omitted, func(o wire.Omission) bool {
			return o.Task == id.String() || o.Task == id.String()+" of "+job.Stage.Title()
		})
		failures := count(w.ledger.byJob[job.ID], func(t *task) bool { return t.Task == id && t.atFault() })
		w.require(!listed || failures >= settings.Attempts, FairBlame, "%s of job %s was given up after %d failures", id, job.ID, failures)
		return listed
	}
	kind, writers, tolerated := wire.ReduceTask, plan.Reducers, settings.TolerateReduces
	if job.MapOnly() {
		kind, writers, tolerated = wire.MapTask, plan.Maps, settings.TolerateMaps
	}
	for index := range writers {
		parts := count(m.Parts, func(p wire.Part) bool { return p.Name == wire.PartName(index) })
		w.require(parts <= 1, OneWinner, "job %s has %s twice", job.ID, wire.PartName(index))
		w.require((parts == 0) == omitted(kind, index), NeverPartial, "job %s's omissions are wrong about %s %d", job.ID, kind, index)
	}
	w.require((writers-len(m.Parts))*100 <= tolerated*writers, NeverPartial, "job %s omits too many parts", job.ID)
	if len(m.Parts) == 0 {
		return
	}
	digests := w.ledger.attempts[m.Parts[0].Attempt].digests
	w.checkParts(job, m.Parts, digests)
	if job.MapOnly() {
		return
	}
	for index := range plan.Maps {
		w.require((digests[index] == 0) == omitted(wire.MapTask, index), NeverPartial, "job %s's omissions are wrong about map %d", job.ID, index)
	}
	unread := count(digests, func(d wire.Digest) bool { return d == 0 })
	w.require(unread*100 <= settings.TolerateMaps*plan.Maps, NeverPartial, "job %s omits too many maps", job.ID)
}

// checkInputs checks that a stage whose attempt begins has been given the output of each that it reads.
func (w *world) checkInputs(job wire.Job) {
	for _, source := range job.Stage.Sources {
		if logged := w.raft.state.Job(job.ID); source.Earlier && !logged.Released {
			earlier := w.raft.state.Pipeline(logged)[source.Stage]
			given := slices.ContainsFunc(job.Datasets, func(d wire.Dataset) bool { return d.ID == earlier.ID })
			w.require(given && earlier.State == wire.JobSucceeded, AllOrNothing, "job %s runs without the output of job %s", job.ID, earlier.ID)
		}
	}
}

// checkSweep checks that what a node is about to delete, in its store and among its chunks, is not needed.
func (w *world) checkSweep(b *box, retention wire.Retention) {
	for _, job := range w.raft.state.Jobs {
		w.require(job.Released || retention.KeepsWork(job.ID), SafeCleanup, "%s deletes the work of job %s, which is %s", b, job.ID, job.State)
		for _, read := range job.Datasets {
			w.require(retention.KeepsChunks(wire.Owner{Job: read.ID, Purpose: wire.ForOutput}), SafeCleanup, "%s deletes the input of job %s", b, job.ID)
		}
		w.require(!job.Uncollected || retention.KeepsChunks(wire.Owner{Job: job.ID, Purpose: wire.ForOutput}),
			SafeCleanup, "%s deletes the uncollected output of job %s", b, job.ID)
	}
}
