package raftfsm

import (
	"slices"
	"sort"
	"strings"

	"mrnode/mr/wire"
)

// Profile is what a node says of itself when it starts.
type Profile struct {
	ID          wire.NodeID  `msgpack:"id"`
	Incarnation uint64       `msgpack:"incarnation"`        // new with each start
	Revision    uint64       `msgpack:"revision,omitempty"` // rises when it reloads its paths
	Name        string       `msgpack:"name"`
	Platform    string       `msgpack:"platform"`
	Labels      []wire.Label `msgpack:"labels"`
	Slots       int          `msgpack:"slots"`
	Memory      int64        `msgpack:"memory"`      // its whole budget
	TaskMemory  int64        `msgpack:"task_memory"` // the part of it that running tasks share
	Allow       []string     `msgpack:"allow"`
	AllowWrite  []string     `msgpack:"allow_write"`
	NoVote      bool         `msgpack:"no_vote"`
	NoS3        *wire.Error  `msgpack:"no_s3,omitempty"` // why it cannot use S3, in words that follow its name
}

// Member is a node in the roster. It stays there, alive or not, until it is removed or replaced.
type Member struct {
	Profile  `msgpack:",inline"`
	Draining bool `msgpack:"draining"` // until undone or restarted
}

// Member returns the member with that ID, or nil. The pointer is good until the next command.
func (s *State) Member(id wire.NodeID) *Member {
	i, found := s.findMember(id)
	if !found {
		return nil
	}
	return &s.Members[i]
}

// MemberNamed returns the member with that name, or nil. The pointer is good until the next command.
func (s *State) MemberNamed(name string) *Member {
	i := slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	return &s.Members[i]
}

// NameOf gives a node's name, or its ID if it is not a member.
func (s *State) NameOf(id wire.NodeID) string {
	if member := s.Member(id); member != nil {
		return member.Name
	}
	return string(id)
}

func (s *State) findMember(id wire.NodeID) (int, bool) {
	// By index, since a member is large to copy and this is on the path of every attempt.
	return sort.Find(len(s.Members), func(i int) int { return strings.Compare(string(id), string(s.Members[i].ID)) })
}

// recoveryGap is how many job IDs a recovery skips. The entries that it lost may have given out
// IDs that still name files on shared disks, and that users still hold.
const recoveryGap = 100_000

func (s *State) elected(e Elected) {
	if e.Epoch <= s.Epoch {
		return
	}
	if s.Epoch > 0 {
		s.LastJob += recoveryGap
		s.Members = nil // those of the old epoch are refused, and this one's leader is about to be admitted
	}
	s.Epoch = e.Epoch
}

// admit adds or updates a member. It takes the place of any other with its name, as a wiped node does.
func (s *State) admit(p Profile) {
	if old := s.Member(p.ID); old != nil && old.Incarnation == p.Incarnation {
		if p.Revision > old.Revision {
			old.Profile = p
			s.changes = append(s.changes, Change{})
		}
		return
	}
	if namesake := s.MemberNamed(p.Name); namesake != nil && namesake.ID != p.ID {
		s.remove(namesake.ID)
	}
	s.Members = slices.DeleteFunc(s.Members, func(m Member) bool { return m.ID == p.ID })
	i, _ := s.findMember(p.ID)
	s.Members = slices.Insert(s.Members, i, Member{Profile: p})
	s.changes = append(s.changes, Change{})
}

func (s *State) drain(d Drain) {
	if member := s.Member(d.Node); member != nil {
		member.Draining = d.Draining
		s.changes = append(s.changes, Change{})
	}
}

// maxFormer is far more than there are seats. A former member only matters while it has one.
const maxFormer = 64

func (s *State) remove(id wire.NodeID) {
	if s.Member(id) == nil {
		return
	}
	s.Former = with(s.Former[max(0, len(s.Former)+1-maxFormer):], id)
	s.Members = slices.DeleteFunc(s.Members, func(m Member) bool { return m.ID == id })
	s.changes = append(s.changes, Change{})
}
