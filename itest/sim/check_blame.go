package sim

import (
	"slices"
	"strings"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// checkSetbacks checks that a task is charged only with what happened, once each, and that no limit is passed.
func (w *world) checkSetbacks(job *raftfsm.Job) {
	for kind, step := range job.Steps {
		for index := range step.Tasks {
			if task := &step.Tasks[index]; len(task.Setbacks) > 0 {
				w.checkCharges(job, wire.TaskID{Kind: wire.TaskKind(kind), Index: index}, task)
			}
		}
	}
}

func (w *world) checkCharges(job *raftfsm.Job, id wire.TaskID, task *raftfsm.Task) {
	w.checkPreemptions(job, id, task)
	for i, setback := range task.Setbacks {
		w.require(setback.Ending == wire.Starved || !slices.Contains(task.Setbacks[:i], setback),
			Idempotent, "%s of job %s is charged twice with attempt %s", id, job.ID, setback.Attempt)
		w.require(setback.Ending != wire.Failed || w.ledger.attempts[setback.Attempt].atFault(),
			FairBlame, "%s of job %s is charged with attempt %s, which did not fail", id, job.ID, setback.Attempt)
	}
	w.require(id.Kind != wire.MapTask || task.Count(wire.Starved) <= w.ledger.misses[mapOf{job.ID, id.Index}],
		Idempotent, "%s of job %s is charged with more losses than were reported", id, job.ID)
	within := task.Count(wire.Failed) < job.Spec.Settings.Attempts && task.Count(wire.Faulted) < raftfsm.MaxFaults &&
		task.Count(wire.Interrupted) < raftfsm.MaxInterruptions && task.Count(wire.Starved) < raftfsm.MaxLosses
	w.require(within || !job.Needs(id), FairBlame, "%s of job %s goes on past a limit", id, job.ID)
}

// checkFailure checks that the reason that a failed job gives is true.
func (w *world) checkFailure(job *raftfsm.Job) {
	if slices.ContainsFunc(job.Earlier, func(id wire.JobID) bool { return w.raft.state.Job(id).State == wire.JobFailed }) {
		return // it repeats that stage's
	}
	says := func(words string) bool { return strings.Contains(job.Error.Message, words) }
	// attempts counts those of this run that are so, at the task that the error names.
	attempts := func(so func(*task) bool) int {
		return count(w.ledger.byJob[job.ID], func(t *task) bool {
			return t.Retry == job.Retries && so(t) && (says("task "+t.Task.String()) || !says("task "))
		})
	}
	var reason Case
	var fair bool
	switch {
	case says("failed on"):
		reason, fair = failedAttempts, attempts((*task).atFault) >= job.Spec.Settings.Attempts
	case says("hopeless"):
		reason, fair = failedHopeless, attempts(func(t *task) bool { return t.ended(wire.Hopeless) }) > 0
	case says("counters"):
		reason, fair = failedCounters, w.ledger.programs[job.Spec.Key].vice == countsByKey
	case says("killing its nodes"):
		reason, fair = failedKillsNode, attempts(func(t *task) bool { return t.interrupted && t.Task.Kind <= wire.ReduceTask }) > 0
	case says("no node could run"):
		reason, fair = "job failed: nodes' faults", attempts(func(t *task) bool { return t.ended(wire.Faulted) }) >= raftfsm.MaxFaults
	case says("no node has a disk"):
		reason, fair = "job failed: disks full", w.ledger.diskFilled
	case says("no node may publish"):
		reason, fair = "job failed: no publisher", job.Sealed
	case says("was lost"):
		reason, fair = "job failed: map output lost", attempts(func(t *task) bool { return t.ended(wire.Succeeded) }) > 0
	}
	w.require(fair, FairBlame, "job %s failed for a reason that is not true: %s", job.ID, job.Error)
	w.reach(reason)
}
