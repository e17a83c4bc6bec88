package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

// shuffle is the leader's part in moving a job's map output: saying where it is and who should pull it.
type shuffle struct {
	homes    []wire.NodeID         // by partition
	prefetch map[wire.NodeID][]int // each home's unfinished partitions; nil when out of date
	// news lists the maps whose source has changed, in order. Each stream has its own place in it.
	news   []int
	losing map[loss]int // on their way into the log

	copiesStale  bool
	thin         bool        // some map over a node's own files may be down to one holder
	copying      map[int]int // by map: copies under way
	copiesFailed map[int]int
	uncopied     int // maps that lack a copy that they could get
}

type loss struct {
	index  int
	holder wire.NodeID
}

// told is what one stream has carried of one job.
type told struct {
	planned  bool
	revision int
	news     int
	prefetch []int
}

func (j *job) restartShuffle() {
	j.prefetch = nil
	if j.losing != nil || j.Plan == nil {
		return
	}
	j.losing, j.copying, j.copiesFailed = map[loss]int{}, map[int]int{}, map[int]int{}
	for index, task := range j.Steps[wire.MapTask].Tasks {
		if task.Digest != 0 {
			j.news = append(j.news, index)
		}
	}
}

func (j *job) shuffleChanged(id wire.TaskID) {
	switch id.Kind {
	case wire.MapTask:
		if j.MapOnly() {
			return
		}
		j.news, j.copiesStale = append(j.news, id.Index), true
		if task := j.Task(id); task != nil && len(task.Holders) == 1 && len(j.hosts) > 1 && len(j.Coverage) > 0 {
			j.thin = true
		}
	case wire.ReduceTask:
		j.prefetch = nil
	}
}

// shuffling reports whether any reduce may still need map output.
func (j *job) shuffling() bool {
	return j.Active() && j.Plan != nil && j.Plan.Reducers > 0 && !j.Sealed
}

func (j *job) chooseHomes() {
	if !j.shuffling() {
		return
	}
	hosts := make([]scheduler.Host, len(j.hosts))
	for i, n := range j.hosts {
		fit := n.takes(wire.ReduceTask) && !n.resting() && !slices.Contains(j.slow, n.id)
		hosts[i] = scheduler.Host{ID: n.id, Slots: n.member.Slots, Fit: fit}
	}
	if homes := scheduler.Homes(j.ID, j.Plan.Reducers, hosts); !slices.Equal(homes, j.homes) {
		j.homes, j.prefetch = homes, nil
		j.requeueAll(wire.ReduceTask)
	}
}

func (j *job) prefetchOf(id wire.NodeID) []int {
	if j.prefetch == nil {
		j.prefetch = map[wire.NodeID][]int{}
		for partition, home := range j.homes {
			if j.Needs(wire.TaskID{Kind: wire.ReduceTask, Index: partition}) {
				j.prefetch[home] = append(j.prefetch[home], partition)
			}
		}
	}
	return j.prefetch[id]
}

// holderChanged renews the sources that name a node that has come or gone.
func (c *Core) holderChanged(id wire.NodeID) {
	for _, j := range c.jobs {
		for index, task := range j.Steps[wire.MapTask].Tasks {
			if slices.Contains(task.Holders, id) {
				j.news = append(j.news, index)
			}
		}
	}
}

func (c *Core) source(j *job, index int) wire.MapSource {
	task := &j.Steps[wire.MapTask].Tasks[index]
	source := wire.MapSource{Output: wire.MapOutput{Job: j.ID, Map: index, Digest: task.Digest}}
	for _, holder := range task.Holders {
		if c.isUp(holder) {
			source.Holders = append(source.Holders, holder)
		}
	}
	return source
}

// brief keeps a node up to date on the jobs that it knows of, or whose partitions it gathers.
func (c *Core) brief(n *node) {
	for _, j := range c.jobs {
		if n.link.told[j.ID] == nil && (!j.shuffling() || !slices.Contains(j.hosts, n)) {
			continue
		}
		reduces := slices.ContainsFunc(n.link.attempts, func(a *attempt) bool { return a.job == j && a.Task.Kind == wire.ReduceTask })
		c.tell(n, j, reduces || len(j.prefetchOf(n.id)) > 0)
	}
}

// tell sends a node what it has not heard of a job. Sources go only to nodes that fetch.
func (c *Core) tell(n *node, j *job, fetches bool) {
	news := orders.JobNews{ID: j.ID}
	t := n.link.told[j.ID]
	fresh := t == nil || t.planned != (j.Plan != nil) || t.revision != j.Revision
	if fresh {
		t = &told{planned: j.Plan != nil, revision: j.Revision}
		n.link.told[j.ID], news.Job = t, new(j.Job.Job)
	}
	if j.shuffling() {
		if partitions := j.prefetchOf(n.id); fresh || !slices.Equal(partitions, t.prefetch) {
			t.prefetch, news.Prefetch = partitions, &orders.Prefetch{Partitions: partitions}
		}
		if fetches && t.news < len(j.news) {
			// Each map once: a new stream would otherwise repeat every coming and going of a holder, in one message.
			for _, index := range slices.Compact(slices.Sorted(slices.Values(j.news[t.news:]))) {
				news.Sources = append(news.Sources, c.source(j, index))
			}
			t.news = len(j.news)
		}
	}
	if news.Job != nil || news.Prefetch != nil || news.Sources != nil {
		n.link.orders.Jobs = append(n.link.orders.Jobs, news)
	}
}

// untell notes that nodes forget a job once it is no longer active.
func (c *Core) untell(id wire.JobID) {
	for _, n := range c.nodes {
		if n.link != nil {
			delete(n.link.told, id)
		}
	}
}

// missed takes word that a node needs a map's output and can't get it. Only this makes a finished map run again.
func (c *Core) missed(reporter *node, failure wire.FetchFailure) {
	j, task := c.job(failure.Output.Job), c.state.MapOf(failure.Output)
	if j == nil || task == nil || !j.shuffling() || reporter.link.health.CutOff {
		return
	}
	for _, holder := range task.Holders {
		up, key := c.isUp(holder), loss{failure.Output.Map, holder}
		if up && holder != failure.Holder || j.losing[key] > 0 {
			continue
		}
		j.losing[key]++
		lose := raftfsm.Lose{ID: c.nextID(), Failure: failure, Reporter: reporter.id, Blame: up}
		lose.Failure.Holder = holder
		c.propose(raftfsm.Command{Lose: &lose})
		if up {
			c.strike(c.node(holder))
		}
	}
}

func (c *Core) lossRecorded(failure wire.FetchFailure) {
	if j := c.job(failure.Output.Job); j != nil && j.losing != nil {
		decrement(j.losing, loss{failure.Output.Map, failure.Holder})
	}
}
