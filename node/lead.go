package node

import (
	"context"
	"net"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node/coordinator"
)

// watch runs a coordinator for each term in which this node leads, and keeps it told of gossip.
func (n *Node) watch(ctx context.Context) {
	defer n.stepDown()
	var led uint64 // the last term that had a coordinator. A second one in it would repeat attempts' IDs
	var again <-chan time.Time
	for {
		select {
		case <-n.log.Leading(): // Raft drops signals for a slow reader, so the term is what counts
		case <-again:
		case <-n.cluster.Changed():
			if c := n.leading.Load(); c != nil {
				c.Observe()
			}
			continue
		case err := <-n.cluster.Fatal():
			n.fail(err)
		case <-ctx.Done():
			return
		}
		term, leading := n.log.Term()
		if leading && term == led {
			continue
		}
		n.stepDown()
		if !leading {
			continue
		}
		if err := n.lead(ctx, term); err != nil {
			n.config.Log.Debug("could not begin to lead", "term", term, "error", err)
			again = time.After(n.timing.Tick())
			continue
		}
		led = term
	}
}

func (n *Node) lead(ctx context.Context, term uint64) error {
	config := coordinator.Config{
		Self: n.identity.ID, Cluster: n.identity.Cluster, Term: wire.Term{Epoch: n.identity.Epoch, Raft: term}, Timing: n.timing,
	}
	c, err := coordinator.Lead(ctx, config, coordinator.World{
		Log: n.log, Machine: n.machine, Peers: n.cluster.Peers, Logger: n.config.Log,
		Confirm: func(ctx context.Context) error { return n.confirm(ctx, term) },
		Dial: func(ctx context.Context, id wire.NodeID) (net.Conn, error) {
			return n.cluster.Dial(ctx, id, trust.Orders)
		},
	})
	if err != nil {
		return err
	}
	n.config.Log.Info("leading", "term", term)
	n.leading.Store(c)
	return nil
}

func (n *Node) stepDown() {
	if c := n.leading.Swap(nil); c != nil {
		c.Close()
	}
}
