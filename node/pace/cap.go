// Package pace caps the bandwidth of bulk transfers between nodes, and tells a slow transfer from a stalled one.
//
// Under a cap every transfer moves in slices so short that each gets a turn several times in a patience.
// So whoever waits at the other end, capped or not, need only watch for silence.
package pace

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	minSlice = 64
	maxSlice = 32 << 10

	roundsPerPatience = 8
)

// Cap limits what a node sends, and apart from that what it receives. A nil Cap limits nothing.
type Cap struct {
	in, out  direction
	patience time.Duration
}

type direction struct {
	limiter *rate.Limiter
	round   int64 // bytes that all who have a turn share
	turns   atomic.Int64
}

// New returns a cap of so many bytes a second each way, or nil if that is 0.
func New(bytesPerSecond int64, patience time.Duration) *Cap {
	if bytesPerSecond == 0 {
		return nil
	}
	c := &Cap{patience: patience}
	for _, d := range []*direction{&c.in, &c.out} {
		// A burst of 20 ms makes up for timers that fire late.
		d.limiter = rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/50, maxSlice), 1<<30)))
		d.round = int64(float64(bytesPerSecond) * patience.Seconds() / roundsPerPatience)
	}
	return c
}

func (d *direction) slice(turns int64) int { return int(min(max(d.round/turns, minSlice), maxSlice)) }

// begin gives the size of a slice. Its turn counts from now, or many that began together would each take a whole round.
func (d *direction) begin() int { return d.slice(d.turns.Add(1)) }

func (d *direction) end() { d.turns.Add(-1) }

// ReadSize gives the most that a read can ask for and still be sure to end well within a patience.
func (c *Cap) ReadSize() int {
	if c == nil {
		return maxSlice
	}
	return c.in.slice(c.in.turns.Load() + 1)
}

func (c *Cap) read(ctx context.Context, r io.Reader, p []byte) (int, error) {
	if c == nil {
		return r.Read(p)
	}
	defer c.in.end()
	n, err := r.Read(p[:min(len(p), c.in.begin())])
	if n > 0 {
		_ = c.in.limiter.WaitN(ctx, n) // the bytes are here, and the next read fails if the transfer has ended
	}
	return n, err
}

func (c *Cap) write(ctx context.Context, write func([]byte) (int, error), p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, c.out.begin())
		err = c.out.limiter.WaitN(ctx, n)
		if c.out.end(); err == nil {
			n, err = write(p[written : written+n])
			written += n
		}
	}
	return written, err
}
