package raftfsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

// Setbacks that are not the task's failures have limits too, or a job might never end.
const (
	// MaxFaults is how often nodes may fail a task, as with a full disk.
	MaxFaults = 6
	// MaxInterruptions is how many nodes may die under a task before it is taken for the cause.
	MaxInterruptions = 5
	// MaxLosses is how often a map's output may prove corrupt or unreachable on a node that is up.
	MaxLosses = 6
)

// recentFailures is how many failures a job keeps the text of.
const recentFailures = 8

func (s *State) setBack(job *Job, task *Task, o wire.Outcome, now int64) {
	id := o.Attempt.Task
	task.Setbacks = with(task.Setbacks, Setback{Attempt: o.Attempt.ID, Node: o.Node, Ending: o.Ending})
	s.taskChanged(job, id)
	s.chronicle(job, o, now)
	failure := wire.Failure{Message: "its node died"}
	if o.Failure != nil {
		failure = *o.Failure
	}
	if o.Ending.Stopped() {
		job.countKilled(id.Kind, 1)
	} else {
		job.FailedAttempts++
		job.Steps[id.Kind].Failed++
		job.Failures = with(job.Failures[max(0, len(job.Failures)+1-recentFailures):],
			wire.FailureStatus{Job: job.ID, Task: id, Attempt: o.Attempt.ID, Node: s.NameOf(o.Node), Failure: failure})
	}

	cause := s.verdict(job, task, o, failure)
	omission := wire.Omission{Task: id.String(), Input: failure.Input, Cause: failure.Message}
	switch {
	case cause == nil:
	case id.Kind == wire.CleanupTask:
		s.cleanedUp(job)
	case o.Ending == wire.Failed && job.tolerates(id.Kind) && s.mayList(job, weigh(omission)):
		s.giveUp(job, id, omission, now)
	case len(s.Members) > 1:
		s.fail(job, job.inDoubt(cause), now)
	default:
		s.fail(job, cause, now)
	}
}

// inDoubt adds to the failure of a job that is publishing how to tell whether its output is there all the same.
func (j *Job) inDoubt(cause *wire.Error) *wire.Error {
	if !j.publishesInPlace() {
		return cause
	}
	doubt := fmt.Sprintf("A node that is out of touch may have published it: the output is whole if its %s names job %s.", wire.ManifestName, j.ID)
	return wire.Errorf(cause.Code, "%s", cause.Message).Fix("%s", strings.TrimSpace(cause.Remedy+" "+doubt))
}

// verdict says why a task must not be tried again, or returns nil if it may.
func (s *State) verdict(job *Job, task *Task, o wire.Outcome, failure wire.Failure) *wire.Error {
	id, count := o.Attempt.Task, task.Count(o.Ending)
	var cause *wire.Error
	remedy := ""
	switch {
	case o.Ending == wire.Hopeless && failure.At != "":
		cause = wire.Errorf(wire.Invalid, "%s: %s", failure.At, failure.Message)
	case o.Ending == wire.Hopeless:
		cause = wire.Errorf(wire.Invalid, "%s", failure.Message)
	case o.Ending == wire.Failed && count >= job.Spec.Settings.AttemptsFor(id.Kind):
		attempts, at := fmt.Sprintf("all %d attempts", count), cmp.Or(failure.At, failure.Input)
		if count == 1 {
			attempts = "its one attempt"
		}
		if at != "" {
			at = " (" + at + ")"
		}
		cause = wire.Errorf(wire.Invalid, "task %s failed on %s%s: %s", id, attempts, at, failure.Message)
		remedy = "Fix the program or that input, and run it again."
	case o.Ending == wire.Faulted && count >= MaxFaults:
		cause = wire.Errorf(wire.DiskFault, "no node could run task %s; last, on %s: %s%s", id, s.NameOf(o.Node), failure.Message, job.Projection())
		remedy = `"mrnode nodes" shows what is wrong with each node.`
	case o.Ending == wire.Interrupted && count >= MaxInterruptions:
		return s.KillsNodes(job, id)
	default:
		return nil
	}
	return cause.Fix("%s", cmp.Or(failure.Remedy, remedy))
}

// KillsNodes is the error for a task under which nodes keep dying.
func (s *State) KillsNodes(job *Job, id wire.TaskID) *wire.Error {
	var names []string
	for _, setback := range job.Task(id).Setbacks {
		if setback.Ending == wire.Interrupted {
			names = append(names, s.NameOf(setback.Node))
		}
	}
	return wire.Errorf(wire.Invalid, "task %s may be killing its nodes: %d died while running it (%s)",
		id, len(names), strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")).
		Fix(`Check whether it exhausts their memory. If the deaths had another cause, run "mrnode retry %s".`, job.Root)
}

// tolerates reports whether the user has consented to giving up one more task of that kind.
func (j *Job) tolerates(kind wire.TaskKind) bool {
	percent := 0
	switch kind {
	case wire.MapTask:
		percent = j.Spec.Settings.TolerateMaps
	case wire.ReduceTask:
		percent = j.Spec.Settings.TolerateReduces
	}
	step := &j.Steps[kind]
	return (step.GivenUp+1)*100 <= percent*step.Total
}

func (s *State) giveUp(job *Job, id wire.TaskID, omission wire.Omission, now int64) {
	job.Steps[id.Kind].GivenUp++
	job.Omitted = with(job.Omitted, omission)
	s.Job(job.Root).Listed += weigh(omission)
	s.leaveOut(job, id)
	s.sealIfComplete(job, now)
}

// leaveOut makes a task done, with no output and no counters.
func (s *State) leaveOut(job *Job, id wire.TaskID) {
	task := job.Task(id)
	job.Steps[id.Kind].setDone(task, true)
	task.GivenUp, task.Holders = true, nil
	job.setParts(task, nil)
	job.uncount(task)
	s.changeVersion(job, task, 0)
	s.taskChanged(job, id)
}
