package shuffle

import (
	"math"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
)

func TestMirrorPassesOverThoseThatCannot(t *testing.T) {
	c := newCluster(t)
	c.patience = 100 * time.Millisecond
	origin, good, spare, reducer := c.add("origin", 0), c.add("good", 0), c.add("spare", 0), c.add("reducer", plenty)
	c.add("dead", 0).server.Close()
	c.add("frozen", 0).meddle(stall)
	c.addWithFloor("full", 0, math.MaxInt64/2)
	c.runMap(mixed, origin)
	output := c.sources[0].Output

	_, err := origin.Mirror(t.Context(), output, []wire.NodeID{"dead", "full"}, func() {})
	if !wire.HasCode(err, wire.Unavailable) || !strings.Contains(err.Error(), "2 tried") {
		t.Errorf("with no candidate that can: %v", err)
	}
	mirror, err := origin.Mirror(t.Context(), output, []wire.NodeID{"frozen", "full", "good", "spare"}, func() {})
	if err != nil || mirror != good.id || spare.requests.Load() > 0 {
		t.Fatalf("mirrored on %q: %v", mirror, err)
	}
	origin.server.Close()
	reducer.Update(testJob, []wire.MapSource{{Output: output, Holders: []wire.NodeID{mirror}}})
	for p := range partitions {
		c.expect(reducer, p, nil)
	}
}
