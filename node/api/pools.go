package api

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

func pools(ctx context.Context, c *coordinator.Coordinator, _ rpc.None) (wire.Sharing, error) {
	return read(ctx, c, func(core *coordinator.Core, _ *raftfsm.State) (wire.Sharing, error) { return core.Sharing(), nil })
}

func setPool(ctx context.Context, c *coordinator.Coordinator, change rpc.PoolChange) (wire.Sharing, error) {
	// What the log would refuse stays out of it, however long that is.
	_, err := read(ctx, c, func(_ *coordinator.Core, state *raftfsm.State) (rpc.None, error) {
		if _, refusal := state.Pools.With(change.Name, change.Changes, state.Slots()); refusal != nil {
			return rpc.None{}, refusal
		}
		return rpc.None{}, nil
	})
	if err != nil {
		return wire.Sharing{}, err
	}
	return changePools(ctx, c, raftfsm.Command{SetPool: &raftfsm.SetPool{Name: change.Name, Changes: change.Changes}})
}

func removePool(ctx context.Context, c *coordinator.Coordinator, name string) (wire.Sharing, error) {
	if !wire.IsPoolName(name) {
		return wire.Sharing{}, wire.UnknownPool(name)
	}
	return changePools(ctx, c, raftfsm.Command{RemovePool: &name})
}

func changePools(ctx context.Context, c *coordinator.Coordinator, command raftfsm.Command) (wire.Sharing, error) {
	if _, err := c.Commit(ctx, command); err != nil {
		return wire.Sharing{}, err
	}
	return pools(ctx, c, rpc.None{})
}
