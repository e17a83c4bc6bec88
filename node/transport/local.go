package transport

import (
	"context"
	"net"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

const (
	// backlog bounds the connections of one protocol that wait to be accepted.
	backlog = 256

	// localWait is how long they may wait on a node that has no network, and so no patience setting.
	localWait = 10 * time.Second
)

// Local hands connections to the listeners of their protocols. By itself it
// is the whole network of an embedded node, which can reach only itself.
type Local struct {
	wait   time.Duration
	closed context.Context
	close  context.CancelFunc

	mu     sync.Mutex
	queues map[trust.Protocol]*queue
}

// queue is where the connections of one protocol meet its listeners.
type queue struct {
	conns   chan net.Conn // unbuffered: a waiting connection stays with its sender, who can give up
	waiting chan struct{} // holds a value for each waiting sender
}

// NewLocal makes a network that exists only in memory.
func NewLocal() *Local { return newLocal(localWait) }

func newLocal(wait time.Duration) *Local {
	closed, cancel := context.WithCancel(context.Background())
	return &Local{wait: wait, closed: closed, close: cancel, queues: map[trust.Protocol]*queue{}}
}

// Dial connects to this node's own listener, whichever node is named.
// The connection has no buffer: a write returns once it has been read.
func (l *Local) Dial(ctx context.Context, _ wire.NodeID, protocol trust.Protocol) (net.Conn, error) {
	near, far := net.Pipe()
	if err := l.deliver(ctx, protocol, far); err != nil {
		return nil, err
	}
	return near, nil
}

// Listener accepts a protocol's connections. Closing it leaves the protocol free for another listener.
func (l *Local) Listener(protocol trust.Protocol) net.Listener {
	closed, cancel := context.WithCancel(l.closed)
	return &listener{protocol: protocol, conns: l.queue(protocol).conns, closed: closed, close: cancel}
}

// Close ends every listener. Connections that have been accepted stay with their owners.
func (l *Local) Close() error {
	l.close()
	return nil
}

func (l *Local) queue(protocol trust.Protocol) *queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues[protocol] == nil {
		l.queues[protocol] = &queue{conns: make(chan net.Conn), waiting: make(chan struct{}, backlog)}
	}
	return l.queues[protocol]
}

// deliver waits a bounded time for a listener to take conn, and closes conn if none does.
func (l *Local) deliver(ctx context.Context, protocol trust.Protocol, conn net.Conn) error {
	q := l.queue(protocol)
	select {
	case q.waiting <- struct{}{}:
		defer func() { <-q.waiting }()
		select {
		case q.conns <- conn:
			return nil
		case <-time.After(l.wait):
		case <-ctx.Done():
		case <-l.closed.Done():
		}
	default:
	}
	conn.Close()
	return wire.Errorf(wire.Unavailable, "this node is not taking %s connections", protocol).
		Fix("It is starting, stopping or overloaded. Try again.")
}

type listener struct {
	protocol trust.Protocol
	conns    <-chan net.Conn
	closed   context.Context
	close    context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	if l.closed.Err() != nil {
		return nil, net.ErrClosed
	}
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return nil
}

func (l *listener) Addr() net.Addr { return protocolAddr(l.protocol) }

type protocolAddr trust.Protocol

func (protocolAddr) Network() string  { return "mrnode" }
func (a protocolAddr) String() string { return string(a) }
