package membership

import (
	"path/filepath"
	"slices"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
	"mrnode/mr/wire/trust"
)

func TestRotation(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b", "sleeper")
	a, b, sleeper := boxes[0], boxes[1], boxes[2]
	old, fresh := a.Tokens()[0], trust.NewToken()
	must(t, sleeper.Close())
	wantError(t, a.Rotate([]trust.Token{fresh}), wire.Invalid, "cut it off")
	whole := func() bool { return a.Probe(t.Context(), b.asPeer(true)) == wire.Link{To: b.id(), UDP: true} }
	for _, step := range [][]trust.Token{{old, fresh}, {fresh, old}, {fresh}} {
		for _, each := range []*box{a, b} {
			must(t, each.Rotate(step))
			testkit.Eventually(t, "a reaches b over TCP and UDP", whole)
			if stored, err := trust.ReadTokenFile(filepath.Join(each.dir, tokenFile)); err != nil || !slices.Equal(stored, step) {
				t.Fatalf("%s has not stored its tokens: %v", each.name, err)
			}
		}
	}

	wantError(t, sleeper.refusal(Config{Tokens: []trust.Token{trust.NewToken()}}), wire.Denied, "no peer takes it")
	testkit.Eventually(t, "the sleeper is back", func() bool { return sleeper.open(t.Context(), Config{Tokens: []trust.Token{fresh}}) == nil })
	must(t, sleeper.Close())
	awaitWhole(t, a, b, sleeper.start(Config{}))

	// Going back to the old token alone, one node at a time, shows that the others no longer take it.
	must(t, b.Rotate([]trust.Token{old, fresh}))
	must(t, b.Rotate([]trust.Token{old}))
	if link := b.Probe(t.Context(), a.asPeer(true)); link.TCPFault == "" || link.UDP {
		t.Errorf("a dropped token still works: %+v", link)
	}
}

func TestANodeThatPeersCannotReachDoesNotJoin(t *testing.T) {
	t.Parallel()
	a, b := newBox(t, "a").start(Config{Found: true}), newBox(t, "b")
	config := a.via()
	config.Advertise, config.Patience = reserve(t).addr, testTimeout/joinPatience
	wantError(t, b.open(t.Context(), config), wire.Unavailable, "cannot reach it back at "+config.Advertise, "refused", "--advertise")
	if HoldsMember(b.dir) || len(a.Peers()) != 1 {
		t.Errorf("it left a trace: %v", a.Peers())
	}
}
