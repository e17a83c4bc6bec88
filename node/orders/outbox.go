package orders

import (
	"net"
	"sync"

	"mrnode/mr/wire"
)

// Outbox writes one side of a stream, so that whoever decides what to say never waits for the network.
// What it holds is bounded by time: a peer that does not read is soon hung up on for its silence.
type Outbox[T Orders | Report] struct {
	conn net.Conn

	mu      sync.Mutex
	queue   []T
	writing bool
}

// NewOutbox makes an outbox that writes to conn, and closes it if a write fails.
func NewOutbox[T Orders | Report](conn net.Conn) *Outbox[T] { return &Outbox[T]{conn: conn} }

// Send queues a message.
func (o *Outbox[T]) Send(message T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, message)
	if !o.writing {
		o.writing = true
		go o.write()
	}
}

// HangUp closes the connection without waiting, as TLS would to say goodbye to a peer that may be frozen.
func (o *Outbox[T]) HangUp() { go o.conn.Close() }

func (o *Outbox[T]) write() {
	for {
		o.mu.Lock()
		batch := o.queue
		o.queue, o.writing = nil, len(batch) > 0
		o.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, message := range batch {
			if wire.WriteFrame(o.conn, message) != nil {
				o.conn.Close()
			}
		}
	}
}
