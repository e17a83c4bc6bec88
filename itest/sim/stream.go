package sim

import (
	"time"

	"mrnode/node/coordinator"
	"mrnode/node/orders"
)

// stream is a connection from a leader to a node.
type stream struct {
	id       coordinator.Stream
	reign    *reign
	node     *process // nil if no one answered
	down, up pipe
	heard    time.Duration // when the node last got something
	greeted  bool          // the leader has had its hello
}

// pipe is one direction of a stream. It keeps order, so once it has lost a message it loses all that follow.
type pipe struct {
	from, to *process
	last     time.Duration // when the newest message arrives
	broken   bool
}

func (p *pipe) send(arrive func()) {
	if p.to == nil || p.broken {
		return
	}
	w := p.from.w
	if p.broken = w.drops[p.from.index][p.to.index]; !p.broken {
		p.last = max(p.last, w.now+w.latency())
		p.to.after(p.last-w.now, arrive)
	}
}

func (r *reign) dial(id coordinator.Stream) *stream {
	w, s := r.w, &stream{id: id, reign: r}
	b := w.boxOf(id.Node)
	if b == nil || !w.connects(r.host.box, b) {
		if b == nil || b.process == nil { // refused at once; otherwise the leader waits in vain
			r.after(w.latency(), func() { s.lost(false) })
		}
		return s
	}
	s.node = b.process
	s.down, s.up = pipe{from: r.host, to: s.node}, pipe{from: s.node, to: r.host}
	s.down.send(func() {
		s.heard = w.now
		s.node.answer(s, orders.Call{Term: r.term, Leader: r.host.profile.ID})
	})
	return s
}

func (s *stream) sendOrders(o orders.Orders) {
	s.down.send(func() {
		if s.node.stream == s {
			s.heard = s.reign.w.now
			s.node.obey(o)
		}
	})
}

func (s *stream) sendReport(report orders.Report) {
	s.up.send(func() {
		s.greeted = true
		s.reign.step(func(core *coordinator.Core) { core.Receive(s.id, report) })
	})
}

func (s *stream) closeAtLeader() {
	s.down.send(func() {
		if s.node.stream == s {
			s.node.relink(nil)
		}
	})
}

func (s *stream) closeAtNode() { s.up.send(func() { s.lost(true) }) }

func (s *stream) lost(closedByNode bool) {
	s.reign.step(func(core *coordinator.Core) { core.Lost(s.id, closedByNode) })
}
