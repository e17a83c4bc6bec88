package raftfsm

import (
	"slices"

	"mrnode/mr/wire"
)

// record takes the end of an attempt. The first success of a task wins, and whatever comes after it is dropped.
func (s *State) record(o wire.Outcome, now int64) {
	job := s.Job(o.Attempt.Job)
	if job == nil || !job.Accepts(o.Attempt) {
		return
	}
	task := job.Task(o.Attempt.Task)
	repeated := func(setback Setback) bool { return setback.Attempt == o.Attempt.ID }
	if task.Winner == o.Attempt.ID || o.Ending != wire.Succeeded && slices.ContainsFunc(task.Setbacks, repeated) {
		return
	}
	switch o.Ending {
	case wire.Succeeded:
		s.succeed(job, task, o, now)
	case wire.Failed, wire.Hopeless, wire.Faulted, wire.Interrupted:
		s.setBack(job, task, o, now)
	case wire.Killed, wire.Starved: // no one's fault, and nothing to remember
	}
}

func (s *State) succeed(job *Job, task *Task, o wire.Outcome, now int64) {
	id := o.Attempt.Task
	if !job.complete(o) {
		return
	}
	step := &job.Steps[id.Kind]
	step.setDone(task, true)
	step.Pace = Pace{Attempts: step.Pace.Attempts + 1, Bytes: step.Pace.Bytes + o.InputBytes, Time: step.Pace.Time + o.Elapsed}
	task.Winner = o.Attempt.ID
	s.taskChanged(job, id)

	switch id.Kind {
	case wire.ListTask:
		job.Coverage[id.Index].Listing = *o.Listing
	case wire.PlanTask:
		job.Plan = o.Plan
		job.forgetListings()
		job.Steps[wire.MapTask], job.Steps[wire.ReduceTask] = newStep(o.Plan.Maps), newStep(o.Plan.Reducers)
		s.jobChanged(job)
	case wire.MapTask:
		job.State, task.Holders = wire.JobRunning, []wire.NodeID{o.Node}
		if o.Mirror != "" {
			task.Holders = append(task.Holders, o.Mirror)
		}
		if task.Digest != o.Digest {
			s.changeVersion(job, task, o.Digest)
			s.count(job, task, o.Counters, now)
		}
	case wire.ReduceTask:
		job.State, task.Part = wire.JobRunning, o.Part
		s.count(job, task, o.Counters, now)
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

// complete reports whether a success has the result that its kind of task gives.
func (j *Job) complete(o wire.Outcome) bool {
	switch o.Attempt.Task.Kind {
	case wire.ListTask:
		return o.Listing != nil
	case wire.PlanTask:
		return o.Plan != nil
	case wire.ReduceTask:
		return o.Part != nil
	case wire.PublishTask:
		return o.Contents != nil || j.Spec.Output.Scheme != wire.Stored
	}
	return true
}

// count makes counters the task's share of the job's, in place of the share that it had.
func (s *State) count(job *Job, task *Task, counters []wire.Counter, now int64) {
	job.uncount(task)
	counts := make([]int64, len(job.Counters), len(job.Counters)+len(counters))
	for _, counter := range counters {
		i := slices.IndexFunc(job.Counters, func(c wire.Counter) bool { return c.Group == counter.Group && c.Name == counter.Name })
		if i < 0 {
			i, counts = len(counts), append(counts, 0)
			job.Counters = append(job.Counters, wire.Counter{Group: counter.Group, Name: counter.Name})
		}
		counts[i] += counter.Value
		job.Counters[i].Value += counter.Value
	}
	task.Counts = counts
	if len(job.Counters) > wire.MaxCounters {
		s.fail(job, wire.Errorf(wire.Invalid, "its tasks made more than %d different counters", wire.MaxCounters).
			Fix("Count by key in the job's output, and keep counters for a few fixed names."), now)
	}
}

func (j *Job) uncount(task *Task) {
	for i, n := range task.Counts {
		j.Counters[i].Value -= n
	}
	task.Counts = nil
}

// sealIfComplete fixes the winners once every reduce is done. Parts that wait for a client are
// already replicated, so such a job has succeeded; others have yet to be published.
func (s *State) sealIfComplete(job *Job, now int64) {
	reduces := &job.Steps[wire.ReduceTask]
	if !job.Active() || reduces.Done < reduces.Total {
		return
	}
	job.Sealed = true
	for _, task := range reduces.Tasks {
		if task.Part != nil {
			job.Parts = with(job.Parts, *task.Part)
		}
	}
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
	s.trimHistory()
}
