package node

import (
	"context"
	"net"
	"net/http"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/trust"
)

// askTerm gives a node's current term in Raft.
const askTerm rpc.Method[rpc.None, uint64] = "/peer/term"

// serveTerms answers askTerm, and readies the node to call it.
func (n *Node) serveTerms(mux *http.ServeMux) {
	n.voters = rpc.NewClient(func(ctx context.Context, id string) (net.Conn, error) {
		return n.cluster.Dial(ctx, wire.NodeID(id), trust.API)
	})
	n.onClose(n.voters.Close)
	askTerm.Handle(mux, func(context.Context, rpc.None) (uint64, error) {
		term, _ := n.log.Term()
		return term, nil
	})
}

// confirm proves that no leader came after this node's term before the call. It writes nothing unless voters are slow
// to answer. Raft's VerifyLeader won't do: it counts standbys, and replies to heartbeats that were sent before the call.
func (n *Node) confirm(ctx context.Context, term uint64) error {
	voters, _ := n.log.Seats()
	unchallenged := majority(voters, func(id wire.NodeID) bool {
		if id == n.identity.ID {
			own, leading := n.log.Term()
			return leading && own == term
		}
		// A call that is no longer needed runs on, since cancelling it would cost its connection.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.config.Patience)
		defer cancel()
		theirs, err := askTerm.Call(ctx, n.voters, string(id), rpc.None{})
		return err == nil && theirs <= term
	})
	if unchallenged {
		return nil
	}
	return n.log.Barrier(ctx)
}

// majority asks all voters at once, and returns as soon as more than half agree.
func majority(voters []wire.NodeID, agrees func(wire.NodeID) bool) bool {
	answers := make(chan bool, len(voters))
	for _, id := range voters {
		go func() { answers <- agrees(id) }()
	}
	ayes := 0
	for range voters {
		if <-answers {
			ayes++
		}
		if ayes > len(voters)/2 {
			return true
		}
	}
	return false
}
