package worker

import (
	"bufio"
	"context"
	"net"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
)

// stream is the one stream from a leader that the worker obeys.
type stream struct {
	leader wire.NodeID
	outbox *orders.Outbox[orders.Report]
}

// Leader gives the node whose stream is open, if any, and a channel that is closed when that changes.
func (w *Worker) Leader() (wire.NodeID, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stream == nil {
		return "", w.relinked
	}
	return w.stream.leader, w.relinked
}

// Until returns a context that also ends when the leader changes, given the channel from [Worker.Leader].
func Until(ctx context.Context, changed <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (w *Worker) relink(s *stream) {
	if w.stream != nil {
		w.stream.outbox.HangUp()
	}
	close(w.relinked)
	w.stream, w.relinked, w.health.CutOff = s, make(chan struct{}), false
}

func (w *Worker) accept() {
	for {
		conn, err := w.Listener.Accept()
		if err != nil {
			return
		}
		w.group.Go(func() { w.serve(conn) })
	}
}

// serve obeys a stream until it breaks, falls silent or gives way to a newer one.
func (w *Worker) serve(conn net.Conn) {
	s := &stream{outbox: orders.NewOutbox[orders.Report](conn)}
	defer s.outbox.HangUp()
	defer context.AfterFunc(w.ctx, s.outbox.HangUp)()
	reader := bufio.NewReader(silenceLimit{conn, w.Timing.Silence()})

	call, err := wire.ReadFrame[orders.Call](reader)
	if err != nil {
		return
	}
	s.leader = call.Leader
	held, answered := w.Store.Held(), false
	w.step(func() {
		if answered = w.core.Answer(time.Now(), call, held); answered {
			w.relink(s)
		}
	})
	if !answered {
		return
	}
	w.Doubt()
	for err == nil {
		var o orders.Orders
		o, err = wire.ReadFrame[orders.Orders](reader)
		w.step(func() {
			switch {
			case w.stream != s:
			case err != nil:
				w.relink(nil)
			default:
				w.obey(o)
			}
		})
	}
}

func (w *Worker) obey(o orders.Orders) {
	if o.Dismiss != nil {
		w.Dismissed(o.Dismiss)
		return
	}
	w.core.Obey(time.Now(), o)
	if o.Drained {
		w.drained.give()
	}
}

// silenceLimit fails a read that gets nothing for so long.
type silenceLimit struct {
	conn  net.Conn
	limit time.Duration
}

func (s silenceLimit) Read(p []byte) (int, error) {
	if err := s.conn.SetReadDeadline(time.Now().Add(s.limit)); err != nil {
		return 0, err
	}
	return s.conn.Read(p)
}

// Doubt has the worker check that it can connect to the leader, as the leader has to it.
func (w *Worker) Doubt() { w.doubt.Raise() }

// probe finds links that work one way. A node that can't open connections could fetch nothing,
// and a leader that accepts none could be passed no request; the leader tells which from the reports.
func (w *Worker) probe() {
	var again <-chan time.Time
	for {
		select {
		case <-w.doubt:
		case <-again:
		case <-w.ctx.Done():
			return
		}
		again = nil
		leader, changed := w.Leader()
		if leader == "" || leader == w.Profile.ID {
			continue
		}
		// By the time this gives up on a leader that has frozen, the stream has been given up too.
		limited, cancelLimit := context.WithTimeout(w.ctx, w.Timing.Silence()+w.Timing.Beat())
		ctx, cancel := Until(limited, changed)
		err := w.Reach(ctx, leader)
		cancel()
		cancelLimit()
		w.step(func() {
			if changed == w.relinked {
				w.health.CutOff = err != nil
			}
		})
		if err != nil {
			again = time.After(w.Timing.Beat())
		}
	}
}
