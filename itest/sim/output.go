package sim

import (
	"slices"

	"mrnode/mr/wire"
)

// staging is a job's hidden directory beside a shared output.
type staging struct {
	parts []wire.AttemptID
	stray bool // made by a plan attempt that the cluster had lost touch with, after the job's last step
}

func (t *task) staged() bool { return !t.output.Scheme.InChunks() }

func (w *world) stage(t *task) wire.Ending {
	switch l := &w.ledger; {
	case !t.staged():
	case l.published[t.output.Path] != nil:
		return wire.Hopeless
	case l.staging[t.Job] == nil:
		l.staging[t.Job] = &staging{stray: w.raft.state.Job(t.Job).Released}
	}
	return wire.Succeeded
}

func (w *world) writePart(t *task) wire.Ending {
	if !t.staged() {
		return wire.Succeeded
	}
	dir := w.ledger.staging[t.Job]
	if dir == nil {
		return wire.Failed
	}
	dir.parts = append(dir.parts, t.ID)
	return wire.Succeeded
}

// publish moves the parts into place in one step. It knows its own work, and replaces nothing.
func (w *world) publish(t *task) wire.Ending {
	path, job := t.output.Path, w.raft.state.Job(t.Job)
	w.require(job.Sealed, AllOrNothing, "job %s is being published, but is not sealed", t.Job)
	if !t.staged() {
		w.checkOutput(job, *t.manifest)
		return wire.Succeeded
	}
	if there := w.ledger.published[path]; there != nil {
		if there.Job != t.Job {
			return wire.Hopeless
		}
		w.reach(publishedTwice)
		return wire.Succeeded
	}
	dir := w.ledger.staging[t.Job]
	if dir == nil || slices.ContainsFunc(t.manifest.Parts, func(p wire.Part) bool { return !slices.Contains(dir.parts, p.Attempt) }) {
		w.require(job.Released, SafeCleanup, "job %s has lost a staged part", t.Job)
		return wire.Failed
	}
	w.checkOutput(job, *t.manifest)
	w.ledger.published[path] = t.manifest
	delete(w.ledger.staging, t.Job)
	return wire.Succeeded
}

func (w *world) discard(t *task) {
	w.require(w.raft.state.Job(t.Job).Released, SafeCleanup, "the staged parts of job %s are deleted while it may need them", t.Job)
	w.reach(cleanedUp)
	delete(w.ledger.staging, t.Job)
}
