package api

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/node/orders"
	"mrnode/node/runner"
	"mrnode/node/worker"
)

// A user is to hear within 10 s, and a node may take half of that to notice that its leader is silent.
func TestAStandbyWithoutItsVoterSaysSoWithinFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{
			Self: "b", Timing: orders.Timing{Patience: 500 * time.Millisecond}, Worker: worker.New(worker.Config{Runner: new(runner.Runner)}),
			Leading: func() *coordinator.Coordinator { return nil },
			Gossip: func() []gossip.Peer {
				return []gossip.Peer{{ID: "a", Name: "box1"}, {ID: "b", Name: "box2", Alive: true}}
			},
			Seats: func() (voters, standbys []wire.NodeID) { return []wire.NodeID{"a"}, []wire.NodeID{"b"} },
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := forwarder(s, http.NewServeMux(), rpc.Nodes, nodes)(ctx, rpc.None{})
		if got := wire.AsError(err); !strings.Contains(got.Message, "no majority") || !strings.HasSuffix(got.Message, "box1") || !strings.Contains(got.Remedy, "mrnode recover") {
			t.Errorf("got %+v", *got)
		}
	})
}
