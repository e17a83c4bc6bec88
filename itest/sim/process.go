package sim

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/worker"
)

// process is one life of a node. It drives a [worker.Core] as [worker.Worker] does.
type process struct {
	*box
	frozen  bool
	backlog []func() // what became due while it was frozen

	core    *worker.Core
	stream  *stream // nil without a leader
	health  orders.Health
	doubts  bool // it is to check that it can connect to the leader
	view    orders.View
	tasks   []*task
	pulls   map[wire.JobID]*pull
	replica replica
	reign   *reign // nil unless it believes that it leads
}

func (b *box) start() {
	if b.process != nil || b.scrapped {
		return
	}
	b.w.note("%s starts", b)
	b.profile.Incarnation++
	p := &process{box: b, pulls: map[wire.JobID]*pull{}}
	p.core = worker.NewCore(b.profile, b.w.timing, hands{p}, b.disk.markers)
	b.process, b.disk.markers = p, nil
	p.restore(b.disk.snapshot)
	p.tick()
}

// after has something happen in the process, unless that has ended by then. A frozen one does it when it thaws.
func (p *process) after(delay time.Duration, happen func()) {
	p.w.after(delay, func() { p.do(happen) })
}

func (p *process) do(happen func()) {
	switch {
	case p.process != p:
	case p.frozen:
		p.backlog = append(p.backlog, happen)
	default:
		happen()
	}
}

func (p *process) thaw() {
	backlog := p.backlog
	p.frozen, p.backlog = false, nil
	for _, happen := range backlog {
		p.do(happen)
	}
}

// report sends the leader whatever there is to say.
func (p *process) report() {
	if p.stream == nil {
		return
	}
	if report, due := p.core.Report(p.clock(), p.health); due {
		p.stream.sendReport(report)
	}
}

func (p *process) tick() {
	p.after(p.w.timing.Tick(), p.tick)
	if p.stream != nil && p.w.now-p.stream.heard >= p.w.timing.Silence() {
		p.relink(nil)
	}
	if p.doubts && p.stream != nil {
		p.health.CutOff = !p.w.connects(p.box, p.stream.reign.host.box)
		p.doubts = p.health.CutOff
	}
	p.health.Disk, p.health.Followed, p.health.Settled = p.diskTrouble(), p.follow(), p.view.Layout
	p.core.Tick(p.clock(), func(id wire.AttemptID) wire.Progress { return p.w.ledger.attempts[id].progress() })
	p.report()
}

func (p *process) diskTrouble() string {
	if p.disk.full {
		return "the disk is full"
	}
	return ""
}

func (p *process) relink(s *stream) {
	if p.stream != nil {
		p.stream.closeAtNode()
	}
	p.stream, p.health.CutOff, p.doubts = s, false, true
}

func (p *process) answer(s *stream, call orders.Call) {
	if !p.core.Answer(p.clock(), call, p.disk.held()) {
		p.w.reach(staleCallRefused)
		s.closeAtNode()
		return
	}
	if len(p.tasks) > 0 {
		p.w.reach(adoption)
	}
	p.relink(s)
	p.report()
}

func (p *process) obey(o orders.Orders) {
	p.w.require(o.Dismiss == nil, Converges, "%s, which has no twin, is dismissed: %v", p, o.Dismiss)
	p.core.Obey(p.clock(), o)
	p.report()
	if o.Drained {
		p.w.reach(cleanLeave)
		p.shutDown()
	}
}

// leave is the short drain for SIGTERM.
func (p *process) leave() {
	p.health.Leaving = true
	p.report()
	p.after(10*p.w.timing.Patience, p.core.KillAll)
	p.after(20*p.w.timing.Patience, p.shutDown)
}

func (p *process) shutDown() { p.stop(shutDown, p.w.downtime()) }

// hands are the [worker.Hands] of a simulated node.
type hands struct{ *process }

func (h hands) Start(job wire.Job, a wire.Assignment, digests []wire.Digest) {
	h.begin(job, a, digests)
}
func (h hands) Kill(id wire.AttemptID)     { h.w.ledger.attempts[id].kill() }
func (h hands) Learn(news orders.JobNews)  { h.learn(news) }
func (h hands) Copy(source wire.MapSource) { h.copyOutput(source) }
func (h hands) Forget(job wire.JobID)      { delete(h.pulls, job) }

func (h hands) See(view orders.View) {
	h.view = view
	h.after(h.w.latency(), func() {
		h.w.checkSweep(h.box, view.Retention)
		h.disk.outputs = slices.DeleteFunc(h.disk.outputs, func(o storedOutput) bool { return !view.Retention.KeepsWork(o.Job) })
	})
}
