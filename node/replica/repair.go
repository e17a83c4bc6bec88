package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/store"
)

const (
	// A chunk that has just arrived is offered only after its put has had time to reach the other nodes.
	// Failed rounds back off. Both are in multiples of Patience.
	arrivalDelay = 2
	maxBackoff   = 60
)

// offerChunks asks a node which of some chunks it lacks.
const offerChunks rpc.Method[offer, []store.Chunk] = "/replica/offer"

type offer struct {
	Chunks []store.Chunk `msgpack:"chunks"`

	// A node that is about to give its copies up has the peer read its own and count a damaged one as lacking.
	// The two must go by the same layout, or each might drop a chunk on the other's word.
	Confirm bool   `msgpack:"confirm"`
	Layout  uint64 `msgpack:"layout"`
}

func (s *Service) answerOffer(ctx context.Context, o offer) ([]store.Chunk, error) {
	if !o.Confirm {
		return slices.DeleteFunc(o.Chunks, s.config.Store.ListsChunk), nil
	}
	layout, err := s.currentLayout(ctx)
	if err != nil {
		return nil, err
	}
	if layout.Version != o.Layout {
		return nil, wire.Errorf(wire.Unavailable, "it has other word of which nodes keep chunks")
	}
	s.trimming.RLock()
	defer s.trimming.RUnlock()
	return slices.DeleteFunc(o.Chunks, s.config.Store.HasChunk), ctx.Err()
}

// upkeep is what the repair loop has yet to do. The service's lock guards it.
type upkeep struct {
	offerAll   bool                // every chunk here is to be offered
	arrivals   []store.Chunk       // these are in any case
	putting    map[store.Chunk]int // puts from here that are under way
	lost       []store.Chunk       // were damaged here, and are to be fetched again
	unsettled  bool                // some chunk may lack a copy
	settled    uint64
	abortRound context.CancelFunc
	graceOver  <-chan time.Time // fires when an excused node is no longer; only the loop uses it
}

// Settled gives the newest [Layout.Version] for which every chunk here has all its copies where
// they belong. It falls to 0 if a chunk that arrives later turns out not to.
func (s *Service) Settled() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settled
}

// startOver has every chunk offered. The caller holds s.mu.
func (s *Service) startOver() {
	s.offerAll, s.unsettled = true, true
	if s.abortRound != nil {
		s.abortRound()
	}
	s.wakeRepair()
}

// arrived queues a new chunk to be offered. That makes up for a put that fell short, went by an
// older layout, or whose sender died on the way.
func (s *Service) arrived(c store.Chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	homes := s.layout.homes(c)
	if !slices.Contains(homes, s.config.Self) {
		s.unsettled, s.settled = true, 0
	} else if len(homes) == 1 {
		return
	}
	s.arrivals = append(s.arrivals, c)
	s.wakeRepair()
}

// beginPut keeps a chunk's arrival here from being offered until the function that it returns is called.
// On a slow link the offer would find the other copies still on their way, and send them again.
func (s *Service) beginPut(c store.Chunk) (over func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putting[c]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.putting[c]--; s.putting[c] == 0 {
			delete(s.putting, c)
		}
		if len(s.arrivals) > 0 {
			s.wakeRepair()
		}
	}
}

// takeArrivals removes and returns the arrivals that are due to be offered. The caller holds s.mu.
func (s *Service) takeArrivals() (due []store.Chunk) {
	s.arrivals = slices.DeleteFunc(s.arrivals, func(c store.Chunk) bool {
		if s.putting[c] == 0 {
			due = append(due, c)
		}
		return s.putting[c] == 0
	})
	return due
}

func (s *Service) damaged(c store.Chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost = append(s.lost, c)
	s.wakeRepair()
}

func (s *Service) wakeRepair() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Service) repairLoop() {
	select {
	case <-s.informed:
	case <-s.ctx.Done():
	}
	var due <-chan time.Time // nil while there is nothing to do
	backoff := 1
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-due:
		case <-s.graceOver:
			s.mu.Lock()
			s.startOver()
			s.mu.Unlock()
			continue
		case <-s.wake:
			s.mu.Lock()
			urgent := s.offerAll
			s.mu.Unlock()
			if !urgent {
				if due == nil {
					due = time.After(arrivalDelay * s.config.Patience)
				}
				continue
			}
			backoff = 1
		}
		due = nil
		if err := s.round(); err == nil {
			backoff = 1
		} else {
			if backoff == 16 { // once, and only if it lasts
				s.config.Log.Warn("some chunks lack copies; still trying", "cause", err)
			}
			due = time.After(time.Duration(backoff) * s.config.Patience)
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// round offers the chunks that are due, and queues again those that still lack a copy.
func (s *Service) round() error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.mu.Lock()
	layout, chunks, lost, all := s.layout, s.takeArrivals(), s.lost, s.offerAll
	s.lost, s.offerAll, s.abortRound = nil, false, cancel
	// A draining node is about to be stopped, so it cannot count on a copy whose node may not return.
	if excused, soonest := s.awayWithin(repairGrace); !layout.Draining && len(excused) > 0 {
		layout.excused = excused
		if all {
			s.graceOver = time.After(soonest)
		}
	}
	s.mu.Unlock()

	restoreErr := s.restore(ctx, layout, lost)
	var err error
	if all {
		if chunks, err = s.config.Store.Chunks(); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.offerAll = true
			return err
		}
	}
	short, err := s.spread(ctx, layout, chunks)
	err = cmp.Or(err, restoreErr)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals = append(s.arrivals, short...)
	stray := func(c store.Chunk) bool { return !slices.Contains(s.layout.homes(c), s.config.Self) }
	switch {
	case s.offerAll: // the nodes have changed again
	case err != nil && !s.unsettled:
		s.unsettled, s.settled = true, 0
	case err == nil && len(layout.excused) == 0 && !slices.ContainsFunc(s.arrivals, stray):
		s.unsettled, s.settled = false, s.layout.Version
	}
	return err
}

// restore fetches again the chunks that were damaged here, and queues again those that it could not.
func (s *Service) restore(ctx context.Context, layout Layout, lost []store.Chunk) (cause error) {
	for _, c := range lost {
		if !layout.Retention.KeepsChunks(c.Owner) {
			continue
		}
		data, err := s.GetChunk(ctx, c.Owner, c.Hash)
		if err == nil {
			err = local{s}.PutChunk(ctx, c.Owner, c.Hash, data)
		}
		switch {
		case err == nil, wire.HasCode(err, wire.Conflict):
		case wire.HasCode(err, wire.NotFound): // a holder that returns will offer it
			s.config.Log.Error("no node that is up has a good copy of a damaged chunk", "chunk", c)
		default:
			cause = err
			s.mu.Lock()
			s.lost = append(s.lost, c)
			s.mu.Unlock()
		}
	}
	return cause
}
