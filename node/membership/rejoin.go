package membership

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// maxMissing bounds the missing peers that one round calls. Gossip spreads whatever any of them knows.
const maxMissing = 8

// comeBack restarts a member. It needs no peer, but gives those that are there a moment to say that
// it is a clone or out of date. A seed that is named for the first time must not be in another cluster.
func (m *Member) comeBack(ctx context.Context, stored record) error {
	// The original of a clone would be at the old address. In case it is slow, the rejoin loop asks there again.
	targets := append(m.missing(nil), target{addr: stored.Addr})
	m.contacts.add(stored.Addr)
	wait := m.patience
	for _, seed := range m.current().Seeds {
		// An old seed may have been emptied and started anew, which must not keep its former cluster down.
		fresh := !slices.Contains(stored.Seeds, seed)
		targets = append(targets, target{addr: seed, seed: fresh})
		if fresh {
			wait = callPatience * m.patience
		}
	}
	// A node that slept through a rotation has none of the new tokens. They are its cluster's if a peer takes them.
	unproven := !m.knowsTokens()
	if unproven {
		wait = callPatience * m.patience
	}
	moment, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	self := m.greeting("")
	m.firstMet = m.collect(moment, targets, func(r response) bool { return fellows(self, r.peer) && r.peer.Node != self.Node })
	for _, r := range m.firstMet {
		unproven = unproven && (!fellows(self, r.peer) || r.peer.Node == self.Node)
		if !r.seed || superseded(r.peer, self) {
			continue
		}
		if err := estranged(self, r.peer); err != nil {
			return wire.Errorf(err.Code, "cannot join %s: %v", r.addr, err).Fix("%s", err.Remedy)
		}
		if wire.HasCode(r.err, wire.Denied) {
			return r.err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if unproven {
		return m.strangeTokens()
	}
	return m.store(func(*record) {})
}

// missing lists where to call some of the peers that gossip has lost, or knows only by an old process.
func (m *Member) missing(alive []gossip.Process) []target {
	lost := slices.DeleteFunc(m.book.peers(alive), func(peer gossip.Peer) bool { return peer.Alive && !m.book.disagrees(peer.ID, alive) })
	var targets []target
	for _, peer := range sample(lost, maxMissing) {
		_, addrs := m.book.lookup(peer.ID, alive)
		for _, addr := range addrs {
			targets = append(targets, target{addr: addr, to: peer.ID})
		}
	}
	return targets
}

func gossiping(incarnation uint64, alive []gossip.Process) bool {
	return slices.ContainsFunc(alive, func(p gossip.Process) bool { return p.Incarnation == incarnation })
}

// rejoin keeps calling whoever should be in the gossip and is not, since gossip
// itself gives up on the dead. It slows down for as long as nothing changes.
func (m *Member) rejoin() {
	var answered sync.Map // by endpoint, the incarnation of the member that was last found there
	for delay := m.patience; m.running.Err() == nil; delay = min(2*delay, rejoinPatience*m.patience) {
		m.rememberPeers()
		m.callMissing(&answered)
		m.rememberPeers()
		pause(m.running, m.patience/4, nil) // lets a burst of changes pass
		if pause(m.running, delay, m.wake) {
			delay = m.patience / 2
		}
	}
}

func (m *Member) rememberPeers() {
	m.book.peers(m.gossip.Alive())
	if err := m.savePeers(); err != nil {
		m.warnings.warn("cannot save where the peers are", err)
	}
}

// callMissing makes one round of calls. In a whole cluster it makes none.
func (m *Member) callMissing(answered *sync.Map) {
	self, processes := m.greeting(""), m.gossip.Alive()
	targets := m.missing(processes)
	for _, seed := range m.current().Seeds {
		targets = append(targets, target{addr: seed, seed: true})
	}
	for _, addr := range m.contacts.list() {
		m.contacts.remove(addr)
		targets = append(targets, target{addr: addr})
	}
	for _, p := range processes {
		if p.ID == self.Node && p.Incarnation != self.Incarnation {
			m.confront(m.running, p.Addr) // usually this node's last run, fading out
		}
	}

	presentSeed := func(t target, endpoint netip.AddrPort) bool {
		incarnation, ok := answered.Load(endpoint)
		return t.seed && ok && gossiping(incarnation.(uint64), processes)
	}
	m.survey(m.running, targets, presentSeed, func(r response) {
		switch {
		case fellows(self, r.peer) && r.peer.Twin == "":
			// Even a refusal will do: another member has taken the address.
			answered.Store(r.endpoint, r.peer.Incarnation)
			if r.peer.Node != self.Node && !gossiping(r.peer.Incarnation, processes) {
				_ = m.gossip.Join(r.endpoint) // gossip logs it, and the next round tries again
			}
		case trust.IsOtherVersion(r.err):
			m.warnings.warn("a peer runs a release that this one cannot work with", r.err)
		case estranged(self, r.peer) != nil:
			m.warnings.warn("a node at a known address is not of this cluster", estranged(self, r.peer))
		case r.seed && wire.HasCode(r.err, wire.Denied):
			m.warnings.warn("a seed is not of this cluster", r.err)
		}
	})
}
