package membership

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
	"mrnode/mr/wire/trust"
)

func TestNewAddresses(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b", "c")
	a, b, c := boxes[0], boxes[1], boxes[2]

	// A quick restart, then a move, while the peers still think the old process alive.
	c.crash()
	awaitWhole(t, a, b, c.start(Config{}))
	elsewhere := reserve(t)
	c.crash()
	awaitWhole(t, a, b, c.start(Config{Listen: elsewhere.take()}))

	// All move at once, each told of one other.
	ports := []reserved{reserve(t), reserve(t), reserve(t)}
	for _, each := range boxes {
		each.crash()
	}
	for i, each := range boxes {
		each.start(Config{Listen: ports[i].take(), Seeds: []string{ports[(i+1)%3].addr}})
	}
	awaitWhole(t, boxes...)

	// Two swap.
	b.crash()
	c.crash()
	b.start(Config{Listen: ports[2].addr})
	if name, err := a.ask(c.id()); !wire.HasCode(err, wire.Unavailable) {
		t.Fatalf("a call for c, which is down, gave %q and %v", name, err)
	}
	c.start(Config{Listen: ports[1].addr})
	awaitWhole(t, boxes...)
	for _, each := range boxes {
		if len(each.Peers()) != 3 || each.log.count("clone") > 0 {
			t.Errorf("%s has peers %v and logged %s", each.name, each.Peers(), &each.log)
		}
	}
}

func TestRejoinFindsAPeerThatKnowsNobody(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	b.crash()
	a.awaitPeer(b.asPeer(false))
	a.Forget(b.id())
	if got := a.Peers(); !slices.Equal(got, []gossip.Peer{a.asPeer(true)}) {
		t.Fatalf("after forgetting b, a has %v", got)
	}
	must(t, a.Close())

	if saved := snapshot(t, a.dir)[peersFile]; strings.Contains(saved, string(b.id())) {
		t.Fatalf("a remembers b: %s", saved)
	}

	b.start(Config{})
	awaitWhole(t, a.start(Config{}), b) // only b's rejoin loop can bring this about
}

func TestDialDoesNotBelieveGossip(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	b.gossip.Close()
	a.awaitPeer(b.asPeer(false))
	if name, err := a.ask(b.id()); name != "b" {
		t.Errorf("got %q and %v", name, err)
	}
	_, err := a.ask("stranger")
	wantError(t, err, wire.Unavailable, "stranger", "not known")
}

func TestWipedNodeJoinsAsANewMember(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	old, config := a.Identity(), b.via()
	config.Listen = a.Addr()
	a.wipe()
	awaitWhole(t, a.start(config), b)
	if now := a.Identity(); now.ID == old.ID || now.Cluster != old.Cluster || now.Founders != nil {
		t.Errorf("came back as %+v, was %+v", now, old)
	}
	_, err := b.ask(old.ID)
	wantError(t, err, wire.Unavailable, "another node")
}

func TestWipedStartNodeWarnsOnce(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	old, join := a.id(), a.via()
	a.wipe()
	a.start(Config{Found: true, Listen: join.Seeds[0], Tokens: join.Tokens})
	for range 3 * predecessorCalls {
		_, err := b.ask(old)
		wantError(t, err, wire.Unavailable, "another cluster")
	}
	if a.log.count("keeps calling") != 1 || a.log.count("mrnode join "+b.Addr()) != 1 {
		t.Errorf("a logged %s", &a.log)
	}
	// The cluster that lost its seed can still restart with the same command.
	must(t, b.Close())
	b.start(join)
	testkit.Eventually(t, "b warns of its seed", func() bool { return b.log.count("not of this cluster") > 0 })
	if len(a.Peers()) != 1 {
		t.Errorf("the clusters merged: %v", a.Peers())
	}
}

func TestCloneIsRefused(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	for _, original := range boxes {
		for range 3 { // either twin may be the judge
			wantError(t, original.clone("copy").refusal(Config{Name: "copy"}), wire.Conflict, "copy (", "is a clone of "+original.name)
		}
	}
	awaitWhole(t, boxes...)
}

