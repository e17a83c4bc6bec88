package pace

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mrnode/mr/wire/rpc"
)

const (
	patience = 500 * time.Millisecond
	testRate = 64 << 10
)

// buffered is one end of a connection whose writes never block, as if the kernels' buffers had no end.
type buffered struct {
	net.Conn
	writes chan []byte
}

func buffer(ctx context.Context, c net.Conn) buffered {
	b := buffered{c, make(chan []byte, 1<<12)}
	go func() {
		for {
			select {
			case p := <-b.writes:
				_, _ = c.Write(p)
			case <-ctx.Done():
				return
			}
		}
	}()
	return b
}

func (b buffered) Write(p []byte) (int, error) {
	b.writes <- bytes.Clone(p)
	return len(p), nil
}

type listener struct {
	net.Listener
	conns chan net.Conn
	ctx   context.Context
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error { return nil }

func connect(t *testing.T, near, far *Cap, handler http.HandlerFunc) *rpc.Client {
	l := listener{conns: make(chan net.Conn), ctx: t.Context()}
	server := &http.Server{Handler: far.Handler(handler)}
	go server.Serve(l) //nolint:errcheck // it ends with the test
	client := rpc.NewClient(func(context.Context, string) (net.Conn, error) {
		a, b := net.Pipe()
		l.conns <- buffer(t.Context(), b)
		return near.Conn(buffer(t.Context(), a)), nil
	})
	t.Cleanup(func() { client.Close(); server.Close() })
	return client
}

func TestCappedTransfersShareTheRateAndNeverStandStill(t *testing.T) {
	const transfers, size = 16, 64 << 10
	for name, c := range map[string]struct{ near, far int64 }{"caller": {testRate, 0}, "callee": {0, testRate}, "both": {2 * testRate, testRate}} {
		for way, sizes := range map[string][2]int{"up": {size, 0}, "down": {0, size}} {
			t.Run(name+" "+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					client := connect(t, New(c.near, patience), New(c.far, patience), func(w http.ResponseWriter, r *http.Request) {
						if n, err := io.Copy(io.Discard, r.Body); err == nil && n == int64(sizes[0]) {
							_, _ = w.Write(make([]byte, sizes[1]))
						} else {
							rpc.Refuse(w, io.ErrUnexpectedEOF)
						}
					})
					began := time.Now()
					var all sync.WaitGroup
					for range transfers {
						all.Go(func() {
							ctx, motion := Watch(t.Context())
							ctx, cancel := context.WithCancel(ctx)
							defer cancel()
							go motion.OnStall(ctx, patience, cancel)
							reply, err := client.Stream(ctx, "peer", "/", make([]byte, sizes[0]))
							if err != nil {
								t.Error(err)
								return
							}
							defer reply.Close()
							if n, err := io.Copy(io.Discard, reply); err != nil || n != int64(sizes[1]) {
								t.Errorf("got %d bytes and the error %v", n, err)
							}
						})
					}
					all.Wait()
					if took, want := time.Since(began).Seconds(), float64(transfers*size/testRate); took < 0.95*want || took > 1.1*want {
						t.Errorf("it took %.1f s, want %.1f", took, want)
					}
				})
			})
		}
	}
}

func TestReadsThatWaitTogetherEndWithinAPatienceOfTheirBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := New(testRate, patience), time.Now()
		var far []net.Conn
		var all sync.WaitGroup
		for range 64 {
			a, b := net.Pipe()
			far = append(far, buffer(t.Context(), b))
			all.Go(func() {
				defer a.Close()
				if _, err := c.Conn(a).Read(make([]byte, maxSlice)); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		for _, b := range far {
			_, _ = b.Write(make([]byte, maxSlice))
		}
		if all.Wait(); time.Since(began) >= patience {
			t.Errorf("the last ended after %v", time.Since(began))
		}
	})
}

func TestASilentPeerIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := connect(t, nil, nil, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		ctx, motion := Watch(t.Context())
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go motion.OnStall(ctx, patience, cancel)
		began := time.Now()
		if _, err := client.Stream(ctx, "peer", "/", nil); err == nil || time.Since(began) != patience {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}
