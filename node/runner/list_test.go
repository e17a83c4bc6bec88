package runner

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
	"mrnode/node/shuffle"
)

func TestSmallAndLargeFilesArriveWholeAndInOrder(t *testing.T) {
	f := setUp(t)
	f.job.Spec.Reducers = 1
	var want strings.Builder
	for i := range 400 { // several batches' worth, with files on both sides of the limit among them
		size := map[int]int{7: smallFile + 1, 8: smallFile, 300: 3 * smallFile}[i]
		content := fmt.Sprintf("%0*d\n", max(size, 9000)-1, i)
		must(t, os.WriteFile(fmt.Sprintf("%s/in/%03d", f.data, i), []byte(content), 0o666))
		want.WriteString(content)
	}
	f.run(f.seal(), wire.Succeeded, "")
	if got, err := os.ReadFile(f.data + "/out/" + wire.PartName(0)); string(got) != want.String() {
		t.Errorf("got %d bytes and %v, want %d", len(got), err, want.Len())
	}
}

func TestAMapOverOwnFilesNeedsItsNodeAndItsMirror(t *testing.T) {
	f := setUp(t, "apple\n", "", "exit\n")
	f.job.Spec.Inputs[0].Scheme, f.job.Spec.SplitSize, f.job.Spec.Reducers = wire.Each, 6, 1
	listing := *f.succeed(wire.ListTask, 0).Listing
	if listing.Files != 3 || listing.Bytes != 11 {
		t.Errorf("listed %+v", listing)
	}
	plan := f.assign(wire.PlanTask, 0)
	plan.Coverage = []wire.Coverage{{Node: "n0", Skipped: true}}
	f.run(plan, wire.Hopeless, "on any node that is up")
	plan.Coverage = append(plan.Coverage, wire.Coverage{Node: "n1", Listing: listing})
	f.job.Plan = f.run(plan, wire.Succeeded, "").Plan
	if p := f.job.Plan; p.Maps != 2 || p.InputBytes != 11 || p.PlaceOf(1).Node != "n1" {
		t.Errorf("planned %+v", p)
	}
	f.succeed(wire.MapTask, 0)
	if at, want := f.run(f.assign(wire.MapTask, 1), wire.Failed, "").Failure.At, "n1:"+f.data+"/in/2, offset 0"; at != want {
		t.Errorf("failed at %q, want %q", at, want)
	}

	peers := rpc.NewClient(func(context.Context, string) (net.Conn, error) { return nil, errors.New("no route") })
	f.runner.config.Shuffle = shuffle.New(shuffle.Config{Self: self, Store: f.runner.config.Store, Peers: peers, Patience: time.Second})
	defer f.runner.config.Shuffle.Close()
	mirrored := f.assign(wire.MapTask, 0)
	mirrored.Mirrors = []wire.NodeID{"a", "b"}
	f.run(mirrored, wire.Faulted, "no other node took it (2 tried): no route")

	f.runner.config.Name = "n2"
	f.run(f.assign(wire.MapTask, 0), wire.Failed, "the files of node n1")
}

func TestSamplesOfOwnFilesAreMergedInTheJobsOrder(t *testing.T) {
	f := setUp(t, "apple\n")
	f.job.Spec.Inputs[0].Scheme, f.job.Spec.Reducers, f.job.Spec.Params = wire.Each, 2, []wire.Param{{Name: "shorter first"}}
	plan := f.assign(wire.PlanTask, 0)
	plan.Coverage = []wire.Coverage{{Node: "n1", Listing: *f.succeed(wire.ListTask, 0).Listing}}
	planned := f.run(plan, wire.Succeeded, "").Plan
	d, err := blob.Load[detail](t.Context(), f.runner.config.Chunks, wire.Owner{Job: f.job.ID, Purpose: wire.ForControl}, planned.Detail)
	if got := fmt.Sprintf("%s", d.Cuts); err != nil || got != "[bbbb]" {
		t.Errorf("cut at %s: %v", got, err)
	}
}
