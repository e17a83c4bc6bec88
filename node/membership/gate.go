package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// greeting introduces this node to the one named, or to anyone.
func (m *Member) greeting(to wire.NodeID) trust.Greeting {
	r := m.current()
	return trust.Greeting{
		Cluster: r.Charter.Cluster, Epoch: r.Charter.Epoch, Reviver: r.Charter.Reviver,
		Node: r.ID, Incarnation: m.incarnation, Name: r.Name, Addr: r.Addr,
		To: to,
	}
}

func describe(g trust.Greeting) string { return fmt.Sprintf("%s (%s)", g.Name, g.Addr) }

// fellows reports whether two nodes are in the same epoch of the same cluster.
func fellows(a, b trust.Greeting) bool {
	return a.Cluster != "" && b.Cluster != "" && estranged(a, b) == nil
}

// twins reports whether two processes claim one ID.
func twins(a, b trust.Greeting) bool { return a.Node == b.Node && a.Incarnation != b.Incarnation }

// superseded reports whether a's cluster has gone on to a newer epoch, which b is in.
func superseded(a, b trust.Greeting) bool {
	return a.Cluster != "" && a.Cluster == b.Cluster && a.Epoch < b.Epoch
}

// estranged says why two nodes can never work together, if both are members and that is so.
func estranged(a, b trust.Greeting) *wire.Error {
	switch {
	case a.Cluster == "" || b.Cluster == "":
		return nil
	case a.Cluster != b.Cluster:
		return wire.Errorf(wire.Conflict, "%s is in cluster %s, and %s in another cluster, %s", describe(a), a.Cluster, describe(b), b.Cluster).
			Fix("Clusters never merge, even with one token. Name peers of one cluster only. To move a node, empty its --dir and join again.")
	case superseded(b, a):
		return estranged(b, a)
	case superseded(a, b):
		return wire.Errorf(wire.Conflict, "%s is from epoch %d of a cluster that has since been recovered: %s is in epoch %d", describe(a), a.Epoch, describe(b), b.Epoch).
			Fix(`Empty the --dir of %s, then run "mrnode join %s" there.`, a.Name, b.Addr)
	case a.Reviver != b.Reviver:
		return wire.Errorf(wire.Conflict, "%s and %s come from separate recoveries of one cluster", describe(a), describe(b)).
			Fix("Keep one of the two. Empty the --dir of the other's nodes and join them again.")
	}
	return nil
}

// refusal says why self must not take a connection, as far as the greetings can tell.
func refusal(self, caller trust.Greeting, protocol trust.Protocol) *wire.Error {
	if err := estranged(self, caller); err != nil {
		return err
	}
	switch {
	case caller.To != "" && caller.To != self.Node:
		return wire.Errorf(wire.Unavailable, "another node, %s, now has that address", describe(self))
	case protocol == trust.Membership:
		return nil
	case self.Cluster == "":
		return wire.Errorf(wire.Unavailable, "%s is still looking for its cluster", describe(self)).Fix("Its log says what it is waiting for.")
	case twins(self, caller):
		return cloned(caller, self)
	case caller.Cluster == "" && protocol != trust.API:
		return wire.Errorf(wire.Denied, "only members may open %s connections", protocol)
	}
	return nil
}

// meet acts on what a peer says of itself, whichever side called. It returns
// the process that has the peer's ID, which for a clone is not the peer.
func (m *Member) meet(ctx context.Context, peer trust.Greeting) trust.Greeting {
	self := m.greeting("")
	switch {
	case peer.Node == "" || peer.Node == self.Node:
	case superseded(self, peer):
		m.fail(estranged(self, peer))
	case self.Cluster == "":
		if m.contacts.add(peer.Addr) || peer.Cluster != "" {
			m.wake.Raise()
		}
	case fellows(self, peer):
		incumbent, news := m.book.admit(peer, func(old trust.Greeting) bool { return m.stillRuns(ctx, old) })
		if news {
			m.notify()
		}
		return incumbent
	}
	return peer
}

// gate admits the connections that come to a member's port.
type gate struct{ *Member }

func (g gate) Respond(ctx context.Context, protocol trust.Protocol, caller trust.Greeting) trust.Greeting {
	incumbent := g.meet(ctx, caller)
	answer := g.greeting(caller.Node)
	if g.running.Err() != nil {
		return trust.Greeting{Refusal: wire.Errorf(wire.Unavailable, "%s is stopping", describe(answer))}
	}
	answer.Refusal = refusal(answer, caller, protocol)
	if twins(caller, incumbent) {
		answer.Refusal, answer.Twin = cloned(caller, incumbent), incumbent.Addr
	}
	switch {
	case answer.Refusal == nil || answer.Refusal.Code != wire.Conflict:
	case caller.Cluster != answer.Cluster && (caller.To != "" || g.warnings.missesPredecessor(caller)):
		g.warnings.calledForPredecessor(caller)
	default:
		g.warnings.warn("refused a node", answer.Refusal)
	}
	return answer
}

func (g gate) Failed(remote net.Addr, err error) {
	// A caller with another token rejects this node's certificate before it shows its own.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate") {
		host, _, _ := splitAddr(remote.String())
		g.warnings.warn("refused a connection", wire.Errorf(wire.Denied, "a caller at %s has another token", host))
		return
	}
	g.log.Debug("a connection failed", "from", remote, "error", err)
}
