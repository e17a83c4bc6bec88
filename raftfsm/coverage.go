package raftfsm

import (
	"iter"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

// Skip leaves a node's own files out of a job, unless they have all been mapped.
type Skip struct {
	Run  Run    `msgpack:"run"`
	Node string `msgpack:"node"`
}

// Selected lists the members that have all of a job's labels, by name.
func (s *State) Selected(spec *wire.JobSpec) []Member {
	selected := slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool {
		_, lacks := wire.Lacks(m.Name, m.Labels, spec.On)
		return lacks
	})
	slices.SortFunc(selected, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return selected
}

// cover fixes the nodes whose own files a job reads: the selected members, whether or not they are up.
func (s *State) cover(spec wire.JobSpec) []wire.Coverage {
	if !spec.Reads(wire.Each) {
		return nil
	}
	var coverage []wire.Coverage
	for _, member := range s.Selected(&spec) {
		coverage = append(coverage, wire.Coverage{Node: member.Name})
	}
	return coverage
}

// PlaceOf says where a task's input lies.
func (j *Job) PlaceOf(id wire.TaskID) wire.Place {
	switch {
	case id.Kind == wire.ListTask && id.Index < len(j.Coverage):
		return wire.Place{Node: j.Coverage[id.Index].Node}
	case id.Kind == wire.MapTask && j.Plan != nil:
		return j.Plan.PlaceOf(id.Index)
	}
	return wire.Place{}
}

// tasksOn yields the tasks that only the node of that name can run.
func (j *Job) tasksOn(node string) iter.Seq[wire.TaskID] {
	return func(yield func(wire.TaskID) bool) {
		i := j.covered(node)
		if i < 0 || !yield(wire.TaskID{Kind: wire.ListTask, Index: i}) || j.Plan == nil {
			return
		}
		for p, place := range j.Plan.Places {
			end := j.Plan.Maps
			if p+1 < len(j.Plan.Places) {
				end = min(end, j.Plan.Places[p+1].First)
			}
			for index := place.First; place.Node == node && index < end; index++ {
				if !yield(wire.TaskID{Kind: wire.MapTask, Index: index}) {
					return
				}
			}
		}
	}
}

func (j *Job) covered(node string) int {
	return slices.IndexFunc(j.Coverage, func(c wire.Coverage) bool { return c.Node == node })
}

// NeedsNode reports whether a task is still to be done that only the node of that name can run.
func (j *Job) NeedsNode(node string) bool {
	for id := range j.tasksOn(node) {
		if j.Needs(id) {
			return true
		}
	}
	return false
}

func (s *State) skip(c Skip, now int64) {
	job := s.current(c.Run)
	if job == nil || !job.NeedsNode(c.Node) {
		return
	}
	if !slices.ContainsFunc(job.Coverage, func(other wire.Coverage) bool { return other.Node != c.Node && !other.Skipped }) {
		s.fail(job, wire.Errorf(wire.Unavailable, "%s is away, and no other node's files are left to read", c.Node).
			Fix(`Bring it back, then run "mrnode retry %s".`, job.Root), now)
		return
	}
	job.Coverage[job.covered(c.Node)] = wire.Coverage{Node: c.Node, Skipped: true}
	for id := range job.tasksOn(c.Node) {
		s.leaveOut(job, id)
	}
	s.jobChanged(job)
	s.sealIfComplete(job, now)
}

// forgetListings keeps only the sums of what the list tasks found.
func (j *Job) forgetListings() {
	for i := range j.Coverage {
		j.Coverage[i].Detail = wire.Blob{}
	}
}
