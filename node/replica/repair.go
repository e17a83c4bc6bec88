package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/store"
)

const (
	// A chunk that has just arrived is offered only after its put has had time to reach the other nodes.
	// Failed rounds back off. Both are in multiples of Patience.
	arrivalDelay = 2
	maxBackoff   = 60

	offerSize     = 32 // chunks in one offer, which the peer may have to read
	parallelPeers = 4
)

// offerChunks asks a node which of some chunks it lacks.
const offerChunks rpc.Method[offer, []store.Chunk] = "/replica/offer"

type offer struct {
	Chunks []store.Chunk `msgpack:"chunks"`
	Verify bool          `msgpack:"verify"` // whether to read the copies, and count a damaged one as lacking
}

func (s *Service) answerOffer(ctx context.Context, o offer) ([]store.Chunk, error) {
	has := s.config.Store.ListsChunk
	if o.Verify {
		has = s.config.Store.HasChunk
	}
	return slices.DeleteFunc(o.Chunks, has), ctx.Err()
}

// upkeep is what the repair loop has yet to do. The service's lock guards it.
type upkeep struct {
	offerAll   bool          // every chunk here is to be offered
	arrivals   []store.Chunk // these are in any case
	unsettled  bool          // some chunk may lack a copy
	settled    uint64
	abortRound context.CancelFunc
}

// Settled gives the newest [Layout.Version] for which every chunk here has all its copies where
// they belong. It falls to 0 if a chunk that arrives later turns out not to.
func (s *Service) Settled() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settled
}

// nodesChanged starts over with every chunk. The caller holds s.mu.
func (s *Service) nodesChanged() {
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
	layout, chunks, all, verify := s.layout, s.arrivals, s.offerAll, s.unsettled
	s.arrivals, s.offerAll, s.abortRound = nil, false, cancel
	s.mu.Unlock()

	var err error
	if all {
		if chunks, err = s.config.Store.Chunks(); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.offerAll = true
			return err
		}
	}
	short, err := s.spread(ctx, layout, chunks, verify)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals = append(s.arrivals, short...)
	stray := func(c store.Chunk) bool { return !slices.Contains(s.layout.homes(c), s.config.Self) }
	switch {
	case s.offerAll: // the nodes have changed again
	case err != nil && !s.unsettled:
		s.unsettled, s.settled = true, 0
	case err == nil && !slices.ContainsFunc(s.arrivals, stray):
		s.unsettled, s.settled = false, s.layout.Version
	}
	return err
}

// spread sees to it that the homes of some chunks have them, and returns the chunks for which it could not.
func (s *Service) spread(ctx context.Context, layout Layout, chunks []store.Chunk, verify bool) ([]store.Chunk, error) {
	var (
		mu    sync.Mutex
		short = map[store.Chunk]bool{}
		cause error
	)
	byHome := map[wire.NodeID][]store.Chunk{}
	for _, c := range chunks {
		if !layout.Retention.KeepsChunks(c.Owner) {
			continue
		}
		homes := layout.homes(c)
		if len(homes) == 0 {
			short[c], cause = true, errors.New("no node takes chunks")
		}
		for _, home := range homes {
			byHome[home] = append(byHome[home], c)
		}
	}
	delete(byHome, s.config.Self)

	var peers errgroup.Group
	peers.SetLimit(parallelPeers)
	for home, chunks := range byHome {
		peers.Go(func() error {
			for len(chunks) > 0 {
				batch := chunks[:min(len(chunks), offerSize)]
				if err := s.supply(ctx, home, offer{batch, verify}); err != nil {
					mu.Lock()
					defer mu.Unlock()
					for _, c := range chunks {
						short[c] = true
					}
					return fmt.Errorf("node %s: %w", home, err)
				}
				chunks = chunks[len(batch):]
			}
			return nil
		})
	}
	cause = errors.Join(cause, peers.Wait())
	return slices.Collect(maps.Keys(short)), cause
}

// supply makes an offer to a node and sends what it lacks.
func (s *Service) supply(ctx context.Context, node wire.NodeID, o offer) error {
	offerCtx, cancel := context.WithTimeout(ctx, transferLimit*s.config.Patience)
	defer cancel()
	lacking, err := offerChunks.Call(offerCtx, s.config.Peers, string(node), o)
	if err != nil {
		return err
	}
	for _, c := range lacking {
		data, err := s.config.Store.ReadChunk(c)
		if err == nil {
			err = s.send(ctx, node, c, data)
		}
		// A chunk that is gone from here, or whose job has ended there, is no longer this node's to pass on.
		if err != nil && !wire.HasCode(err, wire.NotFound) && !wire.HasCode(err, wire.Conflict) {
			return err
		}
	}
	return nil
}
