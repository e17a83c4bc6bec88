package raftfsm

import "mrnode/mr/wire"

// SetPool makes a pool, or changes its settings.
type SetPool struct {
	Name    string       `msgpack:"name"`
	Changes []wire.Param `msgpack:"changes"`
}

// Slots sums the roster's slots, whether or not their nodes are up.
func (s *State) Slots() int {
	slots := 0
	for _, member := range s.Members {
		slots += member.Slots
	}
	return slots
}

func (s *State) setPool(c SetPool) *wire.Error {
	pools, refusal := s.Pools.With(c.Name, c.Changes, s.Slots())
	if refusal == nil {
		s.setPools(pools)
	}
	return refusal
}

func (s *State) setPools(pools wire.Pools) {
	s.Pools = pools
	s.changes = append(s.changes, Change{})
}
