package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/pace"
	"mrnode/store"
)

// answer is how one node's part in a put or a get ended.
type answer struct {
	node wire.NodeID
	data []byte
	err  error
}

// put is one chunk on its way to several nodes.
type put struct {
	service *Service
	chunk   store.Chunk
	deliver func(context.Context, wire.NodeID) error

	ctx      context.Context // outlasts the call, so that slow nodes still get their copies
	sending  sync.WaitGroup
	answers  chan answer
	returned chan struct{}
}

// PutChunk stores a chunk on a majority of the voters if it is for control, and otherwise on three keepers,
// or on all if there are fewer. It never settles for less. The caller vouches for the hash, and must never change data.
func (s *Service) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	c := store.Chunk{Owner: owner, Hash: hash}
	return s.put(ctx, c, func(ctx context.Context, node wire.NodeID) error { return s.send(ctx, node, c, data) })
}

// ReuseChunk succeeds if a majority of the voters had a chunk for another job, and now keep it for owner too.
func (s *Service) ReuseChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) error {
	if owner.Purpose != wire.ForControl {
		return wire.Errorf(wire.Invalid, "only programs and resources are shared between jobs")
	}
	return s.put(ctx, store.Chunk{Owner: owner, Hash: hash}, func(ctx context.Context, node wire.NodeID) error {
		// A voter that is silent may hold the deciding vote, and then sending the bytes is quicker than waiting.
		ctx, cancel := context.WithTimeout(ctx, stallAfter*s.config.Patience)
		defer cancel()
		return s.on(node).ReuseChunk(ctx, owner, hash)
	})
}

func (s *Service) put(ctx context.Context, c store.Chunk, deliver func(context.Context, wire.NodeID) error) error {
	layout, err := s.currentLayout(ctx)
	if err != nil {
		return err
	}
	sendCtx, cancel := context.WithCancel(s.ctx)
	p := &put{service: s, chunk: c, deliver: deliver, ctx: sendCtx, answers: make(chan answer), returned: make(chan struct{})}
	defer close(p.returned)
	over := s.beginPut(c)
	if c.Owner.Purpose == wire.ForControl {
		err = p.toVoters(ctx, layout)
	} else {
		err = p.toKeepers(ctx)
	}
	if err != nil {
		cancel()
		over()
		return err
	}
	select {
	case s.stragglers <- struct{}{}:
		go func() {
			p.sending.Wait()
			cancel()
			over()
			<-s.stragglers
		}()
	default:
		cancel() // the nodes that have the chunk will pass it on
		over()
	}
	return nil
}

func (p *put) send(node wire.NodeID) *pace.Motion {
	ctx, motion := pace.Watch(p.ctx)
	p.sending.Go(func() {
		select {
		case p.answers <- answer{node: node, err: p.deliver(ctx, node)}:
		case <-p.returned:
		}
	})
	return motion
}

func (s *Service) send(ctx context.Context, node wire.NodeID, c store.Chunk, data []byte) error {
	ctx, cancel := s.untilStalled(ctx)
	defer cancel()
	err := s.on(node).PutChunk(ctx, c.Owner, c.Hash, data)
	if err == nil {
		s.setSuspect(node, false)
	}
	return err
}

func (p *put) toVoters(ctx context.Context, layout Layout) error {
	for _, node := range slices.Concat(layout.Voters, layout.Standbys) {
		p.send(node)
	}
	var failures []answer
	for stored := 0; stored < layout.majority(); {
		if len(layout.Voters)-len(failures) < layout.majority() {
			return p.service.failure(fmt.Sprintf("cannot store %s on %d of %d voters", p.chunk, layout.majority(), len(layout.Voters)), failures)
		}
		select {
		case a := <-p.answers:
			switch {
			case !slices.Contains(layout.Voters, a.node):
			case a.err == nil:
				stored++
			default:
				failures = append(failures, a)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// quota gives the layout, how many copies a put must make, and a channel that is closed when the nodes change.
func (s *Service) quota() (Layout, int, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	missed, _ := s.awayWithin(missedFor)
	missed = slices.DeleteFunc(missed, s.layout.live)
	return s.layout, min(max(len(s.layout.Keepers)+len(missed), 1), wire.Copies), s.moved
}

// toKeepers works down the ranking, so that enough nodes have the chunk or are expected to answer. A keeper that
// fails is not written off here: it is asked again, until it succeeds or the leader takes it out of the layout.
func (p *put) toKeepers(ctx context.Context) error {
	s, began := p.service, time.Now()
	retry := time.NewTicker(s.config.Patience)
	defer retry.Stop()
	var stored []wire.NodeID
	var failures []answer
	pending := map[wire.NodeID]*pace.Motion{}
	for {
		layout, quota, moved := s.quota()
		stored = slices.DeleteFunc(stored, func(node wire.NodeID) bool { return !layout.live(node) })
		if len(stored) >= quota {
			return nil
		}
		expected, open := len(stored), false
		for _, node := range ranked(layout.Keepers, p.chunk) {
			failed := slices.ContainsFunc(failures, func(a answer) bool { return a.node == node })
			if _, sent := pending[node]; !sent && (failed || slices.Contains(stored, node) || expected >= quota) {
				continue
			} else if !sent {
				pending[node] = p.send(node)
			}
			open = true
			if pending[node].Still() >= stallAfter*s.config.Patience {
				s.setSuspect(node, true)
			}
			if !s.isSuspect(node) {
				expected++
			}
		}
		overdue := time.Since(began) > putLimit*s.config.Patience
		if !open {
			err := s.failure(fmt.Sprintf("cannot store %s: %d of the %d copies that it needs were made", p.chunk, len(stored), quota), failures)
			if overdue || !wire.HasCode(err, wire.Unavailable) && len(layout.Keepers) == 1 || wire.HasCode(err, wire.Conflict) {
				return err
			}
		}
		select {
		case a := <-p.answers:
			delete(pending, a.node)
			if a.err == nil {
				stored = append(stored, a.node)
			} else {
				failures = append(failures, a)
			}
		case <-retry.C:
			if !open {
				failures = nil
			}
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// failure words what several nodes answered. It takes their code if they agree, except that a disk is
// at fault only if it is this node's.
func (s *Service) failure(what string, answers []answer) error {
	const maxCauses = 3
	if len(answers) == 1 && answers[0].node == s.config.Self {
		return answers[0].err
	}
	var causes []string
	for _, a := range answers[:min(len(answers), maxCauses)] {
		causes = append(causes, fmt.Sprintf("node %s: %v", s.config.NameOf(a.node), a.err))
	}
	if len(answers) == 0 {
		causes = []string{"no node is available"}
	} else if len(answers) > maxCauses {
		causes = append(causes, fmt.Sprintf("and %d more", len(answers)-maxCauses))
	}
	err := wire.Errorf(wire.Unavailable, "%s (%s)", what, strings.Join(causes, "; "))
	for _, code := range []wire.Code{wire.NotFound, wire.Conflict, wire.Invalid} {
		if len(answers) > 0 && !slices.ContainsFunc(answers, func(a answer) bool { return !wire.HasCode(a.err, code) }) {
			err.Code = code
		}
	}
	switch err.Code {
	case wire.Unavailable:
		err.Remedy = `"mrnode nodes" shows which nodes are away or short of disk space.`
	case wire.NotFound:
		err.Remedy = `Bring back any node that "mrnode nodes" shows as away. If none is, every copy is lost or damaged, and the data must be put again.`
	}
	return err
}
