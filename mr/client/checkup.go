package client

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Checkups has every node that can be reached examine itself and try all the others. It needs no leader.
func (c *Client) Checkups(ctx context.Context) ([]wire.Checkup, error) {
	return call(ctx, c, rpc.Checkups, rpc.None{})
}
