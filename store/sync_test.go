package store

import (
	"os"
	"slices"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
)

func TestSyncedOutputOutlastsABootThatFindsTheStoreOpen(t *testing.T) {
	dir, image := t.TempDir(), t.TempDir()
	s := open(t, dir)
	s.limits.capacity = 2 << 20
	blocks := sample(1, 900<<10, 900<<10, 900<<10, 900<<10, 10) // over several instances
	synced := testkit.Must(write(s, 1, 0, blocks))
	check(t, s.Sync(synced))
	check(t, s.Sync(synced))
	later := testkit.Must(write(s, 1, 1, blocks[4:]))
	check(t, verify(s, synced, blocks))
	check(t, verify(s, later, blocks[4:]))
	wantCode(t, s.Sync(wire.MapOutput{Job: 1, Map: 2, Digest: 1}), wire.NotFound)

	check(t, os.CopyFS(image, os.DirFS(dir)))
	for _, origin := range glob(image, "shuffle/*/"+originFile) {
		check(t, os.WriteFile(origin, []byte(shuffleVersion+" an-earlier-boot"), 0o600))
	}
	rebooted := open(t, image)
	if held := rebooted.Held(); !slices.Equal(held, []wire.MapOutput{synced}) {
		t.Fatalf("held %v, want only %v", held, synced)
	}
	check(t, verify(rebooted, synced, blocks))
}

func TestFewOfManySyncedOutputsAreOpenAtOnce(t *testing.T) {
	s := open(t, t.TempDir())
	s.limits.open = 2
	blocks := sample(1, 100)
	for m := range 4 {
		name := testkit.Must(write(s, 1, m, blocks))
		check(t, s.Sync(name))
		check(t, verify(s, name, blocks))
	}
	opened := 0
	for in := range s.instances {
		if in.mapped.Load() > 0 {
			opened++
		}
	}
	if len(s.instances) != 4 || opened != 2 {
		t.Errorf("%d of %d instances are open", opened, len(s.instances))
	}
}
