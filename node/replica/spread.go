package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
	"mrnode/store"
)

const (
	offerSize     = 32 // chunks in one offer, which the peer may have to read
	parallelPeers = 4
)

// errand is what sets one kind of offer apart from another.
type errand struct {
	home    wire.NodeID
	confirm bool
}

// spread sees to it that the homes of some chunks have them, and then drops the copies here that
// are surplus. It returns the chunks for which it could not.
func (s *Service) spread(ctx context.Context, layout Layout, chunks []store.Chunk) ([]store.Chunk, error) {
	var (
		mu      sync.Mutex
		short   = map[store.Chunk]bool{}
		surplus []store.Chunk
		cause   error
	)
	// All holders set about a repair at once. In different orders, they seldom send the same chunk.
	rand.Shuffle(len(chunks), func(i, j int) { chunks[i], chunks[j] = chunks[j], chunks[i] })
	errands := map[errand][]store.Chunk{}
	for _, c := range chunks {
		if !layout.Retention.KeepsChunks(c.Owner) {
			continue
		}
		homes := layout.homes(c)
		if len(homes) == 0 {
			short[c], cause = true, errors.New("no node takes chunks")
		}
		if layout.surplus(c, s.config.Self, homes) {
			surplus = append(surplus, c)
		}
		for _, home := range homes {
			if home != s.config.Self && !slices.Contains(layout.excused, home) {
				e := errand{home, !slices.Contains(homes, s.config.Self)}
				errands[e] = append(errands[e], c)
			}
		}
	}

	var peers errgroup.Group
	peers.SetLimit(parallelPeers)
	for e, chunks := range errands {
		peers.Go(func() error {
			rest, err := s.runErrand(ctx, e, layout.Version, chunks)
			mu.Lock()
			defer mu.Unlock()
			for _, c := range rest {
				short[c] = true
			}
			return err
		})
	}
	cause = cmp.Or(cause, peers.Wait())
	for _, c := range surplus {
		if !short[c] {
			s.trim(c, layout.Version)
		}
	}
	return slices.Collect(maps.Keys(short)), cause
}

// runErrand supplies a node with chunks, and on failure returns those that it did not get through.
func (s *Service) runErrand(ctx context.Context, e errand, layout uint64, chunks []store.Chunk) ([]store.Chunk, error) {
	for len(chunks) > 0 {
		batch := chunks[:min(len(chunks), offerSize)]
		if err := s.supply(ctx, e.home, offer{Chunks: batch, Confirm: e.confirm, Layout: layout}); err != nil {
			return chunks, fmt.Errorf("node %s: %w", s.config.NameOf(e.home), err)
		}
		chunks = chunks[len(batch):]
	}
	return nil, nil
}

// supply makes an offer to a node and sends what it lacks.
func (s *Service) supply(ctx context.Context, node wire.NodeID, o offer) error {
	offerCtx, cancel := s.untilStalled(ctx)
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

// trim drops a surplus copy, unless the layout under which the others were confirmed has passed.
func (s *Service) trim(c store.Chunk, confirmedUnder uint64) {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	s.mu.Lock()
	current := s.layout.Version == confirmedUnder
	s.mu.Unlock()
	if !current {
		return
	}
	if err := s.config.Store.DropChunk(c); err != nil {
		s.config.Log.Warn("cannot delete a surplus copy", "chunk", c, "cause", err)
	}
}
