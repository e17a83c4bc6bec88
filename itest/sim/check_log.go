package sim

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// checkEntry checks the state after an entry, and how it differs from the state before.
func (w *world) checkEntry(before *raftfsm.State, entry raftfsm.Entry) {
	state := w.raft.state
	if len(entry.Commands) > 1 || w.chance(10) {
		w.checkRepeat(before, entry)
	}
	for _, old := range before.Jobs {
		job := state.Job(old.ID)
		w.require(job != nil || old.State == wire.JobUploading, Durable, "job %s has vanished", old.ID)
		if job != nil {
			w.require(state.JobByKey(job.Spec.Key).ID == job.Root, Idempotent, "two jobs have the key of job %s", job.ID)
			w.checkWinners(old, job)
			w.checkSetbacks(job)
			w.checkTransition(old, job)
		}
	}
}

// checkRepeat applies an entry to a copy of the earlier state, each command twice.
func (w *world) checkRepeat(before *raftfsm.State, entry raftfsm.Entry) {
	twice, doubled := before.Clone(), raftfsm.Entry{UnixNano: entry.UnixNano}
	for _, command := range entry.Commands {
		doubled.Commands = append(doubled.Commands, command, command)
	}
	twice.Apply(w.raft.state.Index, doubled)
	w.require(sameState(twice, w.raft.state), Idempotent, "entry %d has another effect if its commands come twice", twice.Index)
}

func (w *world) checkTransition(old, job *raftfsm.Job) {
	w.require(old.State != wire.JobSucceeded || job.State == wire.JobSucceeded, Durable, "job %s had succeeded, and is now %s", job.ID, job.State)
	w.require(!old.Sealed || job.Sealed && job.Epoch == old.Epoch && (job.State != wire.JobKilled || !job.Last()),
		AllOrNothing, "job %s was killed or voided after its seal", job.ID)
	if job.Retries > old.Retries {
		w.reach(jobRetried)
		if len(job.Datasets) > 0 {
			w.reach(pipelineRetried)
		}
	}
	if old.Epoch < 3 && job.Epoch >= 3 {
		w.reach(fragileJob)
	}
	if job.State == old.State {
		return
	}
	w.note("job %s is %s (%v)", job.ID, job.State, job.Error)
	switch job.State {
	case wire.JobSucceeded:
		w.checkSuccess(job)
	case wire.JobFailed:
		w.checkFailure(job)
	case wire.JobKilled:
		w.reach(jobKilled)
	}
}

// checkWinners checks that what counts is one real success of each task, and that reduces have read the maps that count.
func (w *world) checkWinners(old, job *raftfsm.Job) {
	if job.Released {
		return
	}
	var digests []wire.Digest
	writers := wire.MapTask
	if !job.MapOnly() {
		writers = wire.ReduceTask
		for _, task := range job.Steps[wire.MapTask].Tasks {
			digests = append(digests, task.Digest)
		}
	}
	var parts []wire.Part
	for index, task := range job.Steps[writers].Tasks {
		id := wire.TaskID{Kind: writers, Index: index}
		if was := old.Task(id); was != nil && was.Parts != nil && (task.Parts == nil || task.Parts[0].Attempt != was.Parts[0].Attempt) {
			w.require(job.Epoch > old.Epoch, OneWinner, "%s of job %s has lost its winner", id, job.ID)
			w.reach(voidedReduce)
		}
		parts = append(parts, task.Parts...)
	}
	w.checkParts(job, parts, digests)
}

// checkParts checks that the parts were all made from those versions of the maps, and that just these are counted.
func (w *world) checkParts(job *raftfsm.Job, parts []wire.Part, digests []wire.Digest) {
	var maps, reduces int64
	for _, digest := range digests {
		maps += mapMark(digest)
	}
	for _, part := range parts {
		t := w.ledger.attempts[part.Attempt]
		w.require(t.ended(wire.Succeeded) && t.Job == job.ID, OneWinner, "%s of job %s is from an attempt that did not succeed", part.Name, job.ID)
		w.require(slices.Equal(t.digests, digests), OneVersion, "%s of job %s was made from the maps %v, not %v", part.Name, job.ID, t.digests, digests)
		reduces += reduceMark(t.ID)
	}
	w.require(counter(job, mapMarks) == maps && counter(job, reduceMarks) == reduces,
		OneWinner, "the counters of job %s are not the sums over its winners", job.ID)
}

func counter(job *raftfsm.Job, name string) int64 {
	if i := slices.IndexFunc(job.Counters, func(c wire.Counter) bool { return c.Name == name }); i >= 0 {
		return job.Counters[i].Value
	}
	return 0
}
