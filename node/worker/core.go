// Package worker is the part of a node that takes the leader's orders.
// [Core] decides and [Worker] does the I/O.
package worker

import (
	"fmt"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

// Hands carry out a [Core]'s decisions. No method may block or call the core.
type Hands interface {
	// Start runs an attempt, whose end is given to [Core.Ended]. A reduce reads the maps with those digests.
	Start(job wire.Job, assignment wire.Assignment, digests []wire.Digest)
	// Kill stops an attempt, which still ends through [Core.Ended].
	Kill(wire.AttemptID)
	// Learn passes on where map output is, and which of it to pull ahead.
	Learn(orders.JobNews)
	// Copy makes this node a holder of a map's output, and ends in [Core.Copied].
	Copy(wire.MapSource)
	// Forget lets go of the processes and memory of a job that has ended.
	Forget(wire.JobID)
	// See applies a new view: where chunks belong, and what may be deleted.
	See(orders.View)
}

// Core is a worker's decisions: pure, with time passed in. Attempts go on without a leader, and
// their outcomes are kept until one acknowledges them.
type Core struct {
	profile raftfsm.Profile
	timing  orders.Timing
	hands   Hands

	term    wire.Term // the newest seen
	view    orders.View
	jobs    map[wire.JobID]*job
	running []*attempt
	unacked []wire.Outcome

	news       orders.Report // for the current stream, not yet sent
	lastHealth orders.Health
	lastReport time.Time
	lastTick   time.Time
}

type job struct {
	wire.Job
	digests []wire.Digest
}

type attempt struct {
	wire.Attempt
	began   time.Time
	timeout time.Duration
	pulse   int64
	stalled time.Duration // since the pulse last changed
}

func (a *attempt) timedOut() bool { return a.timeout > 0 && a.stalled >= a.timeout }

// NewCore makes the core of a node that has just started, and whose last stop cut those attempts short.
func NewCore(profile raftfsm.Profile, timing orders.Timing, hands Hands, interrupted []wire.Attempt) *Core {
	c := &Core{profile: profile, timing: timing, hands: hands, jobs: map[wire.JobID]*job{}}
	for _, a := range interrupted {
		c.unacked = append(c.unacked, wire.Outcome{Attempt: a, Node: profile.ID, Ending: wire.Interrupted})
	}
	return c
}

// Answer takes a leader's call, unless a newer leader has called before. The next report opens the new stream.
func (c *Core) Answer(now time.Time, call orders.Call, held []wire.MapOutput) bool {
	if call.Term.Compare(c.term) < 0 {
		return false
	}
	c.term = call.Term
	hello := &orders.Hello{Profile: c.profile, Held: held}
	for _, a := range c.running {
		hello.Running = append(hello.Running, orders.Running{Attempt: a.Attempt, Elapsed: now.Sub(a.began)})
	}
	c.news = orders.Report{Hello: hello, Ended: slices.Clone(c.unacked)}
	return true
}

// Obey carries out orders from the stream that was answered last.
func (c *Core) Obey(now time.Time, o orders.Orders) {
	if o.View != nil {
		c.view = *o.View
	}
	if o.Work != nil {
		c.view.Work = *o.Work
	}
	if o.View != nil || o.Work != nil {
		c.see(c.view)
	}
	c.unacked = slices.DeleteFunc(c.unacked, func(outcome wire.Outcome) bool { return slices.Contains(o.Ack, outcome.Attempt.ID) })
	for _, id := range o.Kill {
		if c.find(id) != nil {
			c.hands.Kill(id)
		}
	}
	for _, news := range o.Jobs {
		c.learn(news)
	}
	for _, assignment := range o.Start {
		c.start(now, assignment)
	}
	for _, source := range o.Copy {
		c.hands.Copy(source)
	}
}

func (c *Core) see(view orders.View) {
	var ended []wire.JobID
	for id := range c.jobs {
		if !slices.Contains(view.Active, id) {
			ended = append(ended, id)
		}
	}
	slices.Sort(ended)
	for _, id := range ended {
		delete(c.jobs, id)
		c.hands.Forget(id)
	}
	c.hands.See(view)
}

func (c *Core) learn(news orders.JobNews) {
	if news.Job != nil {
		known := &job{Job: *news.Job}
		if known.Plan != nil {
			known.digests = make([]wire.Digest, known.Plan.Maps)
		}
		c.jobs[news.ID] = known
		for _, a := range c.running {
			if a.Job == news.ID && !a.timedOut() {
				a.timeout, a.stalled = known.Spec.Settings.Timeout, min(a.stalled, known.Spec.Settings.Timeout/2)
			}
		}
	}
	known := c.jobs[news.ID]
	if known == nil {
		return
	}
	for _, source := range news.Sources {
		known.digests[source.Output.Map] = source.Output.Digest
	}
	c.hands.Learn(news)
}

func (c *Core) start(now time.Time, assignment wire.Assignment) {
	a := assignment.Attempt
	known := c.jobs[a.Job]
	ended := slices.ContainsFunc(c.unacked, func(o wire.Outcome) bool { return o.Attempt.ID == a.ID })
	if known == nil || ended || c.find(a.ID) != nil {
		return
	}
	var digests []wire.Digest
	if a.Task.Kind == wire.ReduceTask {
		// The digests as of this order are those of the attempt's epoch. Later news must not reach it.
		digests = slices.Clone(known.digests)
	}
	c.running = append(c.running, &attempt{Attempt: a, began: now, timeout: known.Spec.Settings.Timeout})
	c.hands.Start(known.Job, assignment, digests)
}

func (c *Core) find(id wire.AttemptID) *attempt {
	for _, a := range c.running {
		if a.ID == id {
			return a
		}
	}
	return nil
}

// Ended takes the outcome of an attempt that the core started.
func (c *Core) Ended(outcome wire.Outcome) {
	a := c.find(outcome.Attempt.ID)
	if a == nil {
		return
	}
	c.running = slices.DeleteFunc(c.running, func(other *attempt) bool { return other == a })
	if a.timedOut() && outcome.Ending == wire.Killed {
		failure := wire.Failure{}
		if outcome.Failure != nil {
			failure = *outcome.Failure // says where it had got to
		}
		failure.Message = fmt.Sprintf("no progress for %s", a.timeout)
		failure.Remedy = `Look for a hang there. If it is only slow, report progress from it or raise "--set timeout".`
		outcome.Ending, outcome.Failure = wire.Failed, &failure
	}
	c.unacked = append(c.unacked, outcome)
	c.news.Ended = append(c.news.Ended, outcome)
	if c.jobs[a.Job] == nil {
		c.hands.Forget(a.Job) // its process may have gone back to the pool after the job ended
	}
}

// Settling takes word that an attempt has no more use for its slot. A later leader is not told, and only loses time.
func (c *Core) Settling(id wire.AttemptID) { c.news.Settling = append(c.news.Settling, id) }

// Missed takes word that a map's output could not be fetched.
func (c *Core) Missed(failure wire.FetchFailure) { c.news.Missed = append(c.news.Missed, failure) }

// Copied takes the end of a copy.
func (c *Core) Copied(copied orders.Copied) { c.news.Copied = append(c.news.Copied, copied) }

// Tick notes each attempt's progress, and kills those that have made none for their timeout.
func (c *Core) Tick(now time.Time, progress func(wire.AttemptID) wire.Progress) {
	// A longer gap means that the whole node stood still, which is not the task's fault.
	passed := min(now.Sub(c.lastTick), c.timing.Beat())
	c.lastTick = now
	c.news.Progress = nil
	for _, a := range c.running {
		p := progress(a.ID)
		c.news.Progress = append(c.news.Progress, orders.Progress{Attempt: a.ID, Progress: p})
		switch {
		case a.timedOut():
		case p.Pulse != a.pulse:
			a.pulse, a.stalled = p.Pulse, 0
		default:
			if a.stalled += min(passed, now.Sub(a.began)); a.timedOut() {
				c.hands.Kill(a.ID)
			}
		}
	}
}

// KillAll stops every attempt.
func (c *Core) KillAll() {
	for _, a := range c.running {
		c.hands.Kill(a.ID)
	}
}

// Report gives what to send on the current stream, if there is news or a heartbeat is due.
func (c *Core) Report(now time.Time, health orders.Health) (orders.Report, bool) {
	report := c.news
	news := report.Hello != nil || report.Profile != nil || len(report.Progress)+len(report.Settling)+len(report.Missed)+len(report.Copied)+len(report.Ended) > 0
	if !news && health == c.lastHealth && now.Sub(c.lastReport) < c.timing.Beat() {
		return orders.Report{}, false
	}
	report.Health, report.Clock = health, now.UnixMilli()
	c.news, c.lastHealth, c.lastReport = orders.Report{}, health, now
	return report, true
}
