package scheduler

import (
	"slices"

	"mrnode/mr/wire"
)

// Task is what matters of a task that waits for a slot. Tasks that are alike may share one, so it never changes.
type Task struct {
	Homes     []*Node       // where its input lies or is gathering
	Pinned    bool          // it can run nowhere else
	Avoid     []wire.NodeID // where it has gone badly; used only if the job has no other node
	Never     []wire.NodeID // where it is running already
	Suspect   bool          // nodes have died under it
	Preempted bool
}

// reach is how near to its input a task runs.
type reach uint8

const (
	pinned reach = iota
	atHome
	inZone
	anywhere
)

// spot names a line: the tasks that would have some reach on some nodes.
type spot struct {
	reach reach
	node  *Node
	zone  string
}

func (r reach) on(node *Node) spot {
	switch r {
	case inZone:
		return spot{reach: r, zone: node.Zone}
	case anywhere:
		return spot{reach: r}
	}
	return spot{reach: r, node: node}
}

// standsIn reports whether the task belongs in a line.
func (t *Task) standsIn(s spot) bool {
	if t.Pinned != (s.reach == pinned) {
		return false
	}
	return s.reach == anywhere || slices.ContainsFunc(t.Homes, func(home *Node) bool { return s.reach.on(home) == s })
}

// lookahead is how many tasks that a node must not take are passed over in search of one that it may.
// It keeps the cost of a decision apart from the length of the queue.
const lookahead = 32

// Queue is the waiting tasks of one step of one stage. The zero value is empty, and so is nil.
type Queue struct {
	pages  []*[pageSize]entry // by index; only those that have had a task
	length int
	lines  map[spot]*line
	homes  map[*Node]bool // the nodes that have a line of their own
	stays  int32
	used   [anywhere + 1]bool // by reach: whether there is any such line
	begun  bool               // a task has been taken. A step's tasks all come before that, so any that comes later has come back
}

const pageSize = 64

// entry is a task's place in a queue. It has no Task unless that waits.
type entry struct {
	*Task
	stay   int32 // tells this stay in the queue from the task's earlier ones
	urgent bool
}

type ticket struct{ index, stay int32 }

// line gives the order of some tasks, the urgent ones first. A ticket that no longer belongs is dropped when it is reached.
type line [2][]ticket

// Len says how many tasks wait.
func (q *Queue) Len() int {
	if q == nil {
		return 0
	}
	return q.length
}

func (q *Queue) at(index int) entry {
	if page := index / pageSize; page < len(q.pages) && q.pages[page] != nil {
		return q.pages[page][index%pageSize]
	}
	return entry{}
}

func (q *Queue) set(index int, e entry) {
	page := index / pageSize
	if page >= len(q.pages) {
		q.pages = append(q.pages, make([]*[pageSize]entry, page+1-len(q.pages))...)
	}
	if q.pages[page] == nil {
		q.pages[page] = new([pageSize]entry)
	}
	q.pages[page][index%pageSize] = e
}

// Put adds a task, or updates it if it waits already. One that has gone badly or has lost its node goes before
// the others, so that a job that is bound to fail does so early, and what a fault undid is soon made good.
// One that was preempted goes last, so that the next preemption falls on another.
func (q *Queue) Put(index int, task *Task) {
	if q.lines == nil {
		q.lines, q.homes = map[spot]*line{}, map[*Node]bool{}
	}
	old := q.at(index)
	waits := old.Task != nil
	if !waits {
		q.length++
		q.stays++
		old.stay = q.stays
	}
	e := entry{task, old.stay, old.urgent || len(task.Avoid) > 0 || task.Suspect || q.begun && !waits && !task.Preempted}
	q.set(index, e)
	join := func(s spot) {
		if !task.standsIn(s) || waits && old.standsIn(s) {
			return
		}
		if q.lines[s] == nil {
			q.lines[s], q.used[s.reach] = &line{}, true
		}
		part := &q.lines[s][1]
		if e.urgent {
			part = &q.lines[s][0]
		}
		*part = append(*part, ticket{int32(index), e.stay})
	}
	join(spot{reach: anywhere})
	for i, home := range task.Homes {
		q.homes[home] = true
		join(pinned.on(home))
		join(atHome.on(home))
		if home.Zone != "" && !slices.ContainsFunc(task.Homes[:i], func(n *Node) bool { return n.Zone == home.Zone }) {
			join(inZone.on(home))
		}
	}
}

// Remove takes a task out, if it is there.
func (q *Queue) Remove(index int) {
	if q != nil && index >= 0 && q.at(index).Task != nil {
		q.set(index, entry{})
		q.length--
	}
}

func (q *Queue) take(index int) *Task {
	task := q.at(index).Task
	q.Remove(index)
	q.begun = true
	return task
}

// mayHave is a quick test of whether a task could have that reach on node. Most nodes of a large cluster fail it.
func (q *Queue) mayHave(r reach, node *Node) bool { return r > atHome || q.homes[node] }

// find returns the first task of a line that fits.
func (q *Queue) find(s spot, fits func(*Task) bool) (int, bool) {
	l := q.lines[s]
	if l == nil {
		return 0, false
	}
	for i := range l {
		for part, passed := &l[i], 0; passed < min(len(*part), lookahead); {
			t := (*part)[passed]
			switch e := q.at(int(t.index)); {
			case e.Task == nil || e.stay != t.stay || !e.standsIn(s):
				copy((*part)[1:], (*part)[:passed])
				*part = (*part)[1:]
			case fits(e.Task):
				return int(t.index), true
			default:
				passed++
			}
		}
	}
	return 0, false
}
