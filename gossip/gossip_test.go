package gossip

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
)

// process gossips on loopback, over a link that can be cut.
type process struct {
	*Gossip
	self     Process
	endpoint netip.AddrPort
	cut      atomic.Bool
	leaked   atomic.Bool // its ID was readable in a packet
	changes  atomic.Int64
}

type link struct {
	net.PacketConn
	owner *process
}

func (l link) WriteTo(packet []byte, to net.Addr) (int, error) {
	p := l.owner
	if bytes.Contains(packet, []byte(p.self.ID)) {
		p.leaked.Store(true)
	}
	if p.cut.Load() {
		return len(packet), nil
	}
	return l.PacketConn.WriteTo(packet, to)
}

func start(t *testing.T, id wire.NodeID, incarnation uint64, key byte) *process {
	t.Helper()
	p := &process{}
	var streams net.Listener
	var packets net.PacketConn
	for packets == nil {
		var err error
		if streams, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		if packets, err = net.ListenPacket("udp", streams.Addr().String()); err != nil {
			streams.Close()
		}
	}
	p.endpoint = netip.MustParseAddrPort(streams.Addr().String())
	p.self = Process{ID: id, Incarnation: incarnation, Name: "name of " + string(id), Addr: p.endpoint.String()}
	var err error
	p.Gossip, err = Start(Config{
		Self: p.self, Endpoint: p.endpoint, Keys: [][]byte{bytes.Repeat([]byte{key}, 32)},
		Patience: 50 * time.Millisecond, Log: slog.New(slog.DiscardHandler),
		Packets: link{packets, p}, Streams: streams,
		Dial: func(ctx context.Context, _ wire.NodeID, addr string) (net.Conn, error) {
			if p.cut.Load() {
				return nil, errors.New("the link is cut")
			}
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		},
		Changed: func() { p.changes.Add(1) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// await waits until p sees exactly itself and the others, joining those that it misses.
func (p *process) await(t *testing.T, others ...*process) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		alive := p.Alive()
		whole := len(alive) == 1+len(others) && slices.Contains(alive, p.self)
		for _, other := range others {
			if !slices.Contains(alive, other.self) {
				whole = false
				_ = p.Join(other.endpoint)
			}
		}
		if whole {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s sees %v", p.self.ID, alive)
		}
	}
}

func TestPartitionIsNoticedAndHeals(t *testing.T) {
	t.Parallel()
	a, b := start(t, "node-a", 1, 1), start(t, "node-b", 1, 1)
	a.await(t, b)
	b.await(t, a)
	changes := a.changes.Load()

	a.cut.Store(true)
	b.cut.Store(true)
	a.await(t)
	b.await(t)
	if a.changes.Load() == changes {
		t.Error("a death was not announced")
	}

	a.cut.Store(false)
	b.cut.Store(false)
	a.await(t, b)
	b.await(t, a)
	if a.leaked.Load() {
		t.Error("a packet was not encrypted")
	}
}

func TestTwoProcessesOfOneNodeAreBothSeen(t *testing.T) {
	t.Parallel()
	a, old, moved := start(t, "node-a", 1, 1), start(t, "node-b", 1, 1), start(t, "node-b", 2, 1)
	a.await(t, old)
	a.await(t, old, moved)
	old.Close()
	a.await(t, moved)
}

func TestAnotherKeyCannotJoin(t *testing.T) {
	t.Parallel()
	a, b := start(t, "node-a", 1, 1), start(t, "node-b", 1, 2)
	if err := b.Join(a.endpoint); err == nil || len(a.Alive()) != 1 {
		t.Errorf("got %v, and a sees %v", err, a.Alive())
	}
}
