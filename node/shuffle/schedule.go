package shuffle

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"mrnode/mr/wire"
)

// priority says whether a reduce is waiting for a fetch.
type priority int

const (
	awaited priority = iota
	background
	priorities
)

const (
	maxAwaitedFetches    = 16 // at once, over all jobs, unless one asks for more parallel copies
	maxBackgroundFetches = 4
	maxMapsPerFetch      = 256
	maxStrikes           = 3 // failed tries after which a holder is reported
)

// lane carries one of a job's fetches at a time.
type lane struct {
	holder   wire.NodeID
	priority priority
}

var (
	errNoHolder = errors.New("no node that holds it can be reached")
	errNotHere  = errors.New("it is missing from this node's store, or damaged")
)

// advance does all that a job's state calls for. The caller holds s.mu.
func (s *Service) advance(j *job) {
	if s.ctx.Err() == nil {
		s.startFetches(j)
	}
	waiting := len(j.waiters)
	j.waiters = slices.DeleteFunc(j.waiters, func(w *waiter) bool { return s.resolve(j, w) })
	if waiting > 0 && len(j.waiters) == 0 && s.ctx.Err() == nil {
		s.startFetches(j) // those that made way for the waits
	}
}

func (s *Service) startFetches(j *job) {
	starting := map[lane]*fetch{}
	for src := range j.unsettled {
		if src.fetch != nil && src.fetch.priority == awaited {
			continue
		}
		partitions, priority := j.lacking(src)
		switch {
		case src.fetch != nil:
			if priority == awaited {
				src.fetch.outranked.Store(true)
			}
		case len(partitions) == 0 || s.holds(src) || !s.canAsk(src):
			delete(j.unsettled, src)
		default:
			if f := s.fetchFor(j, src, priority, starting); f != nil {
				src.fetch = f
				f.items = append(f.items, item{src, want{Output: src.output, Partitions: partitions}})
			}
		}
	}
	for _, f := range starting {
		slices.SortFunc(f.items, func(a, b item) int { return cmp.Compare(a.source.turn(), b.source.turn()) })
		s.fetching.Go(func() { s.run(f) })
	}
}

// turn is a source's place in a fetch.
func (src *source) turn() int64 {
	if src.suspect {
		return 1<<32 + int64(src.output.Map)
	}
	return int64(src.output.Map)
}

// holds reports whether the output is in this node's store, and brings src.own up to date.
func (s *Service) holds(src *source) bool {
	if src.own != nil && !src.own.stored.Released() {
		return true
	}
	src.disown()
	if output := s.config.Store.Lookup(src.output); output != nil {
		src.own = newSegment(nil, output.Blocks())
		src.own.stored = output
	}
	return src.own != nil
}

// canAsk reports whether a peer is left to ask for output that is not here. It reports the failures that need no asking.
func (s *Service) canAsk(src *source) bool {
	if len(src.holders) == 0 {
		s.strike(src, "", maxStrikes, errNoHolder)
	} else if slices.Contains(src.holders, s.config.Self) {
		s.strike(src, s.config.Self, maxStrikes, errNotHere)
	}
	return !src.exhausted()
}

// fetchFor finds or makes a fetch that is about to start and can take src. It returns nil if src has to wait.
func (s *Service) fetchFor(j *job, src *source, priority priority, starting map[lane]*fetch) *fetch {
	limit := max(maxAwaitedFetches, j.copies)
	if priority == background {
		limit = max(maxBackgroundFetches, j.copies/2)
		if j.paused {
			return nil
		}
	}
	for i := range src.holders {
		// Starting at different holders spreads the maps that have several.
		l := lane{src.holders[(i+src.output.Map)%len(src.holders)], priority}
		if src.failed(l.holder) {
			continue
		}
		if f := starting[l]; f != nil && len(f.items) < maxMapsPerFetch {
			return f
		}
		if j.busy[l] != nil || j.busy[lane{l.holder, awaited}] != nil || s.running[priority] >= limit || !j.admits(l) {
			continue
		}
		f := &fetch{job: j, lane: l}
		f.ctx, f.cancel = context.WithCancel(s.ctx)
		j.busy[l], starting[l] = f, f
		s.running[priority]++
		return f
	}
	return nil
}

// admits reports whether a free lane may be used within the job's parallel copies. A reduce that waits comes
// first: the last copy is kept for it, and if it finds none it asks the fetches in the background to yield.
func (j *job) admits(l lane) bool {
	others := 0
	for busy := range j.busy {
		if busy.holder != l.holder && (busy.priority == awaited || j.busy[lane{busy.holder, awaited}] == nil) {
			others++
		}
	}
	if l.priority == background {
		return others+min(len(j.waiters), 1) < j.copies
	}
	if others >= j.copies {
		for _, f := range j.busy {
			if f.priority == background {
				f.outranked.Store(true)
			}
		}
	}
	return others < j.copies
}

// strike counts failed tries against a holder of src, and reports the holder when they become too many.
func (s *Service) strike(src *source, holder wire.NodeID, strikes int, cause error) {
	if src.failed(holder) {
		return
	}
	if src.strikes == nil {
		src.strikes = map[wire.NodeID]int{}
	}
	if src.strikes[holder] += strikes; src.failed(holder) {
		src.cause = cause.Error()
		s.report(wire.FetchFailure{Output: src.output, Holder: holder, Cause: src.cause})
	}
}
