package node

import (
	"context"
	"crypto/rand"
	"net"
	"slices"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node/membership"
	"mrnode/node/orders"
	"mrnode/node/transport"
)

// cluster is how a node knows and reaches its peers: a [membership.Member], or a [solitary].
type cluster interface {
	Identity() membership.Identity
	Incarnation() uint64
	Addr() string
	Tokens() []trust.Token
	Rotate([]trust.Token) error
	Dial(context.Context, wire.NodeID, trust.Protocol) (net.Conn, error)
	Listener(trust.Protocol) net.Listener
	Peers() []gossip.Peer
	Probe(context.Context, gossip.Peer) wire.Link
	Changed() <-chan struct{}
	Forget(wire.NodeID)
	Fatal() <-chan error
	Close() error
}

// solitary is the cluster of an embedded node, which has no peers and no port.
type solitary struct {
	*transport.Local
	identity membership.Identity
}

func newSolitary() solitary {
	const id = "local"
	return solitary{transport.NewLocal(), membership.Identity{ID: id, Name: id, Cluster: rand.Text(), Epoch: 1, Founders: []wire.NodeID{id}}}
}

func (s solitary) Identity() membership.Identity { return s.identity }
func (solitary) Incarnation() uint64             { return 1 }
func (solitary) Addr() string                    { return "" }
func (solitary) Tokens() []trust.Token           { return nil }
func (solitary) Rotate([]trust.Token) error      { return nil }
func (solitary) Changed() <-chan struct{}        { return nil }
func (solitary) Forget(wire.NodeID)              {}
func (solitary) Fatal() <-chan error             { return nil }

func (solitary) Probe(_ context.Context, peer gossip.Peer) wire.Link { return wire.Link{To: peer.ID} }

func (s solitary) Peers() []gossip.Peer {
	return []gossip.Peer{{ID: s.identity.ID, Name: s.identity.Name, Alive: true}}
}

// nameOf gives a node's name, or the ID of one that this node has never met.
func (n *Node) nameOf(id wire.NodeID) string {
	for _, peer := range n.cluster.Peers() {
		if peer.ID == id {
			return peer.Name
		}
	}
	return string(id)
}

func (n *Node) reach(ctx context.Context, id wire.NodeID) error {
	conn, err := n.cluster.Dial(ctx, id, trust.API)
	if err == nil {
		conn.Close()
	}
	return err
}

// forgetRemoved stops looking for the dead nodes that the roster no longer has.
func (n *Node) forgetRemoved(view orders.View) {
	for _, peer := range n.cluster.Peers() {
		if !peer.Alive && !slices.Contains(view.Roster, peer.ID) && !slices.Contains(view.Voters, peer.ID) {
			n.cluster.Forget(peer.ID)
		}
	}
}
