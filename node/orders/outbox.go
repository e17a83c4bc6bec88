package orders

import (
	"bufio"
	"net"
	"sync"

	"mrnode/mr/wire"
)

// Outbox writes one side of a stream, so that whoever decides what to say never waits for the network.
// What it holds is bounded by time: a peer that does not read is soon hung up on for its silence.
type Outbox[T Orders | Report] struct {
	conn net.Conn

	mu     sync.Mutex
	change sync.Cond
	queue  []T
	closed bool
}

// NewOutbox makes an outbox that writes to conn until it is hung up, and closes conn if a write fails.
func NewOutbox[T Orders | Report](conn net.Conn) *Outbox[T] {
	o := &Outbox[T]{conn: conn}
	o.change.L = &o.mu
	go o.write()
	return o
}

// Send queues a message.
func (o *Outbox[T]) Send(message T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, message)
	o.change.Signal()
}

// HangUp closes the connection without waiting, as TLS would to say goodbye to a peer that may be frozen.
func (o *Outbox[T]) HangUp() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.change.Signal()
	go o.conn.Close()
}

// write sends the messages that are waiting in one go.
func (o *Outbox[T]) write() {
	buffer := bufio.NewWriter(o.conn)
	for batch := o.next(); batch != nil; batch = o.next() {
		var err error
		for _, message := range batch {
			if err = wire.WriteFrame(buffer, message); err != nil {
				break
			}
		}
		if err != nil || buffer.Flush() != nil {
			o.conn.Close()
		}
	}
}

// next waits for messages. It gives nil once the outbox is hung up.
func (o *Outbox[T]) next() []T {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) == 0 && !o.closed {
		o.change.Wait()
	}
	batch := o.queue
	if o.queue = nil; o.closed {
		return nil
	}
	return batch
}
