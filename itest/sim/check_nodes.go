package sim

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// checkLoad checks a node that has just begun an attempt. One that is alone may exceed the node's memory.
func (w *world) checkLoad(p *process) {
	busy, slots := slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return t.settling }), p.profile.Slots
	w.require(len(busy) <= slots && len(p.tasks) <= 2*slots, BoundedLoad, "%s runs %d attempts in %d slots, and %d more settle", p, len(busy), slots, len(p.tasks)-len(busy))
	var memory int64
	for _, t := range busy {
		if plan := w.raft.state.Job(t.Job).Plan; plan != nil && (t.Task.Kind == wire.MapTask || t.Task.Kind == wire.ReduceTask) {
			memory += plan.TaskMemory
		}
	}
	w.require(len(busy) == 1 || memory <= p.profile.TaskMemory, BoundedLoad, "the attempts on %s need %d of its %d bytes", p, memory, p.profile.TaskMemory)
}

// checkSeatChange judges a change by what its leader can know: which nodes answer on its streams.
func (r *reign) checkSeatChange(change raftfsm.SeatChange) {
	w, now := r.w, r.seats
	answers := func(id wire.NodeID) bool {
		return id == r.host.profile.ID || slices.ContainsFunc(r.streams, func(s *stream) bool { return s.id.Node == id && s.greeted })
	}
	if change.Move == raftfsm.HandOver {
		w.require(slices.Contains(now.voters, change.Node) && answers(change.Node), SafeSeats, "the lead goes to %s, which is no live voter", change.Node)
		return
	}
	next := now.after(change)
	w.require(change.Node != r.host.profile.ID, SafeSeats, "the leader would %s itself", change.Move)
	w.require(next.majority(answers) || !now.majority(answers), SafeSeats, "to %s %s leaves most of %v silent", change.Move, change.Node, next.voters)
	w.require(change.Move != raftfsm.Promote || slices.Contains(now.standbys, change.Node) && answers(change.Node),
		SafeSeats, "%s is promoted, but is no live standby", change.Node)
	w.require(len(next.voters) >= 3 || len(now.voters) < 3 || w.ledger.seatsRetired, SafeSeats, "the voters shrink to %v by themselves", next.voters)
}
