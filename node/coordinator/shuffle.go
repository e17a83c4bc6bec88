package coordinator

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

// shuffle is the leader's part in moving a job's map output: saying where it is and who should pull it.
type shuffle struct {
	gathering scheduler.Gathering
	prefetch  map[wire.NodeID][]int // each home's unfinished partitions, as of the last briefing
	fetchers  []*node               // those that have been told of every source, and hear of each change
	sources   []wire.MapSource      // of all its finished maps; nil until asked for, and after any change
	losing    map[loss]int          // on their way into the log

	// What the nodes have yet to hear.
	unbriefed      bool      // the job, its hosts or its homes have changed
	reducesChanged int       // which matters only to what they may stop gathering
	news           []int     // the maps whose source has changed
	spread         time.Time // when they last heard of any
}

type loss struct {
	index  int
	holder wire.NodeID
}

// told is what one stream has carried of one job.
type told struct {
	planned  bool
	revision int
	fetches  bool
	prefetch []int
}

// shuffling reports whether any reduce may still need map output.
func (j *job) shuffling() bool {
	return j.Active() && j.Plan != nil && j.Plan.Reducers > 0 && !j.Sealed
}

func (c *Core) chooseHomes(j *job) {
	if !j.shuffling() {
		return
	}
	hosts := make([]scheduler.Host, len(j.hosts))
	for i, n := range j.hosts {
		fit := n.takes(wire.ReduceTask) && !n.resting() && !slices.Contains(j.stage.Slow, n.id)
		hosts[i] = scheduler.Host{ID: n.id, Slots: n.member.Slots, Fit: fit}
	}
	if j.gathering.Deal(j.ID, j.Plan.Reducers, hosts) {
		j.unbriefed = true
		c.requeueRange(j, wire.ReduceTask, 0, j.Plan.Reducers)
	}
}

// noteYield moves the partitions that a map has left mostly on n, before their homes hear of that map.
func (c *Core) noteYield(j *job, n *node, yield *wire.Yield) {
	if yield == nil || !j.shuffling() {
		return
	}
	if j.Plan.Maps == 1 && j.Plan.Reducers == 1 {
		j.gathering.Settle(0, n.id) // however small it is, since the job's process is there too
		j.unbriefed = true
		c.requeue(j, wire.TaskID{Kind: wire.ReduceTask})
		return
	}
	for _, partition := range j.gathering.Note(n.id, *yield) {
		j.unbriefed = true
		c.requeue(j, wire.TaskID{Kind: wire.ReduceTask, Index: partition})
	}
}

