package membership

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"mrnode/mr/wire"
)

// election runs the agreement under a scheduler that loses, delays, repeats and reorders messages.
type election struct {
	random  *rand.Rand
	quorums []quorum // by node
	pledges []pledge // by node: all that outlives a crash
	rounds  []*round // by node
	letters []letter
	minted  int
	chosen  map[string]bool
}

// round is one phase of one proposer's attempt.
type round struct {
	motion   motion
	electors []elector
}

type letter struct {
	round   *round
	elector int
}

func nodeID(i int) wire.NodeID { return wire.NodeID(rune('a' + i)) }

// begin restarts a proposer, which reaches only some nodes and may not know their latest promises.
func (e *election) begin(node int, faulty bool) {
	var electors []elector
	for i, p := range e.pledges {
		if faulty && i != node && e.random.IntN(3) == 0 {
			continue
		}
		next := elector{id: nodeID(i), pledge: p}
		if faulty && e.random.IntN(2) == 0 {
			next.pledge = pledge{}
		}
		if slices.Contains(e.quorums[node].seeds, string(next.id)) {
			next.seeds = []string{string(next.id)}
		}
		electors = append(electors, next)
	}
	e.send(node, prepare(nodeID(node), electors), electors)
}

func (e *election) send(node int, m motion, electors []elector) {
	r := &round{m, slices.Clone(electors)}
	e.rounds[node] = r
	for i := range r.electors {
		r.electors[i].granted = false
		e.letters = append(e.letters, letter{r, i})
	}
}

func (e *election) deliver(l letter, replyArrives bool) {
	to := &l.round.electors[l.elector]
	node := int(to.id[0] - 'a')
	var granted bool
	if e.pledges[node], granted = e.pledges[node].consider(l.round.motion); replyArrives {
		to.granted, to.pledge = granted, e.pledges[node]
	}
}

// conclude has a proposer act on the replies so far.
func (e *election) conclude(node int) {
	r, q := e.rounds[node], e.quorums[node]
	switch {
	case r == nil || !q.carried(r.electors):
	case r.motion.Charter != nil:
		e.chosen[fmt.Sprint(*r.motion.Charter)] = true
	default:
		e.minted++
		e.send(node, q.propose(r.motion.Ballot, r.electors, fmt.Sprint(e.minted)), r.electors)
	}
}

func (e *election) run() {
	for range 600 {
		node := e.random.IntN(len(e.pledges))
		switch action := e.random.IntN(40); {
		case action == 0:
			e.begin(node, true)
		case action < 12:
			e.conclude(node)
		case len(e.letters) > 0:
			i := e.random.IntN(len(e.letters))
			if action != 12 {
				e.deliver(e.letters[i], action != 13)
			}
			if action != 14 {
				e.letters = slices.Delete(e.letters, i, i+1)
			}
		}
	}
	// The faults end, and one attempt must do.
	e.letters = nil
	e.begin(0, false)
	for range 2 {
		for _, l := range e.letters {
			e.deliver(l, true)
		}
		e.letters = nil
		e.conclude(0)
	}
}

// split gives the first seed for which the number of charters chosen is not one, or -1.
func split(layout func(*rand.Rand) []quorum) int {
	for seed := range 1500 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		quorums := layout(random)
		e := election{random: random, quorums: quorums, pledges: make([]pledge, len(quorums)), rounds: make([]*round, len(quorums)), chosen: map[string]bool{}}
		if e.run(); len(e.chosen) != 1 {
			return seed
		}
	}
	return -1
}

func someSeeds(random *rand.Rand, nodes int) []string {
	var seeds []string
	for _, i := range random.Perm(nodes)[:1+random.IntN(nodes)] {
		seeds = append(seeds, string(nodeID(i)))
	}
	return seeds
}

func ownSeeds(random *rand.Rand, nodes, expect int) []quorum {
	quorums := make([]quorum, nodes)
	for i := range quorums {
		quorums[i] = quorum{expect, someSeeds(random, nodes)}
	}
	return quorums
}

func TestSameSeedsChooseOneCharter(t *testing.T) {
	if seed := split(func(random *rand.Rand) []quorum {
		nodes := 1 + random.IntN(7)
		return slices.Repeat([]quorum{{1 + random.IntN(nodes), someSeeds(random, nodes)}}, nodes)
	}); seed >= 0 {
		t.Errorf("seed %d did not choose exactly one charter", seed)
	}
}

func TestFewNodesChooseOneCharterWhateverTheirSeeds(t *testing.T) {
	if seed := split(func(random *rand.Rand) []quorum {
		expect := 1 + random.IntN(4)
		return ownSeeds(random, expect+random.IntN(expect), expect)
	}); seed >= 0 {
		t.Errorf("seed %d did not choose exactly one charter", seed)
	}
}

func TestManyNodesWithDifferentSeedsAreOutsideTheGuarantee(t *testing.T) {
	if split(func(random *rand.Rand) []quorum { return ownSeeds(random, 6, 2) }) < 0 {
		t.Error("the scheduler is too gentle to split even this")
	}
}

func TestASeedCountsOnlyIfAllItsNodesAgree(t *testing.T) {
	q := quorum{expect: 1, seeds: []string{"pool"}}
	electors := []elector{{id: "a", seeds: q.seeds}, {id: "b", seeds: q.seeds, granted: true}}
	if q.carried(electors) {
		t.Error("carried against one of the seed's nodes")
	}
	if electors[0].granted = true; !q.carried(electors) {
		t.Error("not carried by all")
	}
}

func TestFoundersAvoidNodesThatShouldNotVote(t *testing.T) {
	electors := []elector{{id: "a", noVote: true}, {id: "b"}, {id: "c"}, {id: "d"}}
	for size, want := range map[int][]wire.NodeID{1: {"a"}, 3: {"b"}, 4: {"b", "c", "d"}} {
		if got := (quorum{expect: size}).founders(electors[:size]); !slices.Equal(got, want) {
			t.Errorf("of %d nodes, the founders are %v, want %v", size, got, want)
		}
	}
}

func TestABallotIsPromisedOnlyOnce(t *testing.T) {
	asked := motion{Ballot: ballot{1, "a"}}
	after, first := pledge{}.consider(asked)
	if _, second := after.consider(asked); !first || second {
		t.Errorf("granted %v the first time and %v the second", first, second)
	}
}
