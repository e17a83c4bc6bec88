package itest

import (
	"os"
	"path/filepath"
	"testing"

	"mrnode/itest/fleet"
)

func TestACappedWideJobOutlastsAScratchDirectory(t *testing.T) {
	r := newRig(t, "--bandwidth=400Mbit/s", "--disk-quota=1GiB")
	lasting, failing := filepath.Join(r.dir, "lasting"), filepath.Join(r.dir, "failing")
	r.must(os.Mkdir(lasting, 0o755))
	r.must(os.Mkdir(failing, 0o755))
	for range 2 {
		r.join("--scratch", lasting, "--scratch", failing)
	}
	r.settle()
	j := r.submit(trial{maps: 80, reducers: 8, flags: []string{"--set=shuffle-compress=true", "--set=parallel-copies=1"}, rules: []string{"wait=go task=map-79"}})
	j.awaitDone(79, 0)
	for dir, want := range map[string]bool{failing + "/*": true, r.Nodes[0].Dir: false} {
		if found, _ := filepath.Glob(filepath.Join(dir, "shuffle/*")); len(found) > 0 != want {
			t.Errorf("the map output in %s is %v", dir, found)
		}
	}
	r.must(os.Rename(failing, failing+"-away"))
	r.open("go")
	j.succeeds()
	r.works("after")
	r.await(func() error {
		left := fleet.Files(lasting)
		return unless(len(left) == 0, "left behind: %v", left)
	})
}
