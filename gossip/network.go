package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// maxPacket is well above the 1,400 bytes that memberlist sends.
const maxPacket = 8 << 10

// network lets memberlist use the node's own port.
type network struct {
	config  Config
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  context.Context
	close   context.CancelFunc
	readers sync.WaitGroup
}

var _ memberlist.NodeAwareTransport = (*network)(nil)

func newNetwork(config Config) *network {
	n := &network{config: config, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	n.closed, n.close = context.WithCancel(context.Background())
	n.readers.Go(n.readPackets)
	n.readers.Go(n.acceptStreams)
	return n
}

func (n *network) readPackets() {
	buf := make([]byte, maxPacket)
	for {
		size, from, err := n.config.Packets.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || size == 0 {
			continue
		}
		select {
		case n.packets <- &memberlist.Packet{Buf: bytes.Clone(buf[:size]), From: from, Timestamp: time.Now()}:
		case <-n.closed.Done():
			return
		}
	}
}

func (n *network) acceptStreams() {
	for {
		conn, err := n.config.Streams.Accept()
		if err != nil {
			return
		}
		select {
		case n.streams <- conn:
		case <-n.closed.Done():
			conn.Close()
			return
		}
	}
}

func (n *network) PacketCh() <-chan *memberlist.Packet { return n.packets }
func (n *network) StreamCh() <-chan net.Conn           { return n.streams }

func (n *network) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return n.config.Endpoint.Addr().AsSlice(), int(n.config.Endpoint.Port()), nil
}

func (n *network) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		_, err = n.config.Packets.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (n *network) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	return n.WriteTo(packet, to.Addr)
}

func (n *network) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	return n.DialAddressTimeout(memberlist.Address{Addr: addr}, timeout)
}

func (n *network) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(n.closed, timeout)
	defer cancel()
	conn, err := n.config.Dial(ctx, nodeOf(to.Name), to.Addr)
	if err != nil {
		return nil, err
	}
	// Memberlist knows nothing of closed, and would sit out its timeout on a peer that hangs.
	return &stream{Conn: conn, release: context.AfterFunc(n.closed, func() { conn.Close() })}, nil
}

func (n *network) Shutdown() error {
	n.close()
	n.config.Packets.Close()
	n.config.Streams.Close()
	n.readers.Wait()
	return nil
}

// stream is a connection that ends with the network.
type stream struct {
	net.Conn
	release func() bool
}

func (s *stream) Close() error {
	s.release()
	return s.Conn.Close()
}
