// Package doctor has nodes examine themselves and each other, and says what to do about what they find.
package doctor

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

const (
	maxProbes       = 64 // at once, on each node
	examinePatience = 30 // for a node that answers to try all its peers
)

// examine asks for one node's checkup. Any other node passes the call to that one.
const examine rpc.Method[wire.NodeID, wire.Checkup] = "/peer/examine"

// Server is a node's part in a checkup.
type Server struct {
	Self     wire.NodeID
	Patience time.Duration
	Peers    *rpc.Client

	Gossip func() []gossip.Peer
	Probe  func(context.Context, gossip.Peer) wire.Link
	Own    func() wire.Checkup // all but the links
}

// Register adds the calls to mux.
func (s Server) Register(mux *http.ServeMux) {
	examine.Handle(mux, func(ctx context.Context, id wire.NodeID) (wire.Checkup, error) {
		if id != s.Self {
			return examine.Call(ctx, s.Peers, string(id), id)
		}
		return s.examine(ctx), nil
	})
	rpc.Checkups.Handle(mux, func(ctx context.Context, _ rpc.None) ([]wire.Checkup, error) {
		own := s.examine(ctx)
		all := append(s.follow(ctx, []wire.Checkup{own}), own)
		return append(all, s.follow(ctx, all)...), nil // those that only some other node can reach
	})
}

func (s Server) examine(ctx context.Context) wire.Checkup {
	peers := slices.DeleteFunc(s.Gossip(), func(peer gossip.Peer) bool { return peer.ID == s.Self })
	checkup := s.Own()
	checkup.Links = make([]wire.Link, len(peers))
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	for i, peer := range peers {
		probes.Go(func() error { checkup.Links[i] = s.Probe(ctx, peer); return nil })
	}
	_ = probes.Wait() // none fails
	return checkup
}

// follow examines the further nodes that the known ones can reach, each through one that can.
func (s Server) follow(ctx context.Context, known []wire.Checkup) (found []wire.Checkup) {
	through := map[wire.NodeID]wire.NodeID{}
	for _, checkup := range known {
		for _, link := range checkup.Links {
			if link.TCPFault == "" {
				through[link.To] = checkup.Node
			}
		}
	}
	for _, checkup := range known {
		delete(through, checkup.Node)
	}
	ctx, cancel := context.WithTimeout(ctx, examinePatience*s.Patience)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, relay := range through {
		calls.Go(func() {
			if checkup, err := examine.Call(ctx, s.Peers, string(relay), id); err == nil { // a missing one is a finding
				mu.Lock()
				defer mu.Unlock()
				found = append(found, checkup)
			}
		})
	}
	calls.Wait()
	return found
}
