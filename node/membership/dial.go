package membership

import (
	"cmp"
	"context"
	"net"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// Dial connects to a member, this one included. It tries a peer even if gossip thinks
// it dead, and never reaches another node in its place. Its errors are [wire.Unavailable].
func (m *Member) Dial(ctx context.Context, id wire.NodeID, protocol trust.Protocol) (net.Conn, error) {
	if cause := context.Cause(m.running); cause != nil {
		return nil, wire.Errorf(wire.Unavailable, "%v", cause)
	}
	if id == m.id() {
		return m.transport.Local().Dial(ctx, id, protocol)
	}
	name, addrs := m.book.lookup(id, m.gossip.Alive())
	if len(addrs) == 0 {
		return nil, wire.Errorf(wire.Unavailable, "cannot reach node %s: its address is not known", id).
			Fix(`Start it, or have it run "mrnode join %s".`, m.Addr())
	}
	conn, err := m.dialAny(ctx, id, addrs, protocol)
	if err != nil {
		return nil, wire.Errorf(wire.Unavailable, "%s is unavailable: %v", name, err).
			Fix("%s", cmp.Or(wire.AsError(err).Remedy, "Check that it is running."))
	}
	return conn, nil
}

// dialAny tries all addresses at once, since a node's old one may swallow packets.
func (m *Member) dialAny(ctx context.Context, id wire.NodeID, addrs []string, protocol trust.Protocol) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	for _, addr := range addrs {
		go func() {
			conn, err := m.dialMember(ctx, id, addr, protocol)
			results <- result{conn, err}
		}()
	}
	var best result
	for range addrs {
		switch r := <-results; {
		case best.conn == nil:
			if best = r; r.conn != nil {
				cancel()
			}
		case r.conn != nil:
			r.conn.Close()
		}
	}
	return best.conn, best.err
}

func (m *Member) dialMember(ctx context.Context, id wire.NodeID, addr string, protocol trust.Protocol) (net.Conn, error) {
	conn, _, err := m.connect(ctx, id, addr, protocol)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// connect opens a connection to the node named, or to whoever is at addr. A refusal comes with an answer too.
func (m *Member) connect(ctx context.Context, to wire.NodeID, addr string, protocol trust.Protocol) (*trust.Conn, trust.Greeting, error) {
	conn, answer, err := m.transport.Dial(ctx, addr, protocol, m.greeting(to))
	if answer.Twin != "" {
		m.warnings.warn("refused by "+describe(answer), err)
		m.contacts.add(answer.Twin) // for the rejoin loop to confront
	}
	if incumbent := m.meet(ctx, answer); err == nil && twins(answer, incumbent) {
		conn.Close()
		if ctx.Err() != nil {
			return nil, answer, wire.Errorf(wire.Unavailable, "%s has restarted, and its old process may still be running", describe(answer))
		}
		return nil, answer, cloned(answer, incumbent)
	}
	return conn, answer, err
}
