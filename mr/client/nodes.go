package client

import (
	"context"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Nodes describes the cluster. With no leader it gives one node's own view, and sets Headless.
func (c *Client) Nodes(ctx context.Context) (wire.ClusterStatus, error) {
	return call(ctx, c, rpc.Nodes, rpc.None{})
}

// Checkups has every node that can be reached examine itself and try all the others. It needs no leader.
func (c *Client) Checkups(ctx context.Context) ([]wire.Checkup, error) {
	return call(ctx, c, rpc.Checkups, rpc.None{})
}

// selectNodes keeps the nodes that have all the labels in on.
func selectNodes(nodes []wire.NodeStatus, on []wire.Label) []wire.NodeStatus {
	return slices.DeleteFunc(nodes, func(n wire.NodeStatus) bool {
		_, lacks := wire.Lacks(n.Name, n.Labels, on)
		return lacks
	})
}

// Drain takes work and seat off a node, given by name or ID, and returns once it is safe to stop.
// Until then progress, if set, is called a few times a second. The drain goes on if ctx ends.
func (c *Client) Drain(ctx context.Context, node string, progress func(wire.NodeStatus)) error {
	id, err := call(ctx, c, rpc.Drain, rpc.DrainRequest{Node: node})
	if err != nil {
		return err
	}
	for {
		cluster, err := c.leadersView(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(cluster.Nodes, func(n wire.NodeStatus) bool { return n.ID == id })
		switch {
		case i < 0:
			return wire.Errorf(wire.NotFound, "%s left the cluster before it was drained", node)
		case cluster.Nodes[i].Drained:
			return nil
		case cluster.Nodes[i].State == wire.NodeDead:
			return wire.Errorf(wire.Conflict, "%s is dead, so it cannot hand anything over", node).
				Fix(`Start it again to finish the drain, or forget it with "mrnode remove %s".`, node)
		case progress != nil:
			progress(cluster.Nodes[i])
		}
		if !sleep(ctx, progressInterval) {
			return context.Cause(ctx)
		}
	}
}

// leadersView is [Client.Nodes], but treats the lack of a leader as an outage.
func (c *Client) leadersView(ctx context.Context) (cluster wire.ClusterStatus, err error) {
	err = c.persist(ctx, c.limits.call, func(ctx context.Context, addr string) (err error) {
		if cluster, err = rpc.Nodes.Call(ctx, c.rpc, addr, rpc.None{}); err == nil && cluster.Headless != nil {
			return cluster.Headless
		}
		return err
	})
	return cluster, err
}

// Undrain lets a draining or drained node take work again.
func (c *Client) Undrain(ctx context.Context, node string) error {
	_, err := call(ctx, c, rpc.Drain, rpc.DrainRequest{Node: node, Undo: true})
	return err
}

// Remove forgets a dead node, given by name or ID.
func (c *Client) Remove(ctx context.Context, node string) error {
	_, err := call(ctx, c, rpc.Remove, node)
	return err
}
