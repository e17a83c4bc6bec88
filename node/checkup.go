package node

import (
	"mrnode/mr/wire"
	"mrnode/node/coordinator"
	"mrnode/node/metrics"
	"mrnode/raftfsm"
)

// checkup is what the node knows of itself without asking any other.
func (n *Node) checkup() wire.Checkup {
	checkup := wire.Checkup{Node: n.identity.ID, Version: n.config.Version, Patience: n.config.Patience, Disks: n.worker.Store.Disks()}
	for _, token := range n.cluster.Tokens() {
		checkup.Tokens = append(checkup.Tokens, token.Fingerprint())
	}
	if err := n.worker.Store.Trouble(); err != nil {
		checkup.Trouble = err.Error()
	}
	if n.worker.View().Layout > n.worker.Chunks.Settled() {
		held, err := n.worker.Store.Chunks()
		checkup.Short = err != nil || len(held) > 0
	}
	return checkup
}

// Health says why the node can take no work, or returns nil.
func (n *Node) Health() error {
	select {
	case <-n.Admitted():
	default:
		return wire.Errorf(wire.Unavailable, "no leader has admitted this node yet")
	}
	if leader, _ := n.worker.Leader(); leader == "" {
		return wire.Errorf(wire.Unavailable, "this node has no leader")
	}
	return n.worker.Store.Trouble()
}

// Read gives the figures that metrics are made of.
func (n *Node) Read() metrics.Reading {
	leader, _ := n.worker.Leader()
	reading := metrics.Reading{
		Checkup: n.checkup(), Name: n.identity.Name, Slots: n.config.Slots, Tally: n.worker.Tally(), Peers: n.cluster.Peers(),
		HasLeader: leader != "", ReloadFailed: n.reloadFailed.Load(),
	}
	if c := n.leading.Load(); c != nil {
		_ = c.Do(func(core *coordinator.Core, _ *raftfsm.State) error { // one that was just deposed has nothing to add
			reading.Cluster, reading.Jobs = new(core.Nodes()), core.Jobs()
			return nil
		})
	}
	return reading
}
