package raftfsm

import (
	"fmt"
	"slices"

	"mrnode/mr/wire"
)

// record takes the end of an attempt. The first success of a task wins, and whatever comes after it is dropped.
func (s *State) record(o wire.Outcome, now int64) {
	job := s.Job(o.Attempt.Job)
	if job != nil && job.Redeems(o) {
		job.Error = nil
		s.succeed(job, job.Task(o.Attempt.Task), o, now)
		return
	}
	if job == nil || !job.Accepts(o.Attempt) {
		return
	}
	task := job.Task(o.Attempt.Task)
	if o.Ending == wire.Interrupted && o.Attempt.Task.Kind >= wire.PublishTask {
		return // these run none of the user's code, and so kill no node
	}
	if o.Ending != wire.Interrupted && task.EndedAs(o.Attempt.ID, wire.Interrupted) {
		task.Setbacks = slices.DeleteFunc(slices.Clone(task.Setbacks), func(setback Setback) bool { return setback.Attempt == o.Attempt.ID })
		job.countKilled(o.Attempt.Task.Kind, -1)
		s.taskChanged(job, o.Attempt.Task)
	}
	if task.Winner == o.Attempt.ID || task.setBackBy(o.Attempt.ID) {
		return
	}
	switch o.Ending {
	case wire.Succeeded:
		s.succeed(job, task, o, now)
	case wire.Failed, wire.Hopeless, wire.Faulted, wire.Interrupted, wire.Killed, wire.Preempted:
		s.setBack(job, task, o, now)
	case wire.Starved: // no one's fault, and nothing to remember
	}
}

func (s *State) succeed(job *Job, task *Task, o wire.Outcome, now int64) {
	id := o.Attempt.Task
	if !job.complete(o) {
		return
	}
	if excess := s.excess(job, task, o); excess != nil {
		o.Ending, o.Failure = wire.Hopeless, excess
		s.setBack(job, task, o, now)
		return
	}
	step := &job.Steps[id.Kind]
	step.setDone(task, true)
	step.Pace = Pace{Attempts: step.Pace.Attempts + 1, Bytes: step.Pace.Bytes + o.InputBytes, Time: step.Pace.Time + o.Elapsed}
	task.Winner = o.Attempt.ID
	s.chronicle(job, o, now)
	job.countKilled(id.Kind, int64(o.Rivals))
	s.taskChanged(job, id)

	switch id.Kind {
	case wire.ListTask:
		job.Coverage[id.Index].Listing = *o.Listing
	case wire.PlanTask:
		job.Plan, job.Hidden = o.Plan, job.Hidden+o.Plan.Hidden
		job.forgetListings()
		job.Steps[wire.MapTask], job.Steps[wire.ReduceTask] = newStep(o.Plan.Maps), newStep(o.Plan.Reducers)
		s.jobChanged(job)
		s.sealIfComplete(job, now)
	case wire.MapTask, wire.ReduceTask:
		job.State = wire.JobRunning
		if id.Kind == wire.MapTask && job.Plan.Reducers > 0 {
			s.keepMapOutput(job, task, o)
			break
		}
		job.setParts(task, o.Parts)
		job.count(task, o.Counters)
		s.sealIfComplete(job, now)
	case wire.PublishTask:
		if job.Spec.Output.Scheme == wire.Stored {
			s.addDataset(job, *o.Contents, now)
		}
		s.end(job, wire.JobSucceeded, now)
	case wire.CleanupTask:
		s.cleanedUp(job)
	}
}

// excess says which limit on the whole job a success would break, if any.
func (s *State) excess(job *Job, task *Task, o wire.Outcome) *wire.Failure {
	if len(o.Parts) > 0 && !s.mayList(job, weigh(o.Parts...)-weigh(task.Parts...)) {
		return tooMuchToList()
	}
	if len(job.Counters)+len(o.Counters) > wire.MaxCounters && job.countersWith(o.Counters) > wire.MaxCounters {
		return &wire.Failure{
			Message: fmt.Sprintf("its tasks made more than %d different counters", wire.MaxCounters),
			Remedy:  "Count by key in the job's output, and keep counters for a few fixed names.",
		}
	}
	more, budget := skippedIn(o.Counters), int64(job.Spec.Settings.SkipRecords)
	if more > 0 && s.skipped(job)-skippedIn(job.shareOf(task))+more > budget {
		return &wire.Failure{
			Message: fmt.Sprintf("its tasks met more bad records than the %d that it may skip", budget),
			Remedy:  `Raise "--set skip-records", or run it without that to see the first of them.`,
		}
	}
	return nil
}

// complete reports whether a success has the result that its kind of task gives.
func (j *Job) complete(o wire.Outcome) bool {
	switch o.Attempt.Task.Kind {
	case wire.ListTask:
		return o.Listing != nil
	case wire.PlanTask:
		return o.Plan != nil
	case wire.PublishTask:
		return o.Contents != nil || j.Spec.Output.Scheme != wire.Stored
	}
	return true
}

// sealIfComplete fixes the winners once every task that writes a part is done. Parts that wait for a client are
// already replicated, so such a job has succeeded; others have yet to be published.
func (s *State) sealIfComplete(job *Job, now int64) {
	if !job.Active() || job.Plan == nil {
		return
	}
	writers := &job.Steps[wire.ReduceTask]
	if job.Plan.Reducers == 0 {
		writers = &job.Steps[wire.MapTask]
	}
	if writers.Done < writers.Total {
		return
	}
	job.Sealed = true
	s.gatherParts(job)
	if job.Spec.Output.Scheme == wire.Client {
		s.end(job, wire.JobSucceeded, now)
		return
	}
	job.Steps[wire.PublishTask] = newStep(1)
	s.jobChanged(job)
}

func (s *State) cleanedUp(job *Job) {
	job.Staged = false
	s.jobChanged(job)
	s.shelve(job)
}
