package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/store"
)

// waiter is a call of Open that lacks some segments.
type waiter struct {
	partition int
	digests   []wire.Digest
	done      chan error // takes one value
	input     *Input
}

func (w *waiter) needs(output wire.MapOutput) bool {
	return output.Map < len(w.digests) && w.digests[output.Map] == output.Digest
}

// Input is all of one partition.
type Input struct {
	service   *Service
	job       *job
	partition int

	sheaves bool // see [sheavesAbove]

	mu     sync.Mutex
	parts  []part // each holds a reference
	runs   []run
	buf    []byte
	closed bool
}

// Open gathers a partition of exactly these versions of the maps; a digest of 0 stands for no output.
// It calls pulse now and then while bytes arrive. It fails with [ErrStarved] if a version is no longer the
// current one, or if some output cannot be had and Failed has been told. A full disk is a [wire.DiskFault].
func (s *Service) Open(ctx context.Context, id wire.JobID, partition int, digests []wire.Digest, pulse func()) (*Input, error) {
	if pulse == nil {
		pulse = func() {}
	}
	s.mu.Lock()
	j := s.job(id)
	in := &Input{service: s, job: j, partition: partition, sheaves: len(digests) > sheavesAbove}
	w := &waiter{partition: partition, digests: digests, done: make(chan error, 1), input: in}
	p := j.partition(partition)
	p.opens++
	p.kept, p.consumed = true, false
	j.listAhead()
	for src := range j.all {
		if w.needs(src.output) && src.fetched(partition) == nil && !s.holds(src) {
			if src.exhausted() {
				src.pardon()
			}
			j.unsettled[src] = struct{}{}
		}
	}
	j.waiters = append(j.waiters, w)
	received := j.received.Load()
	s.advance(j)
	s.mu.Unlock()

	ticker := time.NewTicker(s.config.Patience)
	defer ticker.Stop()
	for {
		var err error
		select {
		case err = <-w.done:
		case <-ctx.Done():
			err = ctx.Err()
		case <-ticker.C:
			if now := j.received.Load(); now != received {
				received = now
				pulse()
			}
			continue
		}
		if err == nil {
			err = in.arrange(pulse)
		}
		if err == nil {
			return in, nil
		}
		s.mu.Lock()
		j.waiters = slices.DeleteFunc(j.waiters, func(other *waiter) bool { return other == w })
		s.advance(j)
		reported := s.reported
		s.mu.Unlock()
		in.Close(false)
		select {
		case <-reported:
		case <-ctx.Done():
		}
		return nil, err
	}
}

// resolve ends a wait if it has succeeded or cannot, and reports whether it did. The caller holds s.mu.
func (s *Service) resolve(j *job, w *waiter) bool {
	var err error
	complete, lost := true, false
	for m := 0; m < len(w.digests) && err == nil; m++ {
		switch src := j.source(m); {
		case w.digests[m] == 0:
		case src == nil || !w.needs(src.output) || s.ctx.Err() != nil:
			err = fmt.Errorf("%w: map %d no longer has the version that this reduce was to read", ErrStarved, m)
		case src.fetched(w.partition) != nil || s.holds(src):
		case src.exhausted():
			err = fmt.Errorf("%w: map %d: %s", ErrStarved, m, src.cause)
		default:
			if _, sought := j.unsettled[src]; !sought { // it was in the store when the wait began
				j.unsettled[src], lost = struct{}{}, true
			}
			complete = false
		}
	}
	switch {
	case err != nil:
	case lost:
		s.startFetches(j)
		return s.resolve(j, w)
	case !complete:
		return false
	default:
		w.gather(j)
	}
	w.done <- err
	return true
}

// gather gives the input its parts, all of which are here.
func (w *waiter) gather(j *job) {
	for m, digest := range w.digests {
		if digest == 0 {
			continue
		}
		src := j.sources[m]
		seg := cmp.Or(src.fetched(w.partition), src.own)
		if from, to := store.Span(seg.blocks, w.partition); from < to {
			seg.refs.Add(1)
			w.input.parts = append(w.input.parts, part{src, seg, from, to})
		}
	}
}

// Close ends the reading. If the partition was consumed, what was fetched for it is freed. Otherwise
// that is kept for another attempt, until Prefetch or Forget drops it.
func (in *Input) Close(consumed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return
	}
	in.closed = true
	for _, p := range in.parts {
		p.segment.release()
	}
	in.parts, in.runs, in.buf = nil, nil, nil

	in.service.mu.Lock()
	defer in.service.mu.Unlock()
	p := in.job.partitions[in.partition]
	p.opens--
	if consumed {
		p.kept, p.consumed = false, true
		in.job.listAhead()
	}
	in.job.freeIfUnwanted(in.partition)
}
