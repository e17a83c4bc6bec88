package raftfsm

import (
	"slices"

	"mrnode/mr/wire"
)

// Each stage of a pipeline is a job. The last is the root, which has the ID that the user was given and outlives
// the others. They stop, resume and are forgotten together. A job of one stage is its own root.

// Pipeline gives the stages that job is one of, in order, so the root last.
func (s *State) Pipeline(job *Job) []*Job {
	root := s.Job(job.Root)
	stages := make([]*Job, 0, len(root.Earlier)+1)
	for _, id := range root.Earlier {
		stages = append(stages, s.Job(id))
	}
	return append(stages, root)
}

// addStages gives a root its stage, and makes a job of each of the others.
func (s *State) addStages(root *Job, stages []wire.Stage) {
	last := len(stages) - 1
	for _, stage := range stages[:last] {
		s.LastJob++
		job := &Job{Job: root.Job, State: root.State, Began: root.Began, Coverage: root.Coverage}
		job.ID, job.Spec.Output = s.LastJob, wire.StageOutput(stage.Index)
		s.Jobs, root.Earlier = append(s.Jobs, job), with(root.Earlier, job.ID)
		s.queue(job, stage)
	}
	s.queue(root, stages[last])
}

func (s *State) queue(job *Job, stage wire.Stage) {
	job.Stage, job.Staged = stage, !job.Spec.Output.Scheme.InChunks()
	job.Coverage = slices.Clone(job.Coverage)
	if !slices.ContainsFunc(job.Feeds(), func(feed wire.Feed) bool { return feed.Location.Scheme == wire.Each }) {
		job.Coverage = nil
	}
	job.Steps[wire.ListTask], job.Steps[wire.PlanTask] = newStep(len(job.Coverage)), newStep(1)
	s.jobChanged(job)
}

// Blocked reports whether a stage that the job reads has yet to succeed.
func (j *Job) Blocked() bool {
	return slices.ContainsFunc(j.Stage.Sources, func(source wire.Source) bool {
		return source.Earlier && !slices.ContainsFunc(j.Datasets, func(d wire.Dataset) bool { return d.Name == wire.StageOutput(source.Stage).Path })
	})
}

// passOn hands a stage's output to its readers. Only they keep its chunks, so these go as soon as all have succeeded.
func (s *State) passOn(job *Job, output wire.Dataset) {
	for _, reader := range s.Pipeline(job) {
		if slices.ContainsFunc(reader.Stage.Sources, func(source wire.Source) bool { return source.Earlier && source.Stage == job.Stage.Index }) {
			reader.Datasets = with(reader.Datasets, output)
			s.jobChanged(reader)
		}
	}
}

// Coverage sums what job's pipeline has read of each node's own files. A node that any stage skipped shows as skipped.
func (s *State) Coverage(job *Job) []wire.Coverage {
	var sum []wire.Coverage
	for _, stage := range s.Pipeline(job) {
		for i, covered := range stage.Coverage {
			covered.Detail = wire.Blob{}
			if i == len(sum) {
				sum = append(sum, covered)
			} else {
				sum[i] = sum[i].Plus(covered)
			}
		}
	}
	return sum
}

// Hidden counts the names that the listings of job's pipeline have left out for beginning with _ or a dot.
func (s *State) Hidden(job *Job) (n int) {
	for _, stage := range s.Pipeline(job) {
		n += stage.Hidden
		for _, covered := range stage.Coverage {
			n += covered.Hidden
		}
	}
	return n
}

// skipped counts the bad records and key groups that job's pipeline has left out.
func (s *State) skipped(job *Job) (n int64) {
	for _, stage := range s.Pipeline(job) {
		n += skippedIn(stage.Counters)
	}
	return n
}

func skippedIn(counters []wire.Counter) (n int64) {
	for _, c := range counters {
		if c.Group == wire.BuiltinCounters && (c.Name == wire.SkippedRecords || c.Name == wire.SkippedGroups) {
			n += c.Value
		}
	}
	return n
}
