package sim_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mrnode/itest/sim"
)

var runMutants = flag.Bool("mutants", false, "break the real code in several ways, and check that the simulator notices each")

// mutant is one replacement in the real code, and the promise that it breaks.
type mutant struct {
	name     string
	breaks   sim.Promise
	file     string
	old, new string
}

var mutants = []mutant{
	{"a voided attempt stays counted", sim.OneWinner,
		"raftfsm/counters.go", "j.Counters[i].Value -= n", "_, _ = i, n"},
	{"a changed map voids no reduce", sim.OneVersion,
		"raftfsm/mapoutput.go", "if had == 0 {", "if had == 0 || job.Active() {"},
	{"a sealed job can be killed", sim.AllOrNothing,
		"raftfsm/lifecycle.go", "!job.Active() || job.Sealed != c.Sealed:", "!job.Active():"},
	{"more is left out than was allowed", sim.NeverPartial,
		"raftfsm/setback.go", "(step.GivenUp+1)*100 <=", "step.GivenUp*100 <="},
	{"a repeated failure counts again", sim.Idempotent,
		"raftfsm/outcome.go", " || task.setBackBy(o.Attempt.ID)", ""},
	{"a snapshot leaves out the epoch", sim.ReplicasAgree,
		"raftfsm/job.go", "`msgpack:\"epoch\"`", "`msgpack:\"-\"`"},
	{"a kill counts as a failure", sim.FairBlame,
		"node/worker/core.go", "a.timedOut() && outcome.Ending == wire.Killed", "outcome.Ending == wire.Killed"},
	{"a stale view sweeps newer jobs", sim.SafeCleanup,
		"mr/wire/chunk.go", "working || job >= r.Next", "working || job > r.Next"},
	{"a node gets more than its memory holds", sim.BoundedLoad,
		"node/scheduler/cluster.go", "l.memory+memory <= n.Memory", "l.memory <= n.Memory"},
	{"a task is preempted without end", sim.FairShares,
		"node/scheduler/preempt.go", "MaxPreemptions = 2", "MaxPreemptions = 200"},
	{"a pool passes its maximum", sim.FairShares,
		"node/scheduler/pool.go", "p.holding < p.limit", "p.holding <= p.limit"},
	{"deaths shrink the voters to one", sim.SafeSeats,
		"node/seats/seats.go", "+len(dead) >= 3", "+len(dead) >= 7"},
}

func TestMutants(t *testing.T) {
	if !*runMutants {
		t.Skip("it builds the simulator once for each mutant; run it with -mutants")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", m.overlay(t), ".", "-run", "TestSeeds", "-seeds", "3000")
			output, err := run.CombinedOutput()
			if err == nil || !strings.Contains(string(output), fmt.Sprintf("broke %q", m.breaks)) {
				t.Errorf("the simulator did not report %q:\n%s", m.breaks, output)
			}
		})
	}
}

// overlay writes the changed file, and returns the file that tells the go command to use it.
func (m mutant) overlay(t *testing.T) string {
	t.Helper()
	original, err := filepath.Abs(filepath.Join("..", "..", m.file))
	check(t, err)
	source, err := os.ReadFile(original)
	check(t, err)
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s has %q %d times, not once", m.file, m.old, n)
	}
	dir := t.TempDir()
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	check(t, os.WriteFile(changed, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
	text, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	check(t, err)
	check(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
