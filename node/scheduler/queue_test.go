package scheduler

import (
	"testing"

	"mrnode/mr/wire"
)

func TestTaskThatComesBackGoesFirst(t *testing.T) {
	for _, homes := range [][]wire.NodeID{nil, {"a"}} {
		var queue Queue
		for index := range 3 {
			queue.Put(Task{Index: index, Homes: homes})
		}
		next := func() int {
			return Assign([]*Job{{Queue: &queue, Nodes: []*Node{{ID: "a", Slots: 1}}}})[0].Task
		}
		lost := next()
		queue.Put(Task{Index: lost})
		queue.Put(Task{Index: lost, Homes: homes})
		if got := next(); got != lost {
			t.Errorf("with homes %v, task %d came before task %d", homes, got, lost)
		}
	}
}
