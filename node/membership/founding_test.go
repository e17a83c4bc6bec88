package membership

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
	"mrnode/mr/wire/trust"
)

// fleet is boxes that all run one command.
type fleet struct {
	boxes   []*box
	ports   []reserved
	command Config
}

func newFleet(t *testing.T, size, seeds, expect int) *fleet {
	f := &fleet{command: Config{Tokens: []trust.Token{trust.NewToken()}, Expect: expect}}
	for i := range size {
		f.boxes, f.ports = append(f.boxes, newBox(t, fmt.Sprint("n", i))), append(f.ports, reserve(t))
		if i < seeds {
			f.command.Seeds = append(f.command.Seeds, f.ports[i].addr)
		}
	}
	return f
}

// run starts some boxes together, and gives a function that waits for them.
func (f *fleet) run(ctx context.Context, indexes ...int) func() error {
	var group errgroup.Group
	for _, i := range indexes {
		group.Go(func() error {
			config := f.command
			config.Listen = f.ports[i].take()
			return f.boxes[i].open(ctx, config)
		})
	}
	return group.Wait
}

// wantOneCluster checks that the boxes agree, and gives those that are founders.
func (f *fleet) wantOneCluster(t *testing.T) []wire.NodeID {
	t.Helper()
	awaitWhole(t, f.boxes...)
	var founders []wire.NodeID
	for _, b := range f.boxes {
		if b.Identity().Founders != nil {
			founders = append(founders, b.id())
		}
	}
	slices.Sort(founders)
	for _, b := range f.boxes {
		if list := b.Identity().Founders; list != nil && !slices.Equal(list, founders) {
			t.Errorf("%s lists the founders %v, but they are %v", b.name, list, founders)
		}
	}
	return founders
}

func TestExpectFoundsOneCluster(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ size, seeds, expect, founders int }{
		{1, 1, 1, 1},
		{2, 2, 2, 1},
		{3, 3, 3, 3},
		{3, 1, 3, 3},
		{7, 3, 3, 3},
		{6, 2, 6, 5},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			f := newFleet(t, c.size, c.seeds, c.expect)
			must(t, f.run(t.Context(), []int{0, 1, 2, 3, 4, 5, 6}[:c.size]...)())
			if founders := f.wantOneCluster(t); len(founders) != c.founders {
				t.Errorf("the founders are %v", founders)
			}
		})
	}
}

func TestExpectWaits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, 3, 3)
	interrupted, interrupt := context.WithCancel(t.Context())
	first, second := f.run(interrupted, 0), f.run(t.Context(), 1)
	testkit.Eventually(t, "both wait", func() bool { return f.boxes[0].log.count("waiting") > 0 && f.boxes[1].log.count("waiting") > 0 })
	interrupt()
	if err := first(); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat(f.boxes[0].dir); err == nil {
		t.Error("a node that promised nothing left its directory behind")
	}
	must(t, errors.Join(f.run(t.Context(), 0, 2)(), second()))
	f.wantOneCluster(t)
	if got := f.boxes[1].log.count("waiting"); got != 1 {
		t.Errorf("n1 said %d times that it waits", got)
	}
}

func TestNodesOfOneNameFoundNoCluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, 3, 3)
	f.boxes[2].name = f.boxes[1].name
	waits := f.run(t.Context(), 0)
	interrupted, interrupt := context.WithCancel(t.Context())
	ended := make(chan error, 2)
	for _, wait := range []func() error{f.run(interrupted, 1), f.run(interrupted, 2)} {
		go func() { ended <- wait() }()
	}
	if err := <-ended; !wire.HasCode(err, wire.Conflict) || !strings.Contains(err.Error(), `also named "n1"`) {
		t.Fatalf("got %v", err)
	}
	interrupt()
	if <-ended == nil {
		t.Fatal("its namesake is in a cluster")
	}

	f.boxes[2].name = "n2"
	must(t, errors.Join(f.run(t.Context(), 1, 2)(), waits()))
	if founders := f.wantOneCluster(t); len(founders) != 3 {
		t.Errorf("the founders are %v", founders)
	}
}

func TestAcceptedCharterSurvivesARestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, 3, 3)
	interrupted, interrupt := context.WithCancel(t.Context())
	first := f.run(interrupted, 0)

	// A proposer has the node accept a charter, and is never heard from again.
	proposer := newBox(t, "proposer").start(Config{Found: true, Tokens: f.command.Tokens})
	var chosen charter
	testkit.Eventually(t, "n0 accepts", func() bool {
		conn, peer, err := proposer.transport.Dial(t.Context(), f.ports[0].addr, trust.Membership, trust.Greeting{})
		if err != nil {
			return false
		}
		defer conn.Close()
		chosen = charter{Cluster: "chosen", Epoch: 1, Founders: []wire.NodeID{peer.Node}}
		must(t, wire.WriteFrame(conn, request{Motion: &motion{ballot{7, "gone"}, &chosen}}))
		rep, _ := wire.ReadFrame[reply](conn)
		return rep.Granted
	})
	interrupt()
	if err := first(); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}

	others := f.run(t.Context(), 1, 2)
	f.boxes[0].start(Config{Found: true}) // even "start" goes on with the founding
	must(t, others())
	if founders := f.wantOneCluster(t); f.boxes[2].Identity().Cluster != "chosen" || !slices.Equal(founders, chosen.Founders) {
		t.Errorf("founded %+v with %v", f.boxes[2].Identity(), founders)
	}
}

func TestWipedFounderStartsNoSecondCluster(t *testing.T) {
	t.Parallel()
	for _, seeds := range []int{1, 3} { // with one, it is its own only seed and must wait to be called
		f := newFleet(t, 3, seeds, 3)
		must(t, f.run(t.Context(), 0, 1, 2)())
		f.wantOneCluster(t)
		old := f.boxes[0].Identity()
		f.boxes[0].wipe()
		must(t, f.run(t.Context(), 0)())
		awaitWhole(t, f.boxes...)
		if now := f.boxes[0].Identity(); now.Cluster != old.Cluster || now.ID == old.ID || now.Founders != nil {
			t.Errorf("came back as %+v, was %+v", now, old)
		}
	}
}