// renewSources notes the sources that name a node that has come or gone.
func (c *Core) renewSources(j *job) {
	if len(c.cameOrWent) == 0 {
		return
	}
	if j.sources = nil; len(j.fetchers) == 0 {
		return
	}
	tasks := j.Steps[wire.MapTask].Tasks
	for index := range tasks {
		if slices.ContainsFunc(tasks[index].Holders, func(id wire.NodeID) bool { return c.cameOrWent[id] }) {
			j.news = append(j.news, index)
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

// Where many nodes gather or many reduces wait, news is held until there is enough to be worth what telling it
// costs, or for a beat at most. No task waits for it.
const (
	fewFetchers         = 8
	partitionsPerReduce = 64
)

// brief brings the nodes up to date on a job.
func (c *Core) brief(j *job) {
	reducing := j.queues[wire.ReduceTask].Len() < j.Steps[wire.ReduceTask].Total
	if reducing || len(j.fetchers) <= max(fewFetchers, len(j.news)) || c.now.Sub(j.spread) >= c.Timing.Beat() {
		c.spreadNews(j)
	}
	due := j.reducesChanged > 0 && (c.ticked || j.reducesChanged*partitionsPerReduce >= len(j.gathering.Homes)+len(c.nodes))
	if !j.unbriefed && !due {
		return
	}
	j.unbriefed, j.reducesChanged, j.prefetch = false, 0, map[wire.NodeID][]int{}
	if j.shuffling() {
		for partition, home := range j.gathering.Homes {
			if j.Needs(wire.TaskID{Kind: wire.ReduceTask, Index: partition}) {
				j.prefetch[home] = append(j.prefetch[home], partition)
			}
		}
	}
	for _, n := range c.nodes {
		if !n.admitted() {
			continue
		}
		reduces := slices.ContainsFunc(n.link.attempts, func(a *attempt) bool { return a.job == j && a.Task.Kind == wire.ReduceTask })
		_, host := slices.BinarySearchFunc(j.hosts, n.id, compareNodeID)
		if _, known := n.link.told[j.ID]; known || j.shuffling() && host {
			c.tell(n, j, reduces || len(j.prefetch[n.id]) > 0)
		}
	}
}

// spreadNews tells a job's fetchers of the sources that have changed.
func (c *Core) spreadNews(j *job) {
	changed := j.news
	if len(changed) == 0 {
		return
	}
	j.news, j.sources, j.spread = nil, nil, c.now
	if len(j.fetchers) == 0 || !j.shuffling() {
		return
	}
	slices.Sort(changed)
	news := orders.JobNews{ID: j.ID}
	for _, index := range slices.Compact(changed) {
		news.Sources = append(news.Sources, c.source(j, index))
	}
	for _, n := range j.fetchers {
		o := c.ordersFor(n)
		o.Jobs = append(o.Jobs, news)
	}
}

// tell sends a node what it has not heard of a job. Sources go only to nodes that fetch.
func (c *Core) tell(n *node, j *job, fetches bool) {
	if fetches {
		c.spreadNews(j)
	}
	news := orders.JobNews{ID: j.ID}
	t, known := n.link.told[j.ID]
	fresh := !known || t.planned != (j.Plan != nil) || t.revision != j.Revision
	if fresh {
		fetches = fetches || t.fetches
		t, j.fetchers = told{planned: j.Plan != nil, revision: j.Revision}, without(j.fetchers, n)
		news.Job = new(j.Job.Job)
	}
	if j.shuffling() {
		partitions := j.prefetch[n.id]
		if fresh || !sameList(partitions, t.prefetch) {
			news.Prefetch = &orders.Prefetch{Partitions: partitions}
		}
		if fetches && !t.fetches {
			t.fetches, j.fetchers = true, append(j.fetchers, n)
			news.Sources = c.allSources(j)
		}
		t.prefetch = partitions
	}
	n.link.told[j.ID] = t
	if news.Job != nil || news.Prefetch != nil || news.Sources != nil {
		o := c.ordersFor(n)
		o.Jobs = append(o.Jobs, news)
	}
}

// allSources is what a node must hear when it begins to fetch. All that do so between two changes share the list.
func (c *Core) allSources(j *job) []wire.MapSource {
	if tasks := j.Steps[wire.MapTask].Tasks; j.sources == nil && j.Steps[wire.MapTask].Pace.Attempts > 0 {
		j.sources = make([]wire.MapSource, 0, j.Steps[wire.MapTask].Done)
		for index := range tasks {
			if tasks[index].Digest != 0 || tasks[index].GivenUp {
				j.sources = append(j.sources, c.source(j, index))
			}
		}
	}
	return j.sources
}

// sameList is [slices.Equal], without the walk if the two are one list.
func sameList(a, b []int) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

// untell has the nodes that know of a job forget it, as they do on hearing that it is no longer active.
func (c *Core) untell(j *job) {
	j.fetchers, j.sources = nil, nil
	for _, n := range c.nodes {
		if n.link == nil {
			continue
		}
		if _, knows := n.link.told[j.ID]; knows {
			delete(n.link.told, j.ID)
			c.ordersFor(n)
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
		c.touch(j)
		lose := raftfsm.Lose{ID: c.nextID(), Failure: failure, Reporter: reporter.id, Blame: up}
		lose.Failure.Holder = holder
		c.propose(raftfsm.Command{Lose: &lose})
		if up {
			c.strike(c.node(holder))
		}
	}
}

func (c *Core) lossRecorded(failure wire.FetchFailure) {
	if j := c.job(failure.Output.Job); j != nil {
		c.touch(j)
		decrement(j.losing, loss{failure.Output.Map, failure.Holder})
	}
}
