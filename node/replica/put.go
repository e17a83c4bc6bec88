package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mrnode/mr/wire"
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
	data    []byte
	ctx     context.Context // outlasts the call, so that slow nodes still get their copies
	sending sync.WaitGroup
	answers chan answer

	stored   int
	failures []answer
}

// PutChunk stores a chunk on a majority of the voters if it is for control, and otherwise on three
// keepers, or on as many as answer. The caller vouches for the hash, and must never change data.
func (s *Service) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	layout, err := s.currentLayout(ctx)
	if err != nil {
		return err
	}
	sendCtx, cancel := context.WithCancel(s.ctx)
	p := &put{
		service: s, chunk: store.Chunk{Owner: owner, Hash: hash}, data: data, ctx: sendCtx,
		answers: make(chan answer, len(layout.Voters)+len(layout.Standbys)+len(layout.Keepers)),
	}
	if owner.Purpose == wire.ForControl {
		err = p.toVoters(ctx, layout)
	} else {
		err = p.toKeepers(ctx, ranked(layout.Keepers, hash))
	}
	if err != nil {
		cancel()
		return err
	}
	select {
	case s.stragglers <- struct{}{}:
		go func() {
			p.sending.Wait()
			cancel()
			<-s.stragglers
		}()
	default:
		cancel() // the nodes that have the chunk will pass it on
	}
	return nil
}

func (p *put) send(node wire.NodeID) {
	p.sending.Go(func() { p.answers <- answer{node: node, err: p.service.send(p.ctx, node, p.chunk, p.data)} })
}

func (s *Service) send(ctx context.Context, node wire.NodeID, c store.Chunk, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, transferLimit*s.config.Patience)
	defer cancel()
	err := s.on(node).PutChunk(ctx, c.Owner, c.Hash, data)
	if err == nil {
		s.setSuspect(node, false)
	}
	return err
}

func (p *put) count(a answer) {
	if a.err == nil {
		p.stored++
	} else {
		p.failures = append(p.failures, a)
	}
}

func (p *put) toVoters(ctx context.Context, layout Layout) error {
	for _, node := range slices.Concat(layout.Voters, layout.Standbys) {
		p.send(node)
	}
	for p.stored < layout.majority() {
		if len(layout.Voters)-len(p.failures) < layout.majority() {
			return p.service.failure(fmt.Sprintf("cannot store %s on %d of %d voters", p.chunk, layout.majority(), len(layout.Voters)), p.failures)
		}
		select {
		case a := <-p.answers:
			if slices.Contains(layout.Voters, a.node) {
				p.count(a)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// toKeepers works down the ranking, so that three nodes have the chunk or are expected to answer.
func (p *put) toKeepers(ctx context.Context, keepers []wire.NodeID) error {
	s := p.service
	stall := time.NewTimer(stallAfter * s.config.Patience)
	defer stall.Stop()
	lonely := time.After(loneCopyAfter * s.config.Patience)
	var awaited []wire.NodeID // sent to, and not stalled
	for sent, enough := 0, 2; ; {
		for ; sent < len(keepers) && p.stored+len(awaited) < copies; sent++ {
			p.send(keepers[sent])
			if !s.isSuspect(keepers[sent]) {
				awaited = append(awaited, keepers[sent])
				stall.Reset(stallAfter * s.config.Patience)
			}
		}
		allAnswered := p.stored+len(p.failures) == len(keepers)
		switch {
		case p.stored >= copies, len(awaited) == 0 && p.stored >= enough, allAnswered && p.stored > 0:
			return nil
		case allAnswered:
			return s.failure(fmt.Sprintf("cannot store %s on any node", p.chunk), p.failures)
		}
		select {
		case a := <-p.answers:
			p.count(a)
			awaited = slices.DeleteFunc(awaited, func(node wire.NodeID) bool { return node == a.node })
		case <-stall.C:
			for _, node := range awaited {
				s.setSuspect(node, true)
			}
			awaited = nil
		case <-lonely:
			enough = 1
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
		causes = append(causes, fmt.Sprintf("node %s: %v", a.node, a.err))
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
	if err.Code == wire.Unavailable || err.Code == wire.NotFound {
		err.Remedy = `"mrnode nodes" shows which nodes are away or short of disk space.`
	}
	return err
}
