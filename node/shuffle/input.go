package shuffle

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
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

	mu     sync.Mutex
	runs   []run
	buf    []byte
	closed bool
}

// run is how far a segment has been read.
type run struct {
	source  *source
	segment *segment
	block   int
	offset  int64
}

// Open gathers a partition of exactly these versions of the maps; a digest of 0 stands for no output.
// It calls pulse now and then while bytes arrive. It fails with [ErrStarved] if a version is no longer the
// current one, or if some output cannot be had and Failed has been told. A full disk is a [wire.DiskFault].
func (s *Service) Open(ctx context.Context, id wire.JobID, partition int, digests []wire.Digest, pulse func()) (*Input, error) {
	s.mu.Lock()
	j := s.job(id)
	in := &Input{service: s, job: j, partition: partition}
	w := &waiter{partition: partition, digests: digests, done: make(chan error, 1), input: in}
	p := j.partition(partition)
	p.opens++
	p.kept, p.consumed = true, false
	for _, src := range j.sources {
		if src.segments[partition] == nil && w.needs(src.output) {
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
			if now := j.received.Load(); now != received && pulse != nil {
				received = now
				pulse()
			}
			continue
		}
		if err == nil {
			return in, nil
		}
		s.mu.Lock()
		j.waiters = slices.DeleteFunc(j.waiters, func(other *waiter) bool { return other == w })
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
	complete := true
	for m := 0; m < len(w.digests) && err == nil; m++ {
		switch src := j.sources[m]; {
		case w.digests[m] == 0:
		case src == nil || !w.needs(src.output) || s.ctx.Err() != nil:
			err = fmt.Errorf("%w: map %d no longer has the version that this reduce was to read", ErrStarved, m)
		case src.segments[w.partition] != nil:
		case src.exhausted() && !s.holds(src):
			err = fmt.Errorf("%w: map %d: %s", ErrStarved, m, src.cause)
		default:
			_, unsettled := j.unsettled[src]
			complete = complete && !unsettled
		}
	}
	if err == nil && !complete {
		return false
	}
	if err == nil {
		if lost := s.gather(j, w); lost != nil {
			j.unsettled[lost] = struct{}{}
			s.startFetches(j)
			return s.resolve(j, w)
		}
	}
	w.done <- err
	return true
}

// gather fills in a waiter's input. If a map that was in the store has since been lost, it returns that instead.
func (s *Service) gather(j *job, w *waiter) (lost *source) {
	var runs []run
	for m, digest := range w.digests {
		if digest == 0 {
			continue
		}
		src := j.sources[m]
		seg := src.segments[w.partition]
		if seg != nil {
			seg.refs.Add(1)
		} else if output, err := s.config.Store.Find(src.output); err == nil {
			seg = localSegment(output, w.partition)
		} else {
			releaseRuns(runs)
			return src
		}
		if len(seg.blocks) == 0 {
			seg.release()
		} else {
			runs = append(runs, run{source: src, segment: seg})
		}
	}
	w.input.runs = runs
	return nil
}

func releaseRuns(runs []run) {
	for _, r := range runs {
		r.segment.release()
	}
}

// Runs describes the maps that have output for the partition, in map order.
func (in *Input) Runs() []taskwire.Run {
	in.mu.Lock()
	defer in.mu.Unlock()
	runs := make([]taskwire.Run, len(in.runs))
	for i, r := range in.runs {
		runs[i] = taskwire.Run{Blocks: len(r.segment.blocks), Bytes: r.segment.size()}
	}
	return runs
}

// Next gives a run's next block, checked and valid until the next call, or [io.EOF] after the last.
// If a stored block is bad it fails with [ErrStarved], and a later Open fetches the map again.
func (in *Input) Next(number int) ([]byte, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil, os.ErrClosed
	}
	if number < 0 || number >= len(in.runs) {
		return nil, wire.Errorf(wire.Invalid, "there is no run %d among %d", number, len(in.runs))
	}
	r := &in.runs[number]
	if r.block == len(r.segment.blocks) {
		return nil, io.EOF
	}
	block, err := r.segment.read(r.block, r.offset, in.buf)
	if err != nil {
		in.lose(r, err)
		return nil, fmt.Errorf("%w: %v", ErrStarved, err) //nolint:errorlint // the store's code must not pass for the reduce's
	}
	in.buf = block
	r.block++
	r.offset += int64(len(block))
	return block, nil
}

// lose forgets a segment that could not be read. Only a holder's own output is reported: a copy is simply fetched again.
func (in *Input) lose(r *run, cause error) {
	s, j, src := in.service, in.job, r.source
	s.mu.Lock()
	if j.current(src) {
		if r.segment.spill == nil && slices.Contains(src.holders, s.config.Self) {
			s.strike(src, s.config.Self, maxStrikes, cause)
		}
		for number, seg := range src.segments {
			if seg.stored == r.segment.stored {
				src.drop(number)
			}
		}
		j.unsettled[src] = struct{}{}
		s.advance(j)
	}
	reported := s.reported
	s.mu.Unlock()
	<-reported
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
	releaseRuns(in.runs)
	in.runs, in.buf = nil, nil

	in.service.mu.Lock()
	defer in.service.mu.Unlock()
	p := in.job.partitions[in.partition]
	p.opens--
	if consumed {
		p.kept, p.consumed = false, true
	}
	in.job.freeIfUnwanted(in.partition)
}
