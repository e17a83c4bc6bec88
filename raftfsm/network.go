package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"mrnode/mr/wire"
)

// callPatiences is how long a call to a peer may take, and how much longer for each [raft.DefaultTimeoutScale] bytes that it sends.
const callPatiences = 10

// network carries Raft over the node's transport. A server's address is its ID, so it never changes.
type network struct {
	LogConfig
	open context.Context // its end closes every connection. Raft closes none, and waits for the calls on them
}

func (n network) Addr() net.Addr { return nodeAddr(n.ID) }
func (n network) Close() error   { return n.Listener.Close() }

func (n network) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return n.adopt(conn), nil
}

var errUnreachable = errors.New("cannot connect")

func (n network) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(n.open, timeout)
	defer cancel()
	conn, err := n.LogConfig.Dial(ctx, wire.NodeID(address))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return n.adopt(conn), nil
}

func (n network) adopt(conn net.Conn) net.Conn {
	return &peerConn{
		Conn: conn, perByte: callPatiences * n.Patience / raft.DefaultTimeoutScale,
		release: context.AfterFunc(n.open, func() { conn.Close() }),
	}
}

// peerConn puts off its deadline for each byte written. Raft gives a batch of entries the same time whatever
// its size, so over a slow link it would send a large one again and again.
type peerConn struct {
	net.Conn
	perByte  time.Duration
	deadline time.Time
	release  func() bool
}

func (c *peerConn) SetDeadline(t time.Time) error {
	c.deadline = t
	return c.Conn.SetDeadline(t)
}

func (c *peerConn) Write(p []byte) (int, error) {
	if !c.deadline.IsZero() {
		if err := c.SetDeadline(c.deadline.Add(time.Duration(len(p)) * c.perByte)); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(p)
}

func (c *peerConn) Close() error {
	c.release()
	return c.Conn.Close()
}

type nodeAddr wire.NodeID

func (nodeAddr) Network() string  { return "mrnode" }
func (a nodeAddr) String() string { return string(a) }
