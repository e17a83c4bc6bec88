package scheduler

import (
	"slices"
	"time"

	"mrnode/mr/wire"
)

// Stage is one stage of a job, at the step that it has reached.
type Stage struct {
	ID      wire.JobID
	Job     *Job
	Queue   *Queue        // nil while none of its tasks may start
	Backups *Queue        // tasks that could do with a second attempt, in a slot that nothing else wants
	Memory  int64         // of each task
	Fetch   time.Duration // what a task loses by running away from its input, and so how long a slot may idle to spare it that
	Slow    []wire.NodeID // the nodes that would hold up its end

	hosts     []*Node
	access    map[*Node]access
	deferring time.Time // when it first passed up a slot since a task last started at home; zero if it has not
}

type access uint8

const (
	guest access = iota + 1
	host
)

// Allow says which nodes can run the stage's tasks now. Guests can run only those that are pinned to them.
func (s *Stage) Allow(hosts, guests []*Node) {
	s.hosts, s.access = hosts, make(map[*Node]access, len(hosts))
	for _, node := range guests {
		s.access[node] = guest
	}
	for _, node := range hosts {
		s.access[node] = host
	}
}

// reaches reports whether node may run any task of the stage with that reach.
func (s *Stage) reaches(node *Node, r reach) bool {
	access := s.access[node]
	return access == host || access == guest && r == pinned
}

// fits reports whether node may take a task. A task waits for a better node only if the stage has one, busy or not.
func (s *Stage) fits(task *Task, node *Node) bool {
	if barred(task, node) || task.Suspect && node.runsSuspect() {
		return false
	}
	objection := s.objection(task, node)
	return task.Pinned || objection == 0 || !slices.ContainsFunc(s.hosts, func(other *Node) bool {
		return !barred(task, other) && s.objection(task, other) < objection
	})
}

func barred(task *Task, node *Node) bool {
	return task.Suspect && node.Vital || slices.Contains(task.Never, node.ID)
}

// slowWaves is how many waves of work must be left for a slow node to finish a task before the others finish them all.
const slowWaves = 8

// objection weighs the reasons not to run task on node. Zero is none.
func (s *Stage) objection(task *Task, node *Node) int {
	weight := 0
	for _, avoided := range task.Avoid {
		if avoided == node.ID {
			weight += 4
		}
	}
	if node.Resting {
		weight += 2
	}
	if slices.Contains(s.Slow, node.ID) && s.Queue.Len() < slowWaves*node.Slots*len(s.hosts) {
		weight++
	}
	return weight
}

// holdsOut reports whether a task would rather wait than run with that reach: for a home during
// one wait, and for a home's zone during another. It does not wait for homes that could not run it.
func (s *Stage) holdsOut(task *Task, r reach, waited, wait time.Duration) bool {
	return r > atHome && waited < 2*wait && slices.ContainsFunc(task.Homes, func(home *Node) bool {
		return (waited < wait || r == anywhere && home.Zone != "") && s.access[home] == host && s.objection(task, home) == 0
	})
}

// deferred says for how long the stage has been passing up slots.
func (s *Stage) deferred(now time.Time) time.Duration {
	if s.deferring.IsZero() {
		return 0
	}
	return now.Sub(s.deferring)
}
