package sim

import (
	"slices"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

const cluster = "sim"

// reign is one term of one leader, for as long as that believes in it.
// It drives a [coordinator.Core] as [coordinator.Coordinator] does.
type reign struct {
	w    *world
	host *process
	term wire.Term

	seats     seating
	tail      []proposal    // in its log, and not committed
	supported time.Duration // when a majority last answered

	core       *coordinator.Core // nil until its first entry is applied
	changes    []raftfsm.Change
	peers      []gossip.Peer
	streams    []*stream
	commands   []raftfsm.Command
	committing bool
}

// reigns lists those that have a core, deposed or not.
func (w *world) reigns() []*reign {
	var reigns []*reign
	for _, b := range w.boxes {
		if p := b.process; p != nil && p.reign != nil && p.reign.core != nil {
			reigns = append(reigns, p.reign)
		}
	}
	return reigns
}

func (r *reign) over() bool { return r.host.reign != r || r.host.process != r.host }

func (r *reign) after(delay time.Duration, happen func()) {
	r.host.after(delay, func() {
		if !r.over() {
			happen()
		}
	})
}

func (r *reign) begin() {
	r.commit(func([]raftfsm.Result) {
		config := coordinator.Config{Self: r.host.profile.ID, Cluster: cluster, Term: r.term, Timing: r.w.timing}
		r.core, r.changes = coordinator.NewCore(config, r.host.replica.state, r.host.clock()), nil
		r.hearRumours()
		r.step(r.observe)
	}, raftfsm.Command{Elected: &raftfsm.Elected{Epoch: r.term.Epoch}})
	r.after(r.w.timing.Tick(), r.tick)
}

func (r *reign) tick() {
	r.after(r.w.timing.Tick(), r.tick)
	r.heartbeat()
	r.step((*coordinator.Core).Tick)
}

func (p *process) stepDown() {
	if p.reign == nil {
		return
	}
	for _, s := range p.reign.streams {
		s.closeAtLeader()
	}
	p.reign = nil
}

func (r *reign) observe(core *coordinator.Core) {
	core.Observe(r.peers, r.seats.voters, r.seats.standbys)
}

// step gives the core an event, and carries out what it decides.
func (r *reign) step(event func(*coordinator.Core)) {
	if r.core == nil || r.over() {
		return
	}
	r.core.Advance(r.host.clock(), r.changes)
	r.changes = nil
	event(r.core)
	d := r.core.Decide()
	for _, id := range d.Dial {
		r.streams = append(r.streams, r.dial(id))
	}
	for _, message := range d.Messages {
		r.noteStarts(message)
		r.streams[r.findStream(message.To)].sendOrders(message.Orders)
	}
	for _, id := range d.HangUp {
		i := r.findStream(id)
		r.streams[i].closeAtLeader()
		r.streams = slices.Delete(r.streams, i, i+1)
	}
	r.commands = append(r.commands, d.Commands...)
	r.commitCommands()
	if d.Seat != nil {
		r.checkSeatChange(*d.Seat)
		r.changeSeat(*d.Seat, func() {
			r.step(func(core *coordinator.Core) {
				core.SeatTried()
				r.observe(core)
			})
		})
	}
}

func (r *reign) findStream(id coordinator.Stream) int {
	return slices.IndexFunc(r.streams, func(s *stream) bool { return s.id == id })
}

func (r *reign) noteStarts(message coordinator.Message) {
	for _, start := range message.Orders.Start {
		a := start.Attempt
		r.w.note("%s gives %s attempt %s at %s of job %s", r.host, message.To.Node, a.ID, a.Task, a.Job)
		if r != r.w.raft.leader {
			r.w.reach(deposedLeaderAssigned)
		}
		status, _ := r.core.Status(a.Job)
		r.checkLimits(a, status)
		if slices.ContainsFunc(status.Running, func(other wire.AttemptStatus) bool {
			return other.Job == a.Job && other.Task == a.Task && other.Attempt != a.ID
		}) {
			r.w.reach(backup)
		}
	}
}

// commitCommands commits the core's commands in order. A batch whose commit seems to have failed is sent again.
func (r *reign) commitCommands() {
	if r.committing || len(r.commands) == 0 {
		return
	}
	r.committing = true
	batch := r.commands
	r.commit(func([]raftfsm.Result) {
		r.committing = false
		if r.w.stormy && r.w.chance(5) {
			r.w.reach(doubledCommands)
			r.commitCommands()
			return
		}
		r.commands = r.commands[len(batch):]
		r.step(func(core *coordinator.Core) { core.Committed(batch) })
	}, batch...)
}
