package pace

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// conn is a connection that this node dialled for bulk transfers.
type conn struct {
	net.Conn
	cap    *Cap
	ctx    context.Context // ends when it is closed
	cancel context.CancelFunc
	user   atomic.Pointer[Motion] // the transfer that has it
}

// Conn puts a connection under the cap, and lets a [Motion] see its bytes.
func (c *Cap) Conn(inner net.Conn) net.Conn {
	ctx, cancel := context.WithCancel(context.Background())
	return &conn{Conn: inner, cap: c, ctx: ctx, cancel: cancel}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.cap.read(c.ctx, c.Conn, p)
	c.moved(n)
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if c.cap == nil {
		return c.send(p)
	}
	return c.cap.write(c.ctx, c.send, p)
}

func (c *conn) send(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.moved(n)
	return n, err
}

func (c *conn) moved(n int) {
	if m := c.user.Load(); m != nil && n > 0 {
		m.last.Store(int64(time.Since(m.began)))
	}
}

func (c *conn) Close() error {
	c.cancel()
	return c.Conn.Close()
}

// Motion knows when a transfer last moved a byte, either way.
type Motion struct {
	began time.Time
	last  atomic.Int64 // after began
}

// Watch gives a context whose HTTP requests count as motion, if they go over a [Cap.Conn].
// Watches nest: only the outermost sees the bytes, and it is the one that is returned.
func Watch(ctx context.Context) (context.Context, *Motion) {
	if m, nested := ctx.Value(motionKey{}).(*Motion); nested {
		return ctx, m
	}
	m := &Motion{began: time.Now()}
	return httptrace.WithClientTrace(context.WithValue(ctx, motionKey{}, m), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			if c, watched := info.Conn.(*conn); watched {
				c.user.Store(m)
			}
		},
	}), m
}

type motionKey struct{}

// Still says for how long nothing has moved.
func (m *Motion) Still() time.Duration { return time.Since(m.began) - time.Duration(m.last.Load()) }

// OnStall calls stalled once nothing has moved for that long, unless ctx ends first. It returns after either.
func (m *Motion) OnStall(ctx context.Context, limit time.Duration, stalled func()) {
	for left := limit; left > 0; left = limit - m.Still() {
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return
		}
	}
	if ctx.Err() == nil {
		stalled()
	}
}
