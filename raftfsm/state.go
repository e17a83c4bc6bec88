// Package raftfsm is the replicated state of a cluster: its roster, its jobs and how their attempts ended.
//
// [State] is a pure state machine. Applying a [Command] reads no clock, no random source and no map
// order, and every command may be applied twice. [Machine] and [Log] attach it to Raft.
package raftfsm

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
)

// State is everything that the log holds. Only [State.Apply] changes it.
type State struct {
	Index   uint64        `msgpack:"index"` // of the last entry applied
	Epoch   uint64        `msgpack:"epoch"` // the cluster's, which recovery raises
	LastJob wire.JobID    `msgpack:"last_job"`
	Shelved uint64        `msgpack:"shelved"` // how many jobs have become history
	Members []Member      `msgpack:"members"` // by ID
	Former  []wire.NodeID `msgpack:"former"`  // the members that were last removed or replaced, oldest first
	Jobs    []*Job        `msgpack:"jobs"`    // by ID

	Datasets []wire.Dataset `msgpack:"datasets"` // by name
	Pools    wire.Pools     `msgpack:"pools"`

	changes []Change
}

// Change tells the leader what to look at again after a command.
type Change struct {
	Job  wire.JobID   // zero if it is the roster or the pools that changed
	Task *wire.TaskID // nil if the job changed as a whole, or is gone
}

// Job returns the job with that ID, or nil.
func (s *State) Job(id wire.JobID) *Job {
	i, found := slices.BinarySearchFunc(s.Jobs, id, func(j *Job, id wire.JobID) int { return cmp.Compare(j.ID, id) })
	if !found {
		return nil
	}
	return s.Jobs[i]
}

// JobByKey returns the job that was submitted with that key, or nil.
func (s *State) JobByKey(key string) *Job {
	for _, job := range s.Jobs {
		if job.Spec.Key == key {
			return job
		}
	}
	return nil
}

// UnknownJob is the error for an ID that names no job.
func UnknownJob(id wire.JobID) *wire.Error {
	return wire.Errorf(wire.NotFound, "there is no job %s", id).
		Fix(`"mrnode jobs" lists the jobs. The cluster remembers the last %d that ended.`, wire.History)
}

// Retention says which jobs' data the nodes must keep.
func (s *State) Retention() wire.Retention {
	retention := wire.Retention{Next: s.LastJob + 1}
	for _, job := range s.Jobs {
		if job.HoldsWork() {
			retention.Working = append(retention.Working, job.ID)
		}
		if job.Uncollected {
			retention.Uncollected = append(retention.Uncollected, job.ID)
		}
		if job.ID+wire.History < retention.Next {
			retention.Late = append(retention.Late, job.ID)
		}
		for _, dataset := range job.Datasets {
			retention.Datasets = append(retention.Datasets, dataset.ID)
		}
	}
	for _, dataset := range s.Datasets {
		retention.Datasets = append(retention.Datasets, dataset.ID)
	}
	slices.Sort(retention.Datasets)
	retention.Datasets = slices.Compact(retention.Datasets)
	return retention
}

// Clone makes a copy that later commands leave alone. It is shallow below the tasks,
// whose slices are replaced and never changed in place.
func (s *State) Clone() *State {
	clone := *s
	clone.changes = nil
	clone.Members, clone.Datasets = slices.Clone(s.Members), slices.Clone(s.Datasets)
	clone.Jobs = slices.Clone(s.Jobs)
	for i, job := range s.Jobs {
		copied := *job
		for kind := range copied.Steps {
			copied.Steps[kind].Tasks = slices.Clone(job.Steps[kind].Tasks)
		}
		copied.Counters, copied.Coverage = slices.Clone(job.Counters), slices.Clone(job.Coverage)
		copied.Timeline = job.Timeline.Clone()
		clone.Jobs[i] = &copied
	}
	return &clone
}

// shelve makes a job history once it has no data on the nodes, and forgets the one that has been so for longest.
// Going by ID would forget a long job the moment that it ended, before its client had heard how.
func (s *State) shelve(job *Job) {
	if !job.Last() || job.HoldsWork() || job.Uncollected || job.Shelved > 0 {
		return
	}
	s.Shelved++
	for _, stage := range s.Pipeline(job) {
		stage.Shelved = s.Shelved
	}
	s.Jobs = slices.DeleteFunc(s.Jobs, func(old *Job) bool { return old.Shelved > 0 && old.Shelved+wire.History <= s.Shelved })
}

func (s *State) jobChanged(job *Job) { s.changes = append(s.changes, Change{Job: job.ID}) }

func (s *State) taskChanged(job *Job, id wire.TaskID) {
	s.changes = append(s.changes, Change{Job: job.ID, Task: &id})
}

// with appends to a copy, so that a clone that shares list is left alone.
func with[T any](list []T, item T) []T { return append(slices.Clip(list), item) }
