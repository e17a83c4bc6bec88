package replica

import (
	"context"
	"fmt"
	"os"
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/pace"
	"mrnode/store"
)

// GetChunk returns a chunk's checked bytes from wherever they are. The caller must not change them.
func (s *Service) GetChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error) {
	c := store.Chunk{Owner: owner, Hash: hash}
	data, err := s.config.Store.ReadChunk(c)
	if !wire.HasCode(err, wire.NotFound) && !store.IsDiskFault(err) {
		return data, err
	}
	return s.shared(ctx, c, func(layout Layout) ([]byte, error) {
		if data, err := s.config.Store.ReadChunk(c); err == nil {
			return data, nil // a fetch that has just ended brought it
		}
		data, err := s.search(layout, c)
		if err == nil && slices.Contains(layout.homes(c), s.config.Self) {
			_ = s.config.Store.PutChunk(c, data) // the caller needs only the bytes
		}
		return data, err
	})
}

// OpenChunk opens a file that begins with a chunk's checked bytes, and says whether they came from another node.
// Unless the chunk belongs here, such a file goes when it is closed.
func (s *Service) OpenChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) (file *os.File, fetched bool, err error) {
	c := store.Chunk{Owner: owner, Hash: hash}
	if file, err = s.config.Store.OpenChunk(c); !wire.HasCode(err, wire.NotFound) {
		return file, false, err
	}
	data, err := s.GetChunk(ctx, owner, hash)
	if err == nil {
		file, err = s.config.Store.Lend(c, data)
	}
	return file, true, err
}

// shared runs f once for all who ask at the same time. It runs on even if the first of them gives up.
func (s *Service) shared(ctx context.Context, c store.Chunk, f func(Layout) ([]byte, error)) ([]byte, error) {
	layout, err := s.currentLayout(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case result := <-s.fetches.DoChan(fmt.Sprint(c.Owner, c.Hash), func() (any, error) { return f(layout) }):
		data, _ := result.Val.([]byte)
		return data, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// search asks one peer after another, and does not wait for one that falls silent before it asks the next.
func (s *Service) search(layout Layout, c store.Chunk) ([]byte, error) {
	var peers, suspects []wire.NodeID
	for _, node := range layout.searchOrder(c) {
		switch {
		case node == s.config.Self:
		case s.isSuspect(node):
			suspects = append(suspects, node)
		default:
			peers = append(peers, node)
		}
	}
	peers = append(peers, suspects...)
	if len(peers) == 0 {
		return nil, wire.Errorf(wire.NotFound, "%s is missing or damaged, and there is no other node to ask", c)
	}

	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	answers := make(chan answer, len(peers))
	var failures []answer
	for asked := 0; len(failures) < len(peers); {
		hedge := make(chan struct{})
		if asked < len(peers) {
			ctx, motion := pace.Watch(ctx)
			go func(node wire.NodeID) { answers <- s.ask(ctx, node, c) }(peers[asked])
			go motion.OnStall(ctx, hedgeAfter*s.config.Patience, func() { close(hedge) })
			asked++
		}
		select {
		case a := <-answers:
			if a.err == nil {
				s.setSuspect(a.node, false)
				return a.data, nil
			}
			failures = append(failures, a)
		case <-hedge:
			s.setSuspect(peers[asked-1], true)
		}
	}
	return nil, s.failure(fmt.Sprintf("cannot fetch %s", c), failures)
}

// ask fetches a chunk from one node. It tries twice, since that may be the only node that has it.
func (s *Service) ask(ctx context.Context, node wire.NodeID, c store.Chunk) answer {
	ctx, cancel := s.untilStalled(ctx)
	defer cancel()
	data, err := s.on(node).GetChunk(ctx, c.Owner, c.Hash)
	if wire.HasCode(err, wire.Unavailable) && ctx.Err() == nil {
		data, err = s.on(node).GetChunk(ctx, c.Owner, c.Hash)
	}
	return answer{node, data, err}
}
