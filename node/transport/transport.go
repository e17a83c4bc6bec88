// Package transport carries all of a node's protocols over one port.
package transport

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// Timeouts, as multiples of the node's patience.
const (
	handshakePatience = 10 // from connecting to the end of the greetings
	acceptPatience    = 10 // for a listener to take a connection
	idlePatience      = 30 // before the first keep-alive
	probePatience     = 10 // between keep-alives
)

const (
	keepAliveProbes = 4
	maxHandshakes   = 256 // at once
	maxUsers        = 512 // connections of callers that are not nodes
	bindAttempts    = 16  // to find a number that is free for both TCP and UDP
	acceptRetry     = 50 * time.Millisecond
)

// Transport is a node's port: TCP for connections, and UDP for gossip's packets.
type Transport struct {
	local       *Local
	credentials *trust.Credentials
	timeout     time.Duration
	dialer      net.Dialer
	tcp         *net.TCPListener
	udp         *net.UDPConn
	serving     sync.WaitGroup

	// Members that have greeted are in neither, so no number of other callers can displace them.
	strangers, users crowd
}

// Gate decides who may connect.
type Gate interface {
	// Respond gives the answer to a caller's greeting, which may be a refusal.
	Respond(ctx context.Context, protocol trust.Protocol, caller trust.Greeting) trust.Greeting
	// Failed hears of each connection that was refused or broke during its handshake.
	Failed(remote net.Addr, err error)
}

// Listen binds addr for TCP and UDP. Callers wait until [Transport.Serve] is called.
func Listen(addr string, credentials *trust.Credentials, patience time.Duration) (*Transport, error) {
	tcp, udp, err := bind(addr)
	if err != nil {
		return nil, explainBind(addr, err)
	}
	keepAlive := net.KeepAliveConfig{
		Enable:   true,
		Idle:     idlePatience * patience,
		Interval: probePatience * patience,
		Count:    keepAliveProbes,
	}
	return &Transport{
		local:       newLocal(acceptPatience * patience),
		credentials: credentials,
		timeout:     handshakePatience * patience,
		dialer:      net.Dialer{KeepAliveConfig: keepAlive},
		tcp:         tcp,
		udp:         udp,
		strangers:   crowd{limit: maxHandshakes},
		users:       crowd{limit: maxUsers},
	}, nil
}

func bind(addr string) (*net.TCPListener, *net.UDPConn, error) {
	wanted, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, nil, err
	}
	for attempt := 1; ; attempt++ {
		tcp, err := net.ListenTCP("tcp", wanted)
		if err != nil {
			return nil, nil, err
		}
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: wanted.IP, Zone: wanted.Zone, Port: tcp.Addr().(*net.TCPAddr).Port})
		if err == nil {
			return tcp, udp, nil
		}
		tcp.Close()
		if wanted.Port != 0 || attempt == bindAttempts {
			return nil, nil, err
		}
	}
}

func explainBind(addr string, err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return wire.Errorf(wire.Conflict, "cannot listen on %s: the port is in use", addr).
			Fix("Stop what uses it, or pick another with --listen. A node needs its port for both TCP and UDP.")
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return wire.Errorf(wire.Invalid, "cannot listen on %s: this machine has no such address", addr).
			Fix("Give --listen one of its addresses, or :PORT for all of them. Behind NAT, the outer address goes in --advertise.")
	case errors.Is(err, syscall.EACCES):
		return wire.Errorf(wire.Denied, "cannot listen on %s: permission denied", addr).Fix("Give --listen a port above 1023.")
	}
	return wire.Errorf(wire.Invalid, "cannot listen on %s: %v", addr, err).Fix("Give --listen as HOST:PORT or :PORT.")
}

// Addr gives the address that is bound.
func (t *Transport) Addr() netip.AddrPort {
	bound := t.tcp.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port())
}

// Packets gives the UDP side of the port.
func (t *Transport) Packets() net.PacketConn { return t.udp }

// Local gives the listeners, which take connections from the port and from this node alike.
func (t *Transport) Local() *Local { return t.local }

// Serve starts to pass the connections that gate admits to their listeners, each as a [trust.Conn].
func (t *Transport) Serve(gate Gate) {
	t.serving.Go(func() {
		for {
			raw, err := t.tcp.AcceptTCP()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of file descriptors, most likely
				gate.Failed(t.tcp.Addr(), err)
				time.Sleep(acceptRetry)
				continue
			}
			t.strangers.admit(raw)
			t.serving.Go(func() {
				conn, err := t.handshake(raw, gate)
				if err == nil && conn.Peer.Node == "" {
					t.users.admit(raw)
				}
				t.strangers.leave(raw)
				if err == nil {
					err = t.local.deliver(context.Background(), conn.Protocol, conn)
				}
				if err != nil {
					gate.Failed(raw.RemoteAddr(), err)
				}
			})
		}
	})
}

func (t *Transport) handshake(raw *net.TCPConn, gate Gate) (*trust.Conn, error) {
	ctx, cancel := context.WithTimeout(t.local.closed, t.timeout)
	defer cancel()
	_ = raw.SetKeepAliveConfig(t.dialer.KeepAliveConfig) // the system's timings will do
	return t.credentials.Accept(ctx, seated{raw, &t.users}, func(protocol trust.Protocol, caller trust.Greeting) trust.Greeting {
		return gate.Respond(ctx, protocol, caller)
	})
}

// Dial is [trust.Credentials.Dial] with this node's timeouts.
func (t *Transport) Dial(ctx context.Context, addr string, protocol trust.Protocol, hello trust.Greeting) (*trust.Conn, trust.Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	defer context.AfterFunc(t.local.closed, cancel)()
	return t.credentials.Dial(ctx, &t.dialer, addr, protocol, hello)
}

// Close frees the port and ends every listener and handshake.
func (t *Transport) Close() error {
	t.local.close()
	err := t.tcp.Close()
	t.udp.Close() // gossip may have closed it already
	t.serving.Wait()
	return err
}
