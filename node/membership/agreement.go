package membership

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
)

// Nodes started with --expect N agree on a charter by single-decree Paxos. Any of them may propose, and each
// makes its pledge durable before it answers. A quorum is at least N nodes, among them a majority of the seeds.
//
// No two charters are ever chosen, whatever crashes, restarts, or is lost or delayed, if any two quorums
// share a node. They do in either of these cases:
//
//   - all nodes have the same seeds, and each seed names one machine, however many nodes there are;
//   - all have the same N and there are fewer than 2N nodes, whatever their seeds.
//
// A charter is chosen once a quorum stays up and connected. It names only founders whose IDs are on their disks.
//
// An emptied directory has forgotten its pledge, and is outside this guarantee. But a node that hears
// from any member joins it instead of voting, so a second cluster takes a whole quorum that hears from none.

// ballot orders proposals. The zero ballot is below all others.
type ballot struct {
	Round    uint64      `json:"round" msgpack:"round"`
	Proposer wire.NodeID `json:"proposer" msgpack:"proposer"`
}

func (b ballot) compare(other ballot) int {
	return cmp.Or(cmp.Compare(b.Round, other.Round), cmp.Compare(b.Proposer, other.Proposer))
}

// motion asks for a promise to ignore lower ballots or, if it has a charter, for its acceptance.
type motion struct {
	Ballot  ballot   `msgpack:"ballot"`
	Charter *charter `msgpack:"charter"`
}

// pledge is what a node must never forget of the founding.
type pledge struct {
	Promised ballot   `json:"promised" msgpack:"promised"`
	Accepted ballot   `json:"accepted,omitzero" msgpack:"accepted"`
	Charter  *charter `json:"charter,omitempty" msgpack:"charter"` // what was accepted
}

// consider gives the pledge after a motion, and whether the motion is granted. A ballot
// is promised only once, so a proposer that crashed cannot use it for a second charter.
func (p pledge) consider(m motion) (pledge, bool) {
	switch order := m.Ballot.compare(p.Promised); {
	case m.Charter == nil && order > 0:
		p.Promised = m.Ballot
		return p, true
	case m.Charter != nil && order >= 0:
		return pledge{Promised: m.Ballot, Accepted: m.Ballot, Charter: m.Charter}, true
	}
	return p, false
}

// elector is a node that takes part in the founding, as a proposer last heard from it.
type elector struct {
	id      wire.NodeID
	seeds   []string // those of the proposer's seeds that lead to it
	noVote  bool
	granted bool // the last motion
	pledge  pledge
}

// quorum says whose consent a motion needs.
type quorum struct {
	expect int
	seeds  []string
}

// tally counts the electors that granted a motion, and the seeds all of whose electors did.
func tally(electors []elector) (nodes, seeds int) {
	unanimous := map[string]bool{}
	for _, e := range electors {
		if e.granted {
			nodes++
		}
		for _, seed := range e.seeds {
			soFar, seen := unanimous[seed]
			unanimous[seed] = e.granted && (soFar || !seen)
		}
	}
	for _, granted := range unanimous {
		if granted {
			seeds++
		}
	}
	return nodes, seeds
}

func (q quorum) seedsNeeded() int { return len(q.seeds)/2 + 1 }

func (q quorum) carried(electors []elector) bool {
	nodes, seeds := tally(electors)
	return nodes >= q.expect && seeds >= q.seedsNeeded()
}

// prepare opens a ballot above all that the electors are known to have promised.
func prepare(proposer wire.NodeID, electors []elector) motion {
	var round uint64
	for _, e := range electors {
		round = max(round, e.pledge.Promised.Round)
	}
	return motion{Ballot: ballot{round + 1, proposer}}
}

// propose follows a carried promise with the charter that may already have been chosen, or else a new one.
func (q quorum) propose(b ballot, electors []elector, newCluster string) motion {
	promised := slices.DeleteFunc(slices.Clone(electors), func(e elector) bool { return !e.granted })
	latest := slices.MaxFunc(promised, func(x, y elector) int { return x.pledge.Accepted.compare(y.pledge.Accepted) })
	if latest.pledge.Charter != nil {
		return motion{b, latest.pledge.Charter}
	}
	return motion{b, &charter{Cluster: newCluster, Epoch: 1, Founders: q.founders(promised)}}
}

// founders picks the first voters: one, three or five, and no more than were expected.
func (q quorum) founders(promised []elector) []wire.NodeID {
	var willing []wire.NodeID
	for _, e := range promised {
		if !e.noVote {
			willing = append(willing, e.id)
		}
	}
	if len(willing) == 0 {
		return []wire.NodeID{promised[0].id}
	}
	slices.Sort(willing)
	seats := min(len(willing), q.expect, 5)
	return willing[:seats-(seats+1)%2]
}