func TestPeerRefusesACloneThatKnowsNothingOfItsTwin(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	elsewhere := reserve(t)
	must(t, b.Close())
	copied := b.clone("copy")
	awaitWhole(t, a, b.start(Config{Listen: elsewhere.take()}))

	wantError(t, copied.refusal(Config{Name: "copy"}), wire.Conflict, "is a clone of b")
	hello := b.greeting(a.id())
	hello.Incarnation++
	for range 5 {
		_, _, err := b.transport.Dial(t.Context(), a.Addr(), trust.Raft, hello)
		wantError(t, err, wire.Conflict, "clone")
	}
	if got := a.log.count("refused a node"); got != 2 {
		t.Errorf("a logged %d refusals for two clones: %s", got, &a.log)
	}
	awaitWhole(t, a, b)
}

func TestOfTwinsThatStartTogetherExactlyOneStays(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	must(t, b.Close())
	for range 4 {
		pair := []*box{b.clone("x"), b.clone("y")}
		stopped := make(chan int, 2)
		var opening sync.WaitGroup
		for i, twin := range pair {
			opening.Go(func() {
				if err := twin.open(t.Context(), Config{Name: twin.name}); err != nil {
					stopped <- i
				}
			})
		}
		opening.Wait()
		testkit.Eventually(t, "one gives way", func() bool {
			for i, twin := range pair {
				if twin.Member != nil && len(twin.Fatal()) > 0 {
					wantError(t, twin.awaitFatal(), wire.Conflict, "clone")
					must(t, twin.Close())
					stopped <- i
				}
			}
			return len(stopped) > 0
		})
		if len(stopped) == 2 {
			t.Fatal("both gave way")
		}
		survivor := pair[1-<-stopped]
		awaitWhole(t, a, survivor)
		must(t, survivor.Close())
	}
}

func TestOlderEpochStops(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b", "c", "d")
	a, b, c, d := boxes[0], boxes[1], boxes[2], boxes[3]
	nothing := func(Identity) error { return nil }
	_, err := RaiseEpoch(a.dir, nothing)
	wantError(t, err, wire.Conflict, "in use")
	for _, each := range []*box{a, c, d} {
		must(t, each.Close())
	}

	failure := errors.New("the log is unreadable")
	if _, err := RaiseEpoch(a.dir, func(Identity) error { return failure }); !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	raised, err := RaiseEpoch(a.dir, nothing)
	must(t, err)
	if a.start(Config{}); raised.Epoch != 2 || a.Identity().Epoch != 2 || a.Identity().Founders != nil {
		t.Fatalf("raised to %+v, and started as %+v", raised, a.Identity())
	}

	wantError(t, b.awaitFatal(), wire.Conflict, "epoch 1", "epoch 2", "Empty the --dir of b")
	if _, err := b.ask(a.id()); err == nil {
		t.Error("b still makes connections")
	}
	wantError(t, c.refusal(Config{}), wire.Conflict, "Empty the --dir of c")
	b.wipe()
	awaitWhole(t, a, b.start(a.via()))

	_, err = RaiseEpoch(d.dir, nothing)
	must(t, err)
	_, err = a.dialMember(t.Context(), "", d.start(Config{}).Addr(), trust.Raft)
	wantError(t, err, wire.Conflict, "separate recoveries")
}

func TestWrongTokensAreLoggedOnce(t *testing.T) {
	t.Parallel()
	a := newBox(t, "a").start(Config{Found: true})
	credentials, err := trust.NewCredentials(trust.NewToken())
	must(t, err)
	for range 10 {
		_, err := credentials.DialClient(t.Context(), a.Addr())
		wantError(t, err, wire.Denied)
	}
	testkit.Eventually(t, "a warns", func() bool { return a.log.count("another token") > 0 })
	must(t, a.Close())
	if text := a.log.String(); strings.Count(text, "\n") != 1 {
		t.Errorf("a logged %s", text)
	}
}

func TestPeerThatSpokeFromANewAddressIsCalledThere(t *testing.T) {
	m := &Member{}
	m.book = m.readPeers(record{})
	m.book.admit(trust.Greeting{Node: "b", Incarnation: 2, Addr: "new:1"}, nil)
	stale := []gossip.Process{{ID: "b", Incarnation: 1, Addr: "old:1"}}
	for _, alive := range [][]gossip.Process{stale, nil} {
		if got := m.missing(alive); !slices.Contains(got, target{addr: "new:1", to: "b"}) {
			t.Errorf("while gossip has %v, the calls go to %v", alive, got)
		}
	}
	if got := m.missing(append(stale, gossip.Process{ID: "b", Incarnation: 2, Addr: "new:1"})); got != nil {
		t.Errorf("once gossip has caught up, the calls go to %v", got)
	}
}
