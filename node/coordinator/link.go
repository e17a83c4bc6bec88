package coordinator

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

// link is a stream to a node, and all that lasts only as long as it does.
type link struct {
	stream Stream
	open   bool // its hello has come
	opened time.Time
	heard  time.Time
	spoke  time.Time

	profile   raftfsm.Profile
	health    orders.Health
	space     wire.Space
	skew      time.Duration // how far its clock is ahead
	dismissed bool
	admitting bool // its admission is on its way into the log

	attempts []*attempt
	copies   []wire.MapOutput // ordered, and not yet ended

	orders  orders.Orders // not yet sent
	view    edition       // the last one sent
	told    map[wire.JobID]told
	drained bool // it has been told that it may go
}

func (c *Core) dialNodes() {
	if c.now.Before(c.nextDial) {
		return
	}
	c.nextDial = c.now.Add(time.Hour)
	for _, n := range c.nodes {
		if n.link != nil {
			continue
		}
		if c.now.Before(n.redial) {
			c.dialBy(n.redial)
			continue
		}
		c.streams++
		n.link = &link{stream: Stream{Node: n.id, N: c.streams}, heard: c.now, told: map[wire.JobID]told{}}
		c.decisions.Dial = append(c.decisions.Dial, n.link.stream)
	}
}

func (c *Core) dialBy(due time.Time) {
	if due.Before(c.nextDial) {
		c.nextDial = due
	}
}

// on returns the node whose current stream this is, or nil.
func (c *Core) on(stream Stream) *node {
	if n := c.node(stream.Node); n != nil && n.link != nil && n.link.stream == stream {
		return n
	}
	return nil
}

// Receive takes a report.
func (c *Core) Receive(stream Stream, report orders.Report) {
	n := c.on(stream)
	if n == nil || !n.up() && report.Hello == nil {
		return
	}
	l := n.link
	l.heard, l.skew = c.now, time.UnixMilli(report.Clock).Sub(c.now)
	was, is := l.health, report.Health
	l.health, l.space = is, report.Space
	if was.Disk != is.Disk || was.CutOff != is.CutOff || was.Leaving != is.Leaving {
		c.shaken = true
	}
	if !l.open {
		c.greet(n, *report.Hello)
		c.acquit(n, report.Ended)
	}
	if report.Profile != nil {
		l.profile, c.shaken = *report.Profile, true
	}
	for _, p := range report.Progress {
		if a := l.attempt(p.Attempt); a != nil {
			a.progress = p.Progress
		}
	}
	for _, failure := range report.Missed {
		c.missed(n, failure)
	}
	for _, copied := range report.Copied {
		c.copied(n, copied)
	}
	for _, outcome := range report.Ended {
		c.ended(n, outcome)
	}
	for _, id := range report.Settling {
		if a := l.attempt(id); a != nil {
			a.settling = true
		}
	}
	c.vacate(n)
}

// greet adopts what a node runs, and takes back the map output that it holds.
func (c *Core) greet(n *node, hello orders.Hello) {
	n.tried, c.shaken = true, true
	n.link.open, n.link.opened, n.link.profile = true, c.now, hello.Profile
	for _, running := range hello.Running {
		c.adopt(n, running)
	}
	for _, output := range hello.Held {
		if task := c.state.MapOf(output); task != nil && !slices.Contains(task.Holders, n.id) {
			c.propose(raftfsm.Command{Hold: &raftfsm.Hold{Output: output, Node: n.id}})
		}
	}
	c.cameOrWent[n.id] = true
	c.ordersFor(n)
}

// acquit corrects the interruptions of a node that turns out not to have died, where its orders to start never
// arrived. Attempts that it did start correct theirs as they end.
func (c *Core) acquit(n *node, ended []wire.Outcome) {
	for _, what := range n.presumed {
		started := n.link.attempt(what.ID) != nil || slices.ContainsFunc(ended, func(o wire.Outcome) bool { return o.Attempt.ID == what.ID })
		if !started && n.presumedFor == n.link.profile.Incarnation {
			c.ended(n, wire.Outcome{Attempt: what, Ending: wire.Killed})
		}
	}
	n.presumed = nil
}

// Lost takes the end of a stream, or a failure to open it. If the node closed it unannounced, the
// node has most likely died, and its attempts are noted as interrupted.
func (c *Core) Lost(stream Stream, closedByNode bool) {
	n := c.on(stream)
	if n == nil {
		return
	}
	if closedByNode && !n.link.health.Leaving && c.attentive() {
		for _, a := range slices.Clone(n.link.attempts) {
			n.presumed, n.presumedFor = append(n.presumed, a.Attempt), n.link.profile.Incarnation
			c.ended(n, wire.Outcome{Attempt: a.Attempt, Node: n.id, Ending: wire.Interrupted})
		}
	}
	c.hangUp(n)
}

// hangUp gives up on a node's stream. Its attempts may still be running, and will be adopted if it
// comes back in time, but their tasks do not wait for that.
func (c *Core) hangUp(n *node) {
	l := n.link
	c.decisions.HangUp = append(c.decisions.HangUp, l.stream)
	for _, a := range slices.Clone(l.attempts) {
		c.witness(a, wire.Interrupted)
		c.drop(a)
		c.release(a)
	}
	for _, output := range slices.Clone(l.copies) {
		c.copyEnded(n.id, output)
	}
	c.shaken = c.shaken || l.open || !n.tried
	n.link, n.tried = nil, true
	if l.open {
		n.downSince = c.now
		c.cameOrWent[n.id] = true
		for _, j := range c.jobs {
			j.fetchers = without(j.fetchers, n)
		}
	}
	// Gossip tells when a node is back, so one that has long been away is called rarely.
	pause := c.Timing.Tick()
	if !n.peer.Alive {
		pause = min(max(pause, c.now.Sub(n.downSince)/4), c.after(20))
	}
	n.redial = c.now.Add(pause)
	c.dialBy(n.redial)
}

// ordersFor gives the orders that the next decision sends a node, which must have a stream.
func (c *Core) ordersFor(n *node) *orders.Orders {
	if !n.addressed {
		n.addressed, c.addressed = true, append(c.addressed, n)
	}
	return &n.link.orders
}

func (c *Core) sendOrders() {
	for _, n := range c.draining {
		if n.up() && n.link.health.Leaving && !n.link.drained && c.drained(n) {
			c.ordersFor(n).Drained, n.link.drained = true, true
		}
	}
	for _, n := range c.addressed {
		n.addressed = false
		c.sendTo(n)
	}
	c.addressed = c.addressed[:0]
}

func (c *Core) sendTo(n *node) {
	if !n.up() {
		return
	}
	l := n.link
	if c.settled && n.admitted() {
		c.showView(l)
	}
	o := l.orders
	news := o.Dismiss != nil || o.View != nil || o.Work != nil || o.Drained || len(o.Ack)+len(o.Kill)+len(o.Jobs)+len(o.Start)+len(o.Copy) > 0
	if news || c.now.Sub(l.spoke) >= c.Timing.Beat() {
		for part := range o.Parts() {
			c.decisions.Messages = append(c.decisions.Messages, Message{To: l.stream, Orders: part})
		}
		l.orders, l.spoke = orders.Orders{}, c.now
	}
}
