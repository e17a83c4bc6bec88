package client

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Detail describes a job with the timeline of its attempts.
func (c *Client) Detail(ctx context.Context, job wire.JobID) (wire.JobDetail, error) {
	return call(ctx, c, rpc.Detail, job)
}
