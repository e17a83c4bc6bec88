//go:build linux

package chaos

import (
	"slices"
	"strings"
	"testing"

	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// Nobody can ever fetch what one node's maps wrote, and no other node could run them.
func TestUnfetchableNodeWithFilesOfItsOwn(t *testing.T) {
	t.Parallel()
	// The leader runs nothing, so that its own connections can stay whole.
	c := start(t, lab.Shape{Nodes: 3, Network: true, Prepare: func(h *lab.Host) {
		if h.Name != "n1" {
			h.Flags = []string{"--no-vote", "--label", "role=work"}
		}
	}})
	victim, other := c.Hosts[1], c.Hosts[2]
	_, err := victim.Filter(lab.RefuseCalls, other)
	must(t, err)
	j := newJob(t, c, newInput(t, c, 10))
	j.Spec.Inputs[0].Scheme, j.Spec.SplitSize = wire.Each, 0
	j.Spec.On = []wire.Label{{Key: "role", Value: "work"}}
	status := j.submit().wait()
	if status.State == wire.JobSucceeded { // a false alarm can put every reduce on the victim
		if want := (wire.Counter{Group: "trial", Name: "records", Value: 2 * mapTasks * 10}); !slices.Contains(status.Counters, want) {
			t.Errorf("the job succeeded with %v", status.Counters)
		}
	} else if message := status.Error.Message; !strings.Contains(message, victim.Name) || !strings.Contains(message, other.Name) {
		t.Errorf("the job should name both nodes, and failed with: %s", message)
	}
}
