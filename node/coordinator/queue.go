package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/scheduler"
)

// backlog is a job's waiting tasks, as the scheduler sees them.
type backlog struct {
	queues   [wire.TaskKinds]scheduler.Queue
	builtFor [wire.TaskKinds]basis
	suspects []wire.TaskID // waiting tasks that nodes have died under

	plain   scheduler.Task    // stands for every task that has no home and no history
	places  []*scheduler.Task // likewise for the maps of each of the plan's places
	keepers []wire.NodeID     // the nodes among which those places were worked out
}

// basis is all that can make a whole step's tasks wait or stop waiting, without word of each.
type basis struct {
	tasks, retries, epoch  int
	active, sealed, staged bool
}

// rebuildQueues fills anew the queues of the steps that a change to the job has touched.
func (c *Core) rebuildQueues(j *job) {
	for kind := range wire.TaskKinds {
		now := basis{tasks: len(j.Steps[kind].Tasks), retries: j.Retries, active: j.Active(), sealed: j.Sealed, staged: j.Staged}
		if kind == wire.ReduceTask {
			now.epoch = j.Epoch
		}
		if now == j.builtFor[kind] {
			continue
		}
		j.builtFor[kind], j.queues[kind] = now, scheduler.Queue{}
		j.suspects = slices.DeleteFunc(j.suspects, func(id wire.TaskID) bool { return id.Kind == kind })
		c.requeueRange(j, kind, 0, now.tasks)
	}
}

func (c *Core) requeueRange(j *job, kind wire.TaskKind, first, end int) {
	for index := first; index < end; index++ {
		c.requeue(j, wire.TaskID{Kind: kind, Index: index})
	}
}

// requeue puts a task in its queue if nothing else is going to finish it, and takes it out if not.
func (c *Core) requeue(j *job, id wire.TaskID) {
	if id.Kind >= wire.TaskKinds {
		return
	}
	c.touch(j)
	j.stage.Backups.Remove(id.Index)
	j.suspects = slices.DeleteFunc(j.suspects, func(other wire.TaskID) bool { return other == id })
	if !j.Needs(id) || len(j.running[id]) > 0 || j.recording[id] > 0 {
		j.queues[id.Kind].Remove(id.Index)
		return
	}
	task := c.describe(j, id)
	if j.queues[id.Kind].Put(id.Index, task); task.Suspect {
		j.suspects = append(j.suspects, id)
	}
}

// suspectAfter is how many nodes may die under a task before it is kept from where it could do most harm.
const suspectAfter = 2

func (c *Core) describe(j *job, id wire.TaskID) *scheduler.Task {
	like := &j.plain
	switch {
	case id.Kind == wire.ListTask:
		like = j.pinnedTo(j.Coverage[id.Index].Node)
	case id.Kind == wire.MapTask:
		if next, _ := slices.BinarySearchFunc(j.Plan.Places, id.Index+1, func(p wire.Place, first int) int { return p.First - first }); next > 0 {
			like = j.places[next-1]
		}
	case id.Kind == wire.ReduceTask && id.Index < len(j.gathering.Homes):
		like = &scheduler.Task{Homes: c.slotsOf(j.gathering.Homes[id.Index])}
	}
	history := j.Task(id)
	if len(history.Setbacks) == 0 {
		return like
	}
	task := *like
	task.Suspect, task.Preempted = history.Count(wire.Interrupted) >= suspectAfter, history.Count(wire.Preempted) > 0
	for _, setback := range history.Setbacks {
		if !setback.Ending.Stopped() {
			task.Avoid = append(task.Avoid, setback.Node)
		}
	}
	return &task
}

func (c *Core) slotsOf(ids ...wire.NodeID) []*scheduler.Node {
	slots := make([]*scheduler.Node, 0, len(ids))
	for _, id := range ids {
		if n := c.node(id); n != nil {
			slots = append(slots, &n.slots)
		}
	}
	return slots
}

func (j *job) pinnedTo(name string) *scheduler.Task {
	task := &scheduler.Task{Pinned: true}
	if n := j.readers[name]; n != nil {
		task.Homes = []*scheduler.Node{&n.slots}
	}
	return task
}

// locateMaps works out which nodes have the input of each of the plan's places, and updates the maps of those that have changed.
func (c *Core) locateMaps(j *job) {
	if j.Plan == nil || len(j.Plan.Places) == 0 {
		j.places = nil
		return
	}
	if j.places == nil {
		j.places = make([]*scheduler.Task, len(j.Plan.Places))
	}
	keepers := c.keepers()
	joined := slices.DeleteFunc(slices.Clone(keepers), func(id wire.NodeID) bool { return inSorted(j.keepers, id) })
	j.keepers = keepers
	for i, place := range j.Plan.Places {
		old, task := j.places[i], &j.plain
		if place.Node != "" {
			task = j.pinnedTo(place.Node)
		} else if place.Owner != nil {
			task = c.locateStripe(*place.Owner, old, keepers, joined)
		}
		if old != nil && slices.Equal(old.Homes, task.Homes) {
			continue
		}
		j.places[i] = task
		if old != nil {
			end := j.Plan.Maps
			if i+1 < len(j.Plan.Places) {
				end = min(end, j.Plan.Places[i+1].First)
			}
			c.requeueRange(j, wire.MapTask, place.First, end)
		}
	}
}

// locateStripe ranks all the keepers only if the stripe has lost a holder. Otherwise only those that have joined can displace one.
func (c *Core) locateStripe(stripe wire.Owner, old *scheduler.Task, keepers, joined []wire.NodeID) *scheduler.Task {
	candidates := keepers
	if old != nil && !slices.ContainsFunc(old.Homes, func(home *scheduler.Node) bool { return !inSorted(keepers, home.ID) }) {
		if len(joined) == 0 {
			return old
		}
		candidates = slices.Clone(joined)
		for _, home := range old.Homes {
			candidates = append(candidates, home.ID)
		}
	}
	return &scheduler.Task{Homes: c.slotsOf(stripe.Holders(candidates)...)}
}

func inSorted(ids []wire.NodeID, id wire.NodeID) bool {
	_, found := slices.BinarySearch(ids, id)
	return found
}
