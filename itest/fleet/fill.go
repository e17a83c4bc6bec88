package fleet

import (
	"context"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// FillLog adds enough entries to a cluster's log for a snapshot to be due. They go side by side, so as to share syncs.
func FillLog(ctx context.Context, c *client.Client) error {
	const entriesBetweenSnapshots, writers = 2048, 32
	var group errgroup.Group
	group.SetLimit(writers)
	for range entriesBetweenSnapshots {
		group.Go(func() error {
			_, err := c.SetPool(ctx, "filler", []wire.Param{{Name: "weight", Value: "2"}})
			return err
		})
	}
	return group.Wait()
}
