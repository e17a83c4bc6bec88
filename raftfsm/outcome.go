package raftfsm

import (
	"fmt"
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
	if o.Ending == wire.Interrupted && o.Attempt.Task.Kind >= wire.PublishTask {
		return // these run none of the user's code, and so kill no node
	}
	if o.Ending != wire.Interrupted && task.Interrupted(o.Attempt.ID) {
		task.Setbacks = slices.DeleteFunc(slices.Clone(task.Setbacks), func(setback Setback) bool { return setback.Attempt == o.Attempt.ID })
		s.taskChanged(job, o.Attempt.Task)
	}
	if task.Winner == o.Attempt.ID || task.setBackBy(o.Attempt.ID) {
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
	if job.countersWith(o.Counters) > wire.MaxCounters {
		o.Ending, o.Failure = wire.Hopeless, &wire.Failure{
			Message: fmt.Sprintf("its tasks made more than %d different counters", wire.MaxCounters),
			Remedy:  "Count by key in the job's output, and keep counters for a few fixed names.",
		}
		s.setBack(job, task, o, now)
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
			job.count(task, o.Counters)
		}
	case wire.ReduceTask:
		job.State, task.Parts = wire.JobRunning, o.Parts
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

// count makes counters the task's share of the job's, in place of the share that it had.
func (j *Job) count(task *Task, counters []wire.Counter) {
	j.uncount(task)
	counts := make([]int64, len(j.Counters), len(j.Counters)+len(counters))
	for _, counter := range counters {
		i := j.findCounter(counter)
		if i < 0 {
			i, counts = len(counts), append(counts, 0)
			j.Counters = append(j.Counters, wire.Counter{Group: counter.Group, Name: counter.Name})
		}
		counts[i] += counter.Value
		j.Counters[i].Value += counter.Value
	}
	task.Counts = counts
}

func (j *Job) findCounter(like wire.Counter) int {
	return slices.IndexFunc(j.Counters, func(c wire.Counter) bool { return c.Group == like.Group && c.Name == like.Name })
}

// countersWith says how many counters the job would have with these.
func (j *Job) countersWith(counters []wire.Counter) int {
	n := len(j.Counters)
	for _, counter := range counters {
		if j.findCounter(counter) < 0 {
			n++
		}
	}
	return n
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
		job.Parts = append(slices.Clip(job.Parts), task.Parts...)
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
	s.shelve(job)
}
