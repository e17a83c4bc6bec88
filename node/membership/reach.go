package membership

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// pings is how many packets in a row must go unanswered for UDP to count as blocked. Each waits for one patience.
const pings = 5

// Probe tries a new connection to a peer, and a packet.
func (m *Member) Probe(ctx context.Context, peer gossip.Peer) wire.Link {
	ctx, cancel := context.WithTimeout(ctx, callPatience*m.patience)
	defer cancel()
	link := wire.Link{To: peer.ID}
	var pinging sync.WaitGroup
	pinging.Go(func() {
		endpoints, _ := resolve(ctx, peer.Addr) // the call reports a name that does not resolve
		link.UDP = slices.ContainsFunc(endpoints, func(e netip.AddrPort) bool { return m.ping(ctx, e) })
	})
	if _, _, err := m.call(ctx, peer.ID, peer.Addr, request{}); err != nil {
		link.TCPFault = err.Error()
	}
	pinging.Wait()
	return link
}

func (m *Member) ping(ctx context.Context, endpoint netip.AddrPort) bool {
	for range pings {
		if ctx.Err() == nil && m.gossip.Ping(endpoint) {
			return true
		}
	}
	return false
}

// callBack is why a node could not connect to a caller at the address that the caller advertises.
type callBack struct {
	Fault  string `msgpack:"fault"`
	Silent bool   `msgpack:"silent"` // there was no answer, as from a firewall, but also from a busy machine
}

// tryCallBack gives nil if the caller can be reached. It calls as nobody, so as to change nothing there.
func (m *Member) tryCallBack(caller trust.Greeting) *callBack {
	ctx, cancel := context.WithTimeout(m.running, probePatience*m.patience)
	defer cancel()
	conn, _, err := m.transport.Dial(ctx, caller.Addr, trust.Membership, trust.Greeting{To: caller.Node})
	if err != nil {
		return &callBack{Fault: err.Error(), Silent: expired(ctx) || errors.Is(ctx.Err(), context.Canceled)}
	}
	conn.Close()
	return nil
}

// wayBack asks the other members among responses to connect to this node. It gives an error if some tried and
// none could, and whether that is certain.
func (m *Member) wayBack(ctx context.Context, responses []response) (certain bool, err error) {
	certain = true
	for _, r := range sample(m.otherMembers(responses), 3) {
		_, rep, unanswered := m.call(ctx, r.peer.Node, r.endpoint.String(), request{CallBack: true})
		if unanswered != nil {
			continue
		}
		if rep.CallBack == nil {
			return false, nil
		}
		certain = certain && !rep.CallBack.Silent
		err = wire.Errorf(wire.Unavailable, "this node reaches %s, which cannot reach it back at %s: %s", describe(r.peer), m.Addr(), rep.CallBack.Fault).
			Fix("Open that port here for TCP and UDP, or give --advertise the address at which peers reach this machine. Nodes need a routed network or a VPN.")
	}
	return certain, err
}

func (m *Member) otherMembers(responses []response) []response {
	return slices.DeleteFunc(slices.Clone(responses), func(r response) bool { return r.reply.Charter == nil || r.peer.Node == m.id() })
}

// awaitWayBack keeps a node out of a cluster that could give it nothing. It warns at once, and tries for as long as ctx lasts.
func (m *Member) awaitWayBack(ctx context.Context, responses []response) error {
	var last error
	for {
		certain, err := m.wayBack(ctx, responses)
		if err == nil && expired(ctx) {
			return last
		}
		if _, bounded := ctx.Deadline(); err == nil || certain && bounded {
			return err
		}
		last = err
		m.warnings.warn("peers cannot reach this node; still trying", err)
		if pause(ctx, m.patience, nil); ctx.Err() != nil {
			return last
		}
	}
}

// checkPaths warns a node that has just started of what a firewall keeps from it.
func (m *Member) checkPaths(responses []response) {
	if _, err := m.wayBack(m.running, responses); err != nil {
		m.warnings.warn("peers cannot reach this node", err)
		return
	}
	for _, r := range sample(m.otherMembers(responses), 1) {
		if m.ping(m.running, r.endpoint) {
			return
		}
		// The peer may have been starting, or may have stopped.
		link := m.Probe(m.running, gossip.Peer{ID: r.peer.Node, Addr: r.endpoint.String()})
		if link.TCPFault == "" && !link.UDP && m.running.Err() == nil {
			m.warnings.warn("gossip's packets do not pass", wire.Errorf(wire.Unavailable, "%s answers over TCP, but not over UDP", describe(r.peer)).
				Fix(`Open both nodes' ports for UDP. "mrnode doctor" checks every pair.`))
		}
	}
}
