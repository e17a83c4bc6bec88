package raftfsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
)

// Counters sums the counters of job's pipeline, sorted.
func (s *State) Counters(job *Job) []wire.Counter {
	var sum Job
	for _, stage := range s.Pipeline(job) {
		sum.count(&Task{}, append(slices.Clip(stage.Counters),
			wire.Counter{Group: wire.BuiltinCounters, Name: wire.FailedAttempts, Value: stage.FailedAttempts},
			wire.Counter{Group: wire.BuiltinCounters, Name: wire.KilledAttempts, Value: stage.KilledAttempts}))
	}
	slices.SortFunc(sum.Counters, func(a, b wire.Counter) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name)) })
	return sum.Counters
}

// count makes counters the task's share of the job's, in place of the share that it had.
func (j *Job) count(task *Task, counters []wire.Counter) {
	j.uncount(task)
	counts := make([]int64, len(j.Counters))
	i := -1
	for _, counter := range counters {
		if i = j.findCounter(counter, i+1); i < 0 {
			i, counts = len(counts), append(counts, 0)
			j.Counters = append(j.Counters, wire.Counter{Group: counter.Group, Name: counter.Name})
		}
		counts[i] += counter.Value
		j.Counters[i].Value += counter.Value
	}
	task.Counts = counts
}

func (j *Job) uncount(task *Task) {
	for i, n := range task.Counts {
		j.Counters[i].Value -= n
	}
	task.Counts = nil
}

func (j *Job) shareOf(task *Task) []wire.Counter {
	share := slices.Clone(j.Counters[:len(task.Counts)])
	for i, n := range task.Counts {
		share[i].Value = n
	}
	return share
}

// findCounter looks first at a likely place, since most tasks list the same counters in the same order.
func (j *Job) findCounter(like wire.Counter, likely int) int {
	same := func(c wire.Counter) bool { return c.Name == like.Name && c.Group == like.Group }
	if likely < len(j.Counters) && same(j.Counters[likely]) {
		return likely
	}
	return slices.IndexFunc(j.Counters, same)
}

// Projection says how much room the output of all of a job's maps would take, in a clause to append. It is empty if that is unknown or past.
func (j *Job) Projection() string {
	maps, i := &j.Steps[wire.MapTask], j.findCounter(wire.Counter{Group: wire.BuiltinCounters, Name: "map-output-bytes"}, 0)
	if i < 0 || maps.Done == 0 || maps.Done == maps.Total {
		return ""
	}
	wrote := float64(j.Counters[i].Value)
	return fmt.Sprintf("; %d of its %d maps wrote %s, so it needs about %s for map output",
		maps.Done, maps.Total, humanize.IBytes(uint64(wrote)), humanize.IBytes(uint64(wrote*float64(maps.Total)/float64(maps.Done))))
}

// countersWith says how many counters the job would have with these.
func (j *Job) countersWith(counters []wire.Counter) int {
	n := len(j.Counters)
	for _, counter := range counters {
		if j.findCounter(counter, 0) < 0 {
			n++
		}
	}
	return n
}
