package trust

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"mrnode/mr/wire"
)

// Protocol says what a connection is for. All of them share one port, and TLS negotiates which.
type Protocol string

// The protocols that a node speaks.
const (
	API        Protocol = "mrnode/api"        // calls from users and from other nodes
	Raft       Protocol = "mrnode/raft"       // the replicated log
	Gossip     Protocol = "mrnode/gossip"     // what gossip cannot fit in a packet
	Orders     Protocol = "mrnode/orders"     // the leader's stream to a node
	Membership Protocol = "mrnode/membership" // finding, founding and joining a cluster
)

const (
	greetingVersion = 1

	// clientTimeout bounds a user's connection attempt when the caller has set no deadline.
	clientTimeout = 5 * time.Second
)

// Greeting opens a connection in each direction, the caller's first. A user's is empty.
type Greeting struct {
	Version     int         `msgpack:"version"`           // set when sent
	Cluster     string      `msgpack:"cluster,omitempty"` // empty until the sender is in one
	Epoch       uint64      `msgpack:"epoch,omitempty"`
	Reviver     wire.NodeID `msgpack:"reviver,omitempty"` // the node from which this epoch was recovered
	Node        wire.NodeID `msgpack:"node,omitempty"`
	Incarnation uint64      `msgpack:"incarnation,omitempty"` // tells apart processes with one ID
	Name        string      `msgpack:"name,omitempty"`
	Addr        string      `msgpack:"addr,omitempty"`    // where the sender can be reached
	To          wire.NodeID `msgpack:"to,omitempty"`      // whom the caller means; empty for whoever answers
	Refusal     *wire.Error `msgpack:"refusal,omitempty"` // why the answering node hangs up
	Twin        string      `msgpack:"twin,omitempty"`    // with a refusal: where another process has the caller's ID
}

// Conn is a secure connection on which greetings have been exchanged.
type Conn struct {
	net.Conn
	Protocol Protocol
	Peer     Greeting

	release func() bool
}

// tie has the connection end when its token is dropped. That closes raw, since TLS's goodbye could wait on the peer.
func (c *Conn) tie(k *key, raw net.Conn) *Conn {
	c.release = context.AfterFunc(k.held, func() { raw.Close() })
	return c
}

// Close ends the connection.
func (c *Conn) Close() error {
	c.release()
	return c.Conn.Close()
}

// DialClient opens a user's connection to the node at addr. Its errors are [wire.Denied]
// for a wrong token and otherwise [wire.Unavailable].
func (c *Credentials) DialClient(ctx context.Context, addr string) (net.Conn, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, clientTimeout)
		defer cancel()
	}
	conn, _, err := c.Dial(ctx, &net.Dialer{}, WithDefaultPort(addr), API, Greeting{})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Dial connects to addr and exchanges greetings. If the peer refuses, the
// error is its refusal and its answer is returned all the same.
func (c *Credentials) Dial(ctx context.Context, dialer *net.Dialer, addr string, protocol Protocol, hello Greeting) (*Conn, Greeting, error) {
	raw, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, Greeting{}, explain(addr, err)
	}
	keys, config := c.current()
	config = config.Clone()
	config.NextProtos = []string{string(protocol)}
	for _, k := range keys {
		config.NextProtos = append(config.NextProtos, k.offer)
	}
	secure := tls.Client(raw, config)

	var answer Greeting
	err = within(ctx, raw, func() (err error) {
		if err = send(secure, hello); err == nil {
			answer, err = wire.ReadFrame[Greeting](secure)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, Greeting{}, explain(addr, err)
	case answer.Version != greetingVersion:
		raw.Close()
		return nil, Greeting{}, versionError{otherVersion("the node at "+addr, answer.Version)}
	case answer.Refusal != nil:
		raw.Close()
		return nil, answer, answer.Refusal
	}
	chain := secure.ConnectionState().VerifiedChains[0]
	used := slices.IndexFunc(keys, func(k *key) bool { return k.authority.Equal(chain[len(chain)-1]) })
	conn := &Conn{Conn: secure, Protocol: protocol, Peer: answer}
	return conn.tie(keys[used], raw), answer, nil
}

// Accept secures a connection that a listener has accepted, and answers the caller's greeting
// with what respond gives. On any error, a refusal included, it closes the connection.
func (c *Credentials) Accept(ctx context.Context, raw net.Conn, respond func(Protocol, Greeting) Greeting) (*Conn, error) {
	var used *key
	secure := tls.Server(raw, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		used = c.choose(hello.SupportedProtos)
		return used.answers, nil
	}})
	conn := &Conn{Conn: secure}
	err := within(ctx, raw, func() (err error) {
		if err := secure.Handshake(); err != nil {
			return err
		}
		if conn.Protocol = Protocol(secure.ConnectionState().NegotiatedProtocol); conn.Protocol == "" {
			return errors.New("the caller named no protocol")
		}
		if conn.Peer, err = wire.ReadFrame[Greeting](secure); err != nil {
			return err
		}
		answer := Greeting{Refusal: otherVersion("the caller", conn.Peer.Version)}
		if conn.Peer.Version == greetingVersion {
			answer = respond(conn.Protocol, conn.Peer)
		}
		if err := send(secure, answer); err != nil || answer.Refusal == nil {
			return err
		}
		return answer.Refusal
	})
	if err != nil {
		return nil, err
	}
	return conn.tie(used, raw), nil
}

func send(w io.Writer, greeting Greeting) error {
	greeting.Version = greetingVersion
	return wire.WriteFrame(w, greeting)
}

// within runs an exchange on conn, and closes conn if it fails or ctx ends first.
func within(ctx context.Context, conn net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err := exchange()
	if !stop() {
		return ctx.Err()
	}
	if err != nil {
		conn.Close()
	}
	return err
}

type versionError struct{ error }

func (v versionError) Unwrap() error { return v.error }

// IsOtherVersion reports whether a call failed because the peer speaks another version of the protocol.
func IsOtherVersion(err error) bool {
	_, ok := errors.AsType[versionError](err)
	return ok
}

func otherVersion(who string, version int) *wire.Error {
	return wire.Errorf(wire.Unavailable, "%s speaks version %d of mrnode's protocol, and this mrnode version %d", who, version, greetingVersion).
		Fix("Run the same release of mrnode on both machines.")
}

// explain words a failure to connect.
func explain(addr string, err error) *wire.Error {
	rejected, foreign := errors.AsType[*tls.CertificateVerificationError](err)
	if foreign && rejected.UnverifiedCertificates[0].Issuer.CommonName == authorityName {
		return wire.Errorf(wire.Denied, "wrong token: the node at %s has another", addr).
			Fix("Give that cluster's token in MRNODE_TOKEN or --token-file. %s", copyTheToken)
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain || foreign {
		return wire.Errorf(wire.Unavailable, "what answers at %s is not an mrnode node", addr).
			Fix("Check the address and the port, which is %d unless the node was given --listen.", DefaultPort)
	}
	return wire.Errorf(wire.Unavailable, "cannot reach a node at %s: %s", addr, cause(err)).
		Fix("Check the address, that mrnode is running there, and that no firewall blocks the port.")
}

// cause gives the part of a network error that a user can act on.
func cause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("cannot resolve %q: %s", lookup.Name, lookup.Err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "no answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection"
	}
	return err.Error()
}
