package raftfsm

import (
	"slices"

	"mrnode/mr/wire"
)

// keepMapOutput takes the success of a map whose output reduces will fetch. A rerun that made the same adds only holders.
func (s *State) keepMapOutput(job *Job, task *Task, o wire.Outcome) {
	task.Holders = []wire.NodeID{o.Node}
	if o.Mirror != "" {
		task.Holders = append(task.Holders, o.Mirror)
	}
	if task.Digest != o.Digest {
		s.changeVersion(job, task, o.Digest)
		job.setParts(task, o.Parts)
		job.count(task, o.Counters)
	}
}

// changeVersion gives a map another digest. If it had one, reduces may have read that, so all of them are void.
func (s *State) changeVersion(job *Job, task *Task, digest wire.Digest) {
	had := task.Digest
	task.Digest = digest
	if had == 0 {
		return
	}
	job.Epoch++
	reduces := &job.Steps[wire.ReduceTask]
	for i := range reduces.Tasks {
		if reduce := &reduces.Tasks[i]; reduce.Done && !reduce.GivenUp {
			job.uncount(reduce)
			reduces.setDone(reduce, false)
			job.setParts(reduce, nil)
		}
	}
	s.jobChanged(job)
}

// MapOf returns the map task whose current output this is, or nil if no reduce can need it any more.
func (s *State) MapOf(output wire.MapOutput) *Task {
	job := s.Job(output.Job)
	if job == nil || job.Sealed {
		return nil
	}
	task := job.Task(wire.TaskID{Kind: wire.MapTask, Index: output.Map})
	if task == nil || task.Digest == 0 || task.Digest != output.Digest {
		return nil
	}
	return task
}

func (s *State) lose(c Lose, now int64) {
	output, holder := c.Failure.Output, c.Failure.Holder
	task := s.MapOf(output)
	if task == nil || !slices.Contains(task.Holders, holder) || c.ID != (wire.AttemptID{}) && task.setBackBy(c.ID) {
		return
	}
	job, id := s.Job(output.Job), wire.TaskID{Kind: wire.MapTask, Index: output.Map}
	task.Holders = slices.DeleteFunc(slices.Clone(task.Holders), func(n wire.NodeID) bool { return n == holder })
	job.Steps[wire.MapTask].setDone(task, len(task.Holders) > 0)
	s.taskChanged(job, id)
	if !c.Blame || !job.Active() {
		return
	}
	task.Setbacks = with(task.Setbacks, Setback{Attempt: c.ID, Node: holder, Ending: wire.Starved})
	if losses := task.Count(wire.Starved); losses >= MaxLosses {
		reporter, holder := s.NameOf(c.Reporter), s.NameOf(holder)
		s.fail(job, wire.Errorf(wire.Unavailable, "the output of task %s was lost %d times; last, %s could not get it from %s: %s",
			id, losses, reporter, holder, c.Failure.Cause).
			Fix(`Check %s's disk and the network from %s to it, then run "mrnode retry %s".`, holder, reporter, job.Root), now)
	}
}

func (s *State) hold(c Hold) {
	task := s.MapOf(c.Output)
	if task == nil || slices.Contains(task.Holders, c.Node) {
		return
	}
	job := s.Job(c.Output.Job)
	task.Holders = with(task.Holders, c.Node)
	job.Steps[wire.MapTask].setDone(task, true)
	s.taskChanged(job, wire.TaskID{Kind: wire.MapTask, Index: c.Output.Map})
}
