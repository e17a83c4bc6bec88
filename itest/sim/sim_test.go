package sim_test

import (
	"crypto/sha256"
	"flag"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/itest/sim"
)

var (
	seeds    = flag.Uint64("seeds", 600, "how many seeds to run, counting from 1")
	seed     = flag.Uint64("seed", 0, "run only this seed, and print its trace")
	failures = flag.Int64("failures", 5, "stop after this many seeds have failed")
)

func TestSeeds(t *testing.T) {
	if *seed != 0 {
		if result := sim.Run(*seed, os.Stdout); result.Violation != nil {
			t.Fatalf("seed %d %s", *seed, result.Violation)
		}
		return
	}
	var steps int
	var elapsed time.Duration
	reached := sim.Coverage{}
	for i, result := range runSeeds() {
		if result.Violation != nil {
			t.Errorf("seed %d %s\nReplay it with: go test ./itest/sim -run TestSeeds -seed %[1]d", i+1, result.Violation)
		}
		steps, elapsed = steps+result.Steps, elapsed+result.Elapsed
		for c := range result.Reached {
			reached[c]++
		}
	}
	if t.Failed() {
		return
	}
	t.Logf("%d seeds, %d steps, %s of virtual time", *seeds, steps, elapsed.Round(time.Minute))
	for _, c := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%6d seeds: %s", reached[c], c)
	}
	for _, c := range sim.Cases() {
		if reached[c] == 0 {
			t.Errorf("no seed reached the case %q", c)
		}
	}
}

// runSeeds gives the result of each seed. Those that it skips after too many failures have an empty one.
func runSeeds() []sim.Result {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // runs make much garbage and keep little
	results := make([]sim.Result, *seeds)
	var last atomic.Uint64
	var failed atomic.Int64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for failed.Load() < *failures {
				next := last.Add(1)
				if next > *seeds {
					return
				}
				if results[next-1] = sim.Run(next, nil); results[next-1].Violation != nil {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	return results
}

func TestASeedReplaysExactly(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(25) {
		first, second := sha256.New(), sha256.New()
		traced := sim.Run(seed, first)
		sim.Run(seed, second)
		hash := string(first.Sum(nil))
		if hash != string(second.Sum(nil)) {
			t.Errorf("seed %d gave two different traces", seed)
		}
		if quiet := sim.Run(seed, nil); quiet.Steps != traced.Steps || !maps.Equal(quiet.Reached, traced.Reached) {
			t.Errorf("tracing changed the run of seed %d", seed)
		}
		if seen[hash] {
			t.Errorf("seed %d gave the trace of another", seed)
		}
		seen[hash] = true
	}
}
