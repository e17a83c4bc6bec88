package client

import (
	"context"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Pools describes how the cluster is shared.
func (c *Client) Pools(ctx context.Context) (wire.Sharing, error) {
	return call(ctx, c, rpc.Pools, rpc.None{})
}

// SetPool makes a pool or changes its settings, all or none, and describes the pools afterwards.
func (c *Client) SetPool(ctx context.Context, name string, changes []wire.Param) (wire.Sharing, error) {
	return call(ctx, c, rpc.SetPool, rpc.PoolChange{Name: name, Changes: changes})
}

// RemovePool forgets a pool's settings, and describes the pools afterwards. Its jobs go on.
func (c *Client) RemovePool(ctx context.Context, name string) (wire.Sharing, error) {
	// The name is checked apart from the removal, which may be repeated after a lost reply.
	sharing, err := c.Pools(ctx)
	if err != nil {
		return sharing, err
	}
	if !slices.ContainsFunc(sharing.Pools, func(p wire.PoolStatus) bool { return p.Name == name && p.Configured }) {
		return sharing, wire.UnknownPool(name)
	}
	return call(ctx, c, rpc.RemovePool, name)
}
