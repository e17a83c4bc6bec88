package api

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

func nodes(ctx context.Context, c *coordinator.Coordinator, _ rpc.None) (wire.ClusterStatus, error) {
	return read(ctx, c, func(core *coordinator.Core, _ *raftfsm.State) (wire.ClusterStatus, error) { return core.Nodes(), nil })
}

func drain(ctx context.Context, c *coordinator.Coordinator, request rpc.DrainRequest) (wire.NodeID, error) {
	id, err := read(ctx, c, func(core *coordinator.Core, _ *raftfsm.State) (wire.NodeID, error) {
		member, up, err := core.FindMember(request.Node)
		switch {
		case err != nil || request.Undo || member.Draining:
		case !up:
			err = wire.Errorf(wire.Conflict, "%s is not answering, so it can hand nothing over", member.Name).
				Fix(`If it is gone for good, forget it with "mrnode remove %s".`, member.Name)
		case !core.HasHeir(member.ID):
			err = wire.Errorf(wire.Conflict, "no other node could take over from %s", member.Name).Fix("Join one that may vote, then drain this one.")
		}
		return member.ID, err
	})
	if err == nil {
		_, err = c.Commit(ctx, raftfsm.Command{Drain: &raftfsm.Drain{Node: id, Draining: !request.Undo}})
	}
	return id, err
}

func remove(ctx context.Context, c *coordinator.Coordinator, name string) (rpc.None, error) {
	id, err := read(ctx, c, func(core *coordinator.Core, _ *raftfsm.State) (wire.NodeID, error) {
		member, up, err := core.FindMember(name)
		if up {
			err = wire.Errorf(wire.Conflict, "%s is alive", member.Name).Fix(`Run "mrnode drain %s" and stop it, then remove it.`, member.Name)
		}
		return member.ID, err
	})
	if err == nil {
		_, err = c.Commit(ctx, raftfsm.Command{Remove: &id})
	}
	return rpc.None{}, err
}

func (s *Server) addresses() []string {
	var addresses []string
	for _, peer := range s.Gossip() {
		if peer.Alive && peer.Addr != "" {
			addresses = append(addresses, peer.Addr)
		}
	}
	return addresses
}
