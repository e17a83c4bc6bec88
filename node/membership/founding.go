package membership

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
)

// founding is a node's part as a proposer in the agreement that agreement.go describes.
type founding struct {
	*Member
	quorum    quorum
	announced bool
	ready     time.Time // since when a quorum has been in reach
}

// step tries to found the cluster with the nodes that answered a survey, and gives the charter if it is chosen.
func (f *founding) step(ctx context.Context, responses []response) (*charter, error) {
	// A cluster admits one node of a name, so founders that shared one would leave it without a majority.
	named := map[string]wire.NodeID{f.current().Name: f.id()}
	for _, r := range responses {
		switch id, taken := named[r.peer.Name]; {
		case !r.reply.Elector || id == r.peer.Node:
		case id == f.id():
			return nil, wire.Errorf(wire.Conflict, "the node at %s is also named %q", r.peer.Addr, r.peer.Name).Fix("Start each node with a --name of its own.")
		case taken:
			return nil, nil // one of those two stops when they meet
		default:
			named[r.peer.Name] = r.peer.Node
		}
	}
	return f.campaign(ctx, responses), nil
}

// campaign puts this node's ballot to the electors, if there are enough of them and it is its turn.
func (f *founding) campaign(ctx context.Context, responses []response) *charter {
	electors, addrs := f.electorate(responses)
	if !f.quorum.carried(electors) {
		f.ready = time.Time{}
		f.announce(electors, responses)
		return nil
	}
	if f.ready.IsZero() {
		f.ready = time.Now()
	}
	// Proposers spoil each other's ballots, so each leaves time for those with lower IDs.
	rank := slices.IndexFunc(electors, func(e elector) bool { return e.id == f.id() })
	if time.Since(f.ready) < time.Duration(rank)*f.patience {
		return nil
	}
	promise := prepare(f.id(), electors)
	if f.put(ctx, promise, electors, addrs); !f.quorum.carried(electors) {
		return nil
	}
	proposal := f.quorum.propose(promise.Ballot, electors, randomID())
	if f.put(ctx, proposal, electors, addrs); !f.quorum.carried(electors) {
		return nil
	}
	return proposal.Charter
}

// electorate lists this node and those that are ready to vote, sorted by ID. It also keeps the contacts current.
func (f *founding) electorate(responses []response) ([]elector, map[wire.NodeID]string) {
	self := f.current()
	electors := []elector{{id: self.ID, noVote: f.noVote, granted: true, pledge: self.Pledge}}
	addrs := map[wire.NodeID]string{}
	for _, r := range responses {
		for _, addr := range r.reply.Contacts {
			if addr != self.Addr {
				f.contacts.add(addr)
			}
		}
	}
	for _, r := range responses {
		if !r.reply.Elector || twins(f.greeting(""), r.peer) {
			f.contacts.remove(r.addr)
			continue
		}
		i := slices.IndexFunc(electors, func(e elector) bool { return e.id == r.peer.Node })
		if i < 0 {
			i, addrs[r.peer.Node] = len(electors), r.endpoint.String()
			electors = append(electors, elector{id: r.peer.Node, noVote: r.reply.NoVote, granted: true, pledge: r.reply.Pledge})
		}
		if r.seed {
			electors[i].seeds = append(electors[i].seeds, r.addr)
		}
	}
	slices.SortFunc(electors, func(a, b elector) int { return cmp.Compare(a.id, b.id) })
	return electors, addrs
}

// announce says once what the node is waiting for, and keeps warning of seeds that have another token.
func (f *founding) announce(electors []elector, responses []response) {
	for _, r := range responses {
		if r.seed && wire.HasCode(r.err, wire.Denied) {
			f.warnings.warn("a seed cannot take part in the founding", r.err)
		}
	}
	if f.announced {
		return
	}
	f.announced = true
	nodes, seeds := tally(electors)
	f.log.Info("waiting for enough nodes to found a cluster, or for a seed that is in one",
		"nodes", nodes, "nodes_needed", f.quorum.expect, "seeds", seeds, "seeds_needed", f.quorum.seedsNeeded(), "now", f.obstacles(responses))
}

// put asks every elector to grant a motion, and records their answers.
func (f *founding) put(ctx context.Context, m motion, electors []elector, addrs map[wire.NodeID]string) {
	var calls sync.WaitGroup
	for i := range electors {
		calls.Go(func() {
			e := &electors[i]
			var rep reply
			if e.id == f.id() {
				rep = f.answer(f.greeting(""), request{Motion: &m})
			} else {
				_, rep, _ = f.call(ctx, e.id, addrs[e.id], request{Motion: &m}) // silence is a no
			}
			e.granted, e.pledge = rep.Granted, rep.Pledge
		})
	}
	calls.Wait()
}

// vote is a node's part as an acceptor. A node that cannot keep a promise stops.
func (m *Member) vote(proposed motion) (granted bool) {
	if m.current().Expect == 0 {
		return false
	}
	err := m.store(func(r *record) {
		if !r.member() {
			r.Pledge, granted = r.Pledge.consider(proposed)
		}
	})
	if err != nil {
		m.fail(err)
	}
	return granted && err == nil
}
