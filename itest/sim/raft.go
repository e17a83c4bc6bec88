package sim

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// raft models what Raft guarantees, not how. There is one committed log, to which only the newest
// leader can add, and only while it reaches a majority of the voters.
type raft struct {
	term    wire.Term
	leader  *reign // of that term, even if it is over
	seats   seating
	entries [][]byte       // entry i has the index i+1
	state   *raftfsm.State // after all of them
}

func newRaft() raft { return raft{term: wire.Term{Epoch: 1}, state: &raftfsm.State{}} }

// seating is Raft's configuration. Its lists are replaced, never changed.
type seating struct{ voters, standbys []wire.NodeID }

func (s seating) has(id wire.NodeID) bool {
	return slices.Contains(s.voters, id) || slices.Contains(s.standbys, id)
}

func (s seating) after(change raftfsm.SeatChange) seating {
	moved := func(id wire.NodeID) bool { return id == change.Node }
	s = seating{slices.DeleteFunc(slices.Clone(s.voters), moved), slices.DeleteFunc(slices.Clone(s.standbys), moved)}
	switch change.Move {
	case raftfsm.AddStandby, raftfsm.Demote:
		s.standbys = append(s.standbys, change.Node)
	case raftfsm.Promote:
		s.voters = append(s.voters, change.Node)
	}
	return s
}

// majority reports whether most voters are so.
func (s seating) majority(so func(wire.NodeID) bool) bool {
	return count(s.voters, so) > len(s.voters)/2
}

// proposal is an entry, or else a new seating.
type proposal struct {
	entry []byte
	seats seating
	done  func([]raftfsm.Result) // called on the leader once it has applied the proposal, if it still leads
}

func (w *world) hasMajority(b *box, seats seating) bool {
	return seats.majority(func(id wire.NodeID) bool {
		voter := w.boxOf(id)
		return voter != nil && w.connects(b, voter)
	})
}

// elect holds an election if the voters miss their leader.
func (w *world) elect() {
	if r := w.raft.leader; r != nil && !r.over() && r.host.awake() && w.hasMajority(r.host.box, w.raft.seats) {
		return
	}
	w.campaign(w.boxOf(oneOf(w.dice, w.raft.seats.voters...)))
}

// campaign makes a box the leader, if it can win. The last leader is not told, and any first part of its tail may survive.
func (w *world) campaign(b *box) {
	if b == nil || !b.awake() || !slices.Contains(w.raft.seats.voters, b.profile.ID) || !w.hasMajority(b, w.raft.seats) {
		return
	}
	if old := w.raft.leader; old != nil {
		kept := w.IntN(len(old.tail) + 1)
		for _, p := range old.tail[:kept] {
			w.reach(committedAfterDeposal)
			w.commit(p)
		}
		if kept < len(old.tail) {
			w.reach(proposalLost)
		}
		w.raft.leader = nil
	}
	if !slices.Contains(w.raft.seats.voters, b.profile.ID) {
		return
	}
	p := b.process
	p.stepDown()
	p.catchUp(len(w.raft.entries))
	w.raft.term.Raft++
	w.note("%s leads term %v", b, w.raft.term)
	p.reign = &reign{w: w, host: p, term: w.raft.term, seats: w.raft.seats, supported: w.now}
	w.raft.leader = p.reign
	p.reign.begin()
}

// commit adds a proposal to the committed log.
func (w *world) commit(p proposal) []raftfsm.Result {
	if p.entry == nil {
		w.note("the voters are %v, and the standbys %v", p.seats.voters, p.seats.standbys)
		w.raft.seats = p.seats
		return nil
	}
	w.raft.entries = append(w.raft.entries, p.entry)
	entry, before := decode[raftfsm.Entry](p.entry), w.raft.state.Clone()
	results, _ := w.raft.state.Apply(uint64(len(w.raft.entries)), entry)
	w.noteEntry(entry)
	w.checkEntry(before, entry)
	return results
}

func (r *reign) commit(done func([]raftfsm.Result), commands ...raftfsm.Command) {
	r.propose(proposal{entry: wire.Marshal(raftfsm.Entry{UnixNano: r.host.clock().UnixNano(), Commands: commands}), done: done})
}

func (r *reign) propose(p proposal) {
	p.seats = r.seats
	r.tail = append(r.tail, p)
	r.after(r.w.latency(), r.replicate)
}

// replicate commits the tail, if a majority takes it.
func (r *reign) replicate() {
	w := r.w
	if r != w.raft.leader || !w.hasMajority(r.host.box, r.seats) {
		return
	}
	r.supported = w.now
	for _, p := range r.tail {
		results := w.commit(p)
		index := len(w.raft.entries)
		r.after(w.latency(), func() {
			r.changes = append(r.changes, r.host.catchUp(index)...)
			r.after(w.latency(), func() { p.done(results) })
		})
	}
	r.tail = nil
}

// heartbeat ends a reign that has long had no majority. In a storm it is slow to notice.
func (r *reign) heartbeat() {
	r.replicate()
	if r.w.now-r.supported > r.w.timing.Patience && (!r.w.stormy || r.w.chance(25)) {
		r.w.note("%s steps down", r.host)
		r.host.stepDown()
	}
}

func (r *reign) changeSeat(change raftfsm.SeatChange, tried func()) {
	w := r.w
	w.note("%s tries to %s %s", r.host, change.Move, change.Node)
	w.reach(Case(change.Move.String()))
	switch {
	case w.stormy && w.chance(10):
		r.after(w.timing.Tick(), tried)
	case change.Move == raftfsm.HandOver:
		r.after(w.latency(), func() {
			if heir := w.boxOf(change.Node); r == w.raft.leader && heir != nil && w.connects(r.host.box, heir) {
				w.campaign(heir)
			}
			r.after(time.Second, tried)
		})
	default:
		r.seats = r.seats.after(change)
		r.propose(proposal{done: func([]raftfsm.Result) { tried() }})
	}
}
