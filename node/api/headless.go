package api

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// ownView describes the cluster without a leader's help. Gossip takes seconds to notice a death,
// so each voter is asked directly.
func (s *Server) ownView(ctx context.Context, headless *wire.Error) wire.ClusterStatus {
	voters, standbys := s.Seats()
	if told := s.Worker.View().Voters; len(told) > 0 {
		voters = told
	}
	var nodes []wire.NodeStatus
	for _, peer := range s.Gossip() {
		node := wire.NodeStatus{ID: peer.ID, Name: peer.Name, Addr: peer.Addr, State: wire.NodeDead, Role: wire.Worker}
		if peer.Alive {
			node.State = wire.NodeAlive
		}
		if slices.Contains(voters, peer.ID) {
			node.Role = wire.Voter
		} else if slices.Contains(standbys, peer.ID) {
			node.Role = wire.Standby
		}
		nodes = append(nodes, node)
	}
	for _, id := range voters {
		if !slices.ContainsFunc(nodes, func(n wire.NodeStatus) bool { return n.ID == id }) {
			nodes = append(nodes, wire.NodeStatus{ID: id, Name: string(id), State: wire.NodeDead, Role: wire.Voter})
		}
	}
	slices.SortFunc(nodes, func(a, b wire.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })

	ctx, cancel := context.WithTimeout(ctx, s.Timing.Patience)
	defer cancel()
	var group sync.WaitGroup
	for i := range nodes {
		if node := &nodes[i]; node.Role == wire.Voter && node.State == wire.NodeAlive {
			group.Go(func() {
				if _, err := rpc.Addresses.Call(ctx, s.Peers, string(node.ID), rpc.None{}); err != nil {
					node.State = wire.NodeSuspect
				}
			})
		}
	}
	group.Wait()
	return wire.ClusterStatus{Nodes: nodes, Headless: headless}
}

// noLeader explains why a node that sees the cluster so has no leader.
func noLeader(nodes []wire.NodeStatus) *wire.Error {
	voters := 0
	var missing, away []string
	for _, node := range nodes {
		if node.Role == wire.Voter {
			voters++
		}
		if node.State != wire.NodeAlive {
			away = append(away, node.Name)
			if node.Role == wire.Voter {
				missing = append(missing, node.Name)
			}
		}
	}
	const recoverHint = `If they are gone for good, stop a surviving voter or standby and run "mrnode recover" on it.`
	switch needed := voters/2 + 1; {
	case voters == 0 && len(away) > 0:
		return wire.Errorf(wire.Unavailable, "the cluster has no leader, and may have no majority: missing are %s", strings.Join(away, ", ")).
			Fix("Bring them back. %s", recoverHint)
	case voters > 0 && voters-len(missing) < needed:
		return wire.Errorf(wire.Unavailable, "the cluster has no majority: it needs %d of its %d voters, and cannot reach %s", needed, voters, strings.Join(missing, ", ")).
			Fix("Bring back %d of them, and jobs go on by themselves. %s", needed-voters+len(missing), recoverHint)
	default:
		return wire.Errorf(wire.Unavailable, "no leader has reached this node").
			Fix("Try again, or through another node. If it lasts, check that the nodes can connect to each other both ways and have disk space.")
	}
}
