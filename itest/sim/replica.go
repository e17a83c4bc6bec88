package sim

import (
	"bytes"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// replica is one process's copy of the state.
type replica struct{ state *raftfsm.State }

func (p *process) restore(snapshot []byte) {
	p.replica.state = &raftfsm.State{}
	if snapshot != nil {
		p.w.reach(restoredSnapshot)
		p.replica.state = decode[*raftfsm.State](snapshot)
	}
}

// follow lets a seated node catch up now and then, and gives the end of its log as [raftfsm.Log.Followed] does.
func (p *process) follow() uint64 {
	w, leader := p.w, p.w.raft.leader
	if p.reign != nil {
		return p.replica.state.Index
	}
	if leader == nil || leader.over() || !leader.host.awake() || !leader.seats.has(p.profile.ID) || !w.connects(leader.host.box, p.box) {
		return 0
	}
	if w.chance(3) {
		p.catchUp(len(w.raft.entries))
	}
	return w.raft.state.Index
}

// catchUp applies the log up to an index. It may take a snapshot on the way, which is written out only afterwards.
func (p *process) catchUp(index int) []raftfsm.Change {
	w, state := p.w, p.replica.state
	if int(state.Index) >= index {
		return nil
	}
	var frozen *raftfsm.State
	if w.chance(5) {
		frozen = state.Clone()
	}
	var changes []raftfsm.Change
	for int(state.Index) < index {
		_, more := state.Apply(state.Index+1, decode[raftfsm.Entry](w.raft.entries[state.Index]))
		changes = append(changes, more...)
	}
	if frozen != nil {
		p.disk.snapshot = wire.Marshal(frozen)
	}
	if state.Index == w.raft.state.Index && (p.reign == nil || w.chance(3)) {
		w.require(sameState(state, w.raft.state), ReplicasAgree, "%s has another state at index %d", p, index)
	}
	return changes
}

func sameState(a, b *raftfsm.State) bool { return bytes.Equal(wire.Marshal(a), wire.Marshal(b)) }

func decode[T any](data []byte) T {
	value, err := wire.Unmarshal[T](data)
	if err != nil {
		panic(err)
	}
	return value
}
