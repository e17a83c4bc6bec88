package scheduler

import (
	"slices"

	"mrnode/mr/wire"
)

// Task is a task that waits for a slot.
type Task struct {
	Index   int
	Homes   []wire.NodeID // where its input lies or is gathering
	Pinned  bool          // it can run nowhere else
	Avoid   []wire.NodeID // where it has gone badly; used only if the job has no other node
	Never   []wire.NodeID // where it is running already
	Suspect bool          // nodes have died under it

	again bool // it has come back to the queue
}

// lookahead is how many tasks that a node must not take are passed over in search of one that it may.
// It keeps the cost of a decision apart from the length of the queue.
const lookahead = 32

// Queue is the waiting tasks of one step of one job. The zero value is empty.
type Queue struct {
	waiting map[int]Task
	// The lines give the order. An index that is no longer waiting is dropped when it is reached.
	retries, fresh []int
	atHome         map[wire.NodeID][]int
	begun          bool // a task has been taken. A step's tasks all come before that, so any that comes later has come back
}

// Len says how many tasks wait.
func (q *Queue) Len() int { return len(q.waiting) }

// Put adds a task, or updates it if it waits already. One that has gone badly or has lost its node goes before
// the others, so that a job that is bound to fail does so early, and what a fault undid is soon made good.
func (q *Queue) Put(task Task) {
	if q.waiting == nil {
		q.waiting, q.atHome = map[int]Task{}, map[wire.NodeID][]int{}
	}
	old, waits := q.waiting[task.Index]
	task.again = old.again || q.begun && !waits
	q.waiting[task.Index] = task
	for _, home := range task.Homes {
		switch {
		case slices.Contains(old.Homes, home):
		case task.again:
			q.atHome[home] = slices.Insert(q.atHome[home], 0, task.Index)
		default:
			q.atHome[home] = append(q.atHome[home], task.Index)
		}
	}
	switch {
	case waits || task.Pinned:
	case len(task.Avoid) > 0 || task.Suspect || task.again:
		q.retries = append(q.retries, task.Index)
	default:
		q.fresh = append(q.fresh, task.Index)
	}
}

// Remove takes a task out, if it is there.
func (q *Queue) Remove(index int) { delete(q.waiting, index) }

// takeAtHome removes and returns the first task whose home is node and that fits.
func (q *Queue) takeAtHome(node wire.NodeID, fits func(Task) bool) (Task, bool) {
	line := q.atHome[node]
	if len(line) == 0 {
		return Task{}, false
	}
	task, ok := q.takeFrom(&line, node, fits)
	q.atHome[node] = line
	return task, ok
}

// take removes and returns the first task that fits.
func (q *Queue) take(fits func(Task) bool) (Task, bool) {
	if task, ok := q.takeFrom(&q.retries, "", fits); ok {
		return task, true
	}
	return q.takeFrom(&q.fresh, "", fits)
}

// takeFrom takes from a line, which is that of a home if one is given.
func (q *Queue) takeFrom(line *[]int, home wire.NodeID, fits func(Task) bool) (Task, bool) {
	for passed := 0; passed < min(len(*line), lookahead); {
		task, waits := q.waiting[(*line)[passed]]
		waits = waits && (home == "" || slices.Contains(task.Homes, home))
		if waits && !fits(task) {
			passed++
			continue
		}
		copy((*line)[1:], (*line)[:passed])
		*line = (*line)[1:]
		if waits {
			delete(q.waiting, task.Index)
			q.begun = true
			return task, true
		}
	}
	return Task{}, false
}
