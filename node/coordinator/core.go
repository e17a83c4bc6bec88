// Package coordinator is what the Raft leader does: it keeps a stream to every node, gives out
// attempts, puts their outcomes in the log and fills the seats.
//
// [Core] makes every decision and is pure. All that it knows beyond the log is soft: a new leader
// learns it again from the nodes. [Coordinator] does the I/O.
package coordinator

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

// Config is who a core is.
type Config struct {
	Self    wire.NodeID
	Cluster string
	Term    wire.Term
	Timing  orders.Timing
}

// Core is one leader's decisions in one term. Call [Core.Advance], then give it events, then take
// what it has decided from [Core.Decide]. The state must not change in between.
type Core struct {
	Config
	state *raftfsm.State
	now   time.Time

	elected time.Time
	resumed time.Time // when this node last went on after standing still
	// settled is set once the nodes have had a moment to say what they run and hold. Nothing starts before.
	settled bool
	// shaken is set when something has changed about which nodes can do what.
	shaken bool

	// A decision looks only at what events have marked, so its cost does not grow with the cluster or its work.
	ticked     bool
	jobsStale  bool                 // a job has changed as a whole
	freed      bool                 // a slot has
	touched    []*job               // those of which something has changed
	addressed  []*node              // those that may have orders to send
	nextDial   time.Time            // no node is due to be dialed before
	cameOrWent map[wire.NodeID]bool // since sources were last renewed

	nodes    []*node // by ID
	nodeByID map[wire.NodeID]*node
	draining []*node
	jobs     []*job // by ID; those that hold work
	jobByID  map[wire.JobID]*job
	cluster  scheduler.Cluster
	view     orders.View
	edition  edition
	streams  uint64
	attempts uint64
	seating  bool // a seat change is under way

	decisions Decisions
}

// Stream names one stream to one node.
type Stream struct {
	Node wire.NodeID
	N    uint64
}

// Message is orders for one stream.
type Message struct {
	To     Stream
	Orders orders.Orders
}

// Decisions is the work that a core leaves to its caller.
type Decisions struct {
	Dial     []Stream            // each leads to calls of [Core.Receive], and then one of [Core.Lost]
	Messages []Message           // in order
	HangUp   []Stream            // no more need be said of these
	Commands []raftfsm.Command   // commit in order, then call [Core.Committed]
	Urgent   bool                // something waits for them. Otherwise they may be held a moment, to share a write with later ones
	Seat     *raftfsm.SeatChange // try it, then call [Core.SeatTried]
}

// NewCore makes the core of a leader that has applied the whole log to state.
func NewCore(config Config, state *raftfsm.State, now time.Time) *Core {
	c := &Core{
		Config: config, state: state, now: now, elected: now,
		nodeByID: map[wire.NodeID]*node{}, jobByID: map[wire.JobID]*job{}, cameOrWent: map[wire.NodeID]bool{},
	}
	c.cluster.Delay = config.Timing.Beat()
	c.rosterChanged()
	for _, j := range state.Jobs {
		c.jobChanged(j.ID)
	}
	return c
}

// Advance tells the core the time, and what has changed in the state since the last call.
func (c *Core) Advance(now time.Time, changes []raftfsm.Change) {
	if now.Sub(c.now) > c.Timing.Beat() {
		c.resumed = now
	}
	c.now = now
	for _, change := range changes {
		if change.Job == 0 {
			c.rosterChanged()
		} else if change.Task == nil {
			c.jobChanged(change.Job)
		}
	}
	for _, change := range changes {
		if j := c.job(change.Job); j != nil && change.Task != nil {
			c.taskChanged(j, *change.Task)
		}
	}
}

// Tick does what depends on time alone. Call it every [orders.Timing.Tick].
func (c *Core) Tick() {
	for _, n := range c.nodes {
		c.tickNode(n)
	}
	c.expireJobs()
	for _, j := range c.jobs {
		c.judgeMissing(j)
		c.failIfStuck(j)
		c.touch(j)
	}
	c.arrangeSeats()
	c.ticked = true
}

// Committed tells the core that commands of its own are applied, and that their changes have been given to it.
func (c *Core) Committed(commands []raftfsm.Command) {
	for _, command := range commands {
		switch {
		case command.Admit != nil:
			c.admissionRecorded(command.Admit.ID)
		case command.Outcome != nil:
			c.recorded(*command.Outcome)
		case command.Lose != nil:
			c.lossRecorded(command.Lose.Failure)
		case command.Hold != nil:
			c.copyEnded(command.Hold.Node, command.Hold.Output)
		}
	}
}

// Decide returns what is to be done about the events so far. The next call reuses its lists of messages and commands.
func (c *Core) Decide() Decisions {
	c.dialNodes()
	if !c.settled {
		c.settled = c.now.Sub(c.elected) >= c.Timing.Patience || !slices.ContainsFunc(c.nodes, (*node).unheard)
	}
	if c.settled {
		if c.shaken {
			c.shaken = false
			c.rearrange()
		}
		if c.jobsStale {
			c.viewWork()
		}
		c.schedule()
	}
	c.sendOrders()
	c.ticked = false
	decisions := c.decisions
	c.decisions = Decisions{Messages: decisions.Messages[:0], Commands: decisions.Commands[:0]}
	return decisions
}

// touch has the next decision look at a job.
func (c *Core) touch(j *job) {
	if !j.touched {
		j.touched, c.touched = true, append(c.touched, j)
	}
}

// schedule brings the nodes and the scheduler up to date on the jobs that have changed, and gives out slots.
func (c *Core) schedule() {
	if len(c.touched) == 0 && !c.freed && !c.jobsStale && !c.ticked {
		return
	}
	if c.jobsStale {
		c.offerJobs()
	}
	for _, j := range c.touched {
		if c.job(j.ID) != j {
			continue
		}
		c.copyMaps(j)
		c.brief(j)
		c.offerStep(j)
		if c.ticked {
			c.queueBackups(j)
		}
	}
	c.assign()
	// Starting an attempt touches its job, but changes nothing that was offered.
	for _, j := range c.touched {
		j.touched = false
	}
	c.touched, c.freed, c.jobsStale = c.touched[:0], false, false
	if c.ticked {
		c.preempt()
	}
}

// rearrange brings up to date all that depends on which nodes are there and fit.
func (c *Core) rearrange() {
	c.draining = nil
	for _, n := range c.nodes {
		if c.admit(n); n.draining() {
			c.draining = append(c.draining, n)
		}
	}
	c.offerNodes()
	for _, j := range c.jobs {
		c.placeJob(j)
		c.renewSources(j)
	}
	clear(c.cameOrWent)
	c.jobsStale = true
	c.viewNodes()
	c.arrangeSeats()
}

// attentive reports whether this node has been running for long enough to judge others by their streams.
func (c *Core) attentive() bool {
	return c.resumed.IsZero() || c.now.Sub(c.resumed) >= c.Timing.Beat()+c.Timing.Patience
}

func (c *Core) propose(command raftfsm.Command) {
	c.proposeAtLeisure(command)
	c.decisions.Urgent = true
}

func (c *Core) proposeAtLeisure(command raftfsm.Command) {
	c.decisions.Commands = append(c.decisions.Commands, command)
}

// after gives a multiple of the patience, in which the leader's own timers are measured.
func (c *Core) after(patiences int) time.Duration {
	return time.Duration(patiences) * c.Timing.Patience
}
