package raftfsm

import (
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"
)

// Machine is a [State] that Raft applies entries to while others read it.
type Machine struct {
	broken func(error)

	mu       sync.Mutex
	state    *State
	halted   bool // it met an entry that it can't read, and would drift from its peers if it went on
	follower *Follower
}

// NewMachine makes an empty machine. It calls broken if it meets an entry that it can't read.
func NewMachine(broken func(error)) *Machine {
	return &Machine{broken: broken, state: &State{}}
}

// Read calls f with the state, which f must not change or keep.
func (m *Machine) Read(f func(*State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.state)
}

// Follower reads a machine's state together with what has changed since it last did.
type Follower struct {
	machine *Machine
	changes []Change
}

// Follow starts collecting changes for a new follower, in place of any earlier one.
func (m *Machine) Follow() *Follower {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.follower = &Follower{machine: m}
	return m.follower
}

// Read calls f with the state and the changes that led to it. The state stays the same object
// for as long as this node leads, but may only be read within a call.
func (f *Follower) Read(read func(*State, []Change)) {
	f.machine.Read(func(state *State) {
		changes := f.changes
		f.changes = nil
		read(state, changes)
	})
}

// Close stops collecting changes.
func (f *Follower) Close() {
	f.machine.Read(func(*State) {
		if f.machine.follower == f {
			f.machine.follower = nil
		}
	})
}

// Apply implements [raft.FSM]. It returns a []Result, or nil once the machine has halted.
func (m *Machine) Apply(log *raft.Log) any {
	entry, err := unseal[Entry](log.Data)
	if err != nil {
		m.halt(log.Index, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.halted {
		return nil
	}
	results, changes := m.state.Apply(log.Index, entry)
	if m.follower != nil {
		m.follower.changes = append(m.follower.changes, changes...)
	}
	return results
}

// halt stops the machine for good, because the entry at that index can't be read.
func (m *Machine) halt(index uint64, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.halted {
		m.halted = true
		m.broken(fmt.Errorf("read Raft log entry %d: %w", index, cause))
	}
}

type snapshot struct{ frozen *State }

// Snapshot implements [raft.FSM].
func (m *Machine) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.halted {
		return nil, raft.ErrNothingNewToSnapshot
	}
	return snapshot{m.state.Clone()}, nil
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(seal(s.frozen)); err != nil {
		return err // Raft cancels the sink
	}
	return sink.Close()
}

func (snapshot) Release() {}

// Restore implements [raft.FSM].
func (m *Machine) Restore(source io.ReadCloser) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	state, err := unseal[*State](data)
	if err != nil {
		return fmt.Errorf("read Raft snapshot: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	return nil
}
