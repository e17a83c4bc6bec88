// Package scheduler decides which task runs where. It is pure: it reads what it is given and nothing else.
package scheduler

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
)

// Node is a node that takes work.
type Node struct {
	ID      wire.NodeID
	Slots   int
	Running int
	Memory  int64 // what is left of its budget for tasks
	Resting bool  // it has failed what others finished, so it is used only by a job that has no other node
	Suspect bool  // it runs a suspect task. Two never share a node, so that an innocent one is not blamed with a killer
	Vital   bool  // its loss would cost the majority, so it runs no suspect task
}

// Job is a job with tasks that could start now.
type Job struct {
	ID      wire.JobID
	Running int
	Memory  int64         // of each task
	Nodes   []*Node       // those that can run it
	Guests  []*Node       // those that can run only the tasks that are pinned to them
	Slow    []wire.NodeID // those that would hold up its end
	Queue   *Queue
}

// Assignment gives a task a slot.
type Assignment struct {
	Job  wire.JobID
	Task int
	Node wire.NodeID
}

// Assign fills free slots from the jobs' queues, always for the job that runs the fewest tasks, and
// among those the oldest. It updates the queues, the jobs and the nodes to match.
func Assign(jobs []*Job) []Assignment {
	var assignments []Assignment
	jobs = slices.Clone(jobs)
	for len(jobs) > 0 {
		job := slices.MinFunc(jobs, func(a, b *Job) int {
			return cmp.Or(cmp.Compare(a.Running, b.Running), cmp.Compare(a.ID, b.ID))
		})
		task, node := job.place()
		if node == nil {
			jobs = slices.DeleteFunc(jobs, func(other *Job) bool { return other == job })
			continue
		}
		job.Running++
		node.Running++
		node.Memory -= job.Memory
		node.Suspect = node.Suspect || task.Suspect
		assignments = append(assignments, Assignment{Job: job.ID, Task: task.Index, Node: node.ID})
	}
	return assignments
}

// place takes one task for the emptiest node that has one at home, or else for the emptiest that can take any.
func (j *Job) place() (Task, *Node) {
	if j.Queue.Len() == 0 {
		return Task{}, nil
	}
	var free []*Node
	for _, node := range slices.Concat(j.Nodes, j.Guests) {
		// An idle node takes a task of any size, or a job planned for larger nodes would never end.
		if node.Running < node.Slots && (node.Running == 0 || node.Memory >= j.Memory) {
			free = append(free, node)
		}
	}
	slices.SortStableFunc(free, func(a, b *Node) int { return cmp.Compare(a.Running*b.Slots, b.Running*a.Slots) })
	for _, node := range free {
		if task, ok := j.Queue.takeAtHome(node.ID, j.fits(node)); ok {
			return task, node
		}
	}
	for _, node := range free {
		if task, ok := j.Queue.take(j.fits(node)); ok {
			return task, node
		}
	}
	return Task{}, nil
}

// fits tells which tasks node may take. A task waits for a better node only if the job has one, busy or not.
func (j *Job) fits(node *Node) func(Task) bool {
	return func(task Task) bool {
		if barred(task, node) || task.Suspect && node.Suspect {
			return false
		}
		if task.Pinned || slices.Contains(j.Guests, node) {
			return task.Pinned
		}
		objection := j.objection(task, node)
		return objection == 0 || !slices.ContainsFunc(j.Nodes, func(other *Node) bool {
			return !barred(task, other) && j.objection(task, other) < objection
		})
	}
}

func barred(task Task, node *Node) bool {
	return task.Suspect && node.Vital || slices.Contains(task.Never, node.ID)
}

// slowWaves is how many waves of work must be left for a slow node to finish a task before the others finish them all.
const slowWaves = 8

// objection weighs the reasons not to run task on node. Zero is none.
func (j *Job) objection(task Task, node *Node) int {
	weight := 0
	for _, avoided := range task.Avoid {
		if avoided == node.ID {
			weight += 4
		}
	}
	if node.Resting {
		weight += 2
	}
	if slices.Contains(j.Slow, node.ID) && j.Queue.Len() < slowWaves*node.Slots*len(j.Nodes) {
		weight++
	}
	return weight
}
