package shuffle

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// outrankedBytes is how much more an outranked fetch takes before it yields. Ending it costs a
	// connection, which is not worth it for one that is nearly done.
	outrankedBytes = 4 << 20

	// pauseFor is how long prefetching stops when the disk is full, in multiples of Patience.
	pauseFor = 10
)

// fetch is one request to one holder.
type fetch struct {
	lane
	job       *job
	items     []item
	ctx       context.Context
	cancel    context.CancelFunc
	outranked atomic.Bool // a reduce waits for some source in this background fetch
}

type item struct {
	source *source
	want   want
}

// retryDelay is the rest that a holder gets after a failed try.
func (s *Service) retryDelay() time.Duration { return s.config.Patience / 4 }

// run performs a fetch, then frees its lane.
func (s *Service) run(f *fetch) {
	defer f.cancel()
	done, flawless, err := s.pull(f)

	s.mu.Lock()
	rest := f.items[done:]
	if _, local := errors.AsType[storeError](err); local {
		s.cannotKeep(f, err)
	} else if err != nil && f.ctx.Err() == nil {
		flawless = false
		s.blameBrokenStream(f, rest, done > 0, err)
	}
	for _, it := range rest {
		it.source.fetch = nil
	}
	if !flawless {
		s.advance(f.job)
		s.mu.Unlock()
		sleep(f.ctx, s.retryDelay())
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	delete(f.job.busy, f.lane)
	s.running[f.priority]--
	for _, j := range s.jobs {
		s.advance(j)
	}
}

// pull receives a fetch's items in order. It says how many it has dealt with, and whether all of those came intact.
func (s *Service) pull(f *fetch) (done int, flawless bool, err error) {
	wants := make([]want, len(f.items))
	for i, it := range f.items {
		wants[i] = it.want
	}
	reply, err := s.request(f.ctx, f.holder, wants, &f.job.received)
	if err != nil {
		return 0, true, err
	}
	defer reply.close()
	flawless = true
	var unopposed int64 // what had been received when the fetch was last seen not to be outranked
	for i, it := range f.items {
		if !f.outranked.Load() {
			unopposed = reply.total
		} else if reply.total-unopposed > outrankedBytes {
			return i, flawless, nil
		}
		segments, err := s.receiveSegments(reply, it.want, f.job.memory)
		if err != nil && !concernsOneMap(err) {
			return i, flawless, err
		}
		flawless = flawless && !errors.Is(err, errGarbled)
		s.deliver(f, it, segments, err)
	}
	reply.finish()
	return len(f.items), flawless, nil
}

// deliver records how one item ended. Waits end only with the fetch, so that one Open brings all its failures to light.
func (s *Service) deliver(f *fetch, it item, segments []*segment, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, src := f.job, it.source
	src.fetch = nil
	if err != nil {
		s.blame(f, src, err)
		return
	}
	src.suspect = false
	delete(src.strikes, f.holder)
	for _, seg := range segments {
		if j.current(src) && j.wantsSome(seg) {
			src.segments = append(src.segments, seg)
		} else {
			seg.release()
		}
	}
}

// blameBrokenStream blames the map at which a stream broke. The maps after it share the blame only if
// the holder got through none at all.
func (s *Service) blameBrokenStream(f *fetch, rest []item, progressed bool, err error) {
	rest[0].source.suspect = true
	if progressed {
		rest = rest[:1]
	}
	for _, it := range rest {
		s.blame(f, it.source, err)
	}
}

// blame counts a failure against a fetch's holder, if that still matters.
func (s *Service) blame(f *fetch, src *source, err error) {
	if !f.job.current(src) || !slices.Contains(src.holders, f.holder) || s.holds(src) {
		return
	}
	if lacking, _ := f.job.lacking(src); len(lacking) == 0 {
		return
	}
	strikes := maxStrikes
	if worthRetrying(err) {
		strikes = 1
	}
	s.strike(src, f.holder, strikes, err)
}

// cannotKeep deals with blocks for which there is room neither in memory nor in the store.
func (s *Service) cannotKeep(f *fetch, err error) {
	j := f.job
	if f.priority == awaited {
		j.waiters = slices.DeleteFunc(j.waiters, func(w *waiter) bool {
			concerned := slices.ContainsFunc(f.items, func(it item) bool {
				return it.source.fetch == f && slices.Contains(it.want.Partitions, w.partition)
			})
			if concerned {
				w.done <- err
			}
			return concerned
		})
	}
	if !j.paused {
		j.paused = true
		time.AfterFunc(pauseFor*s.config.Patience, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			j.paused = false
			s.advance(j)
		})
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
