package runner

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mrnode/mr/wire"
)

func pid(o wire.Outcome) int64 { return o.Counters[0].Value }

func TestDescribeNeedsNoSlotAndLeavesItsProcess(t *testing.T) {
	f := setUp(t, "hang\n")
	f.plan()
	ctx, cancel := context.WithCancel(t.Context())
	var hanging sync.WaitGroup
	defer hanging.Wait()
	defer cancel()
	for range f.runner.config.Slots {
		job, a, meter := f.job, f.assign(wire.MapTask, 0), new(Meter)
		hanging.Go(func() { f.runner.Run(ctx, job, a, nil, meter) })
		for deadline := time.Now().Add(time.Minute); meter.Read().Done != 1; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the map never began")
			}
		}
	}
	f.job.ID, f.job.Root = 2, 2
	blueprint, err := f.runner.Describe(t.Context(), f.job)
	must(t, err)
	cancel()
	hanging.Wait()

	must(t, os.WriteFile(f.data+"/in/0", []byte("a\n"), 0o666))
	f.plan()
	if first := pid(f.succeed(wire.MapTask, 0)); fmt.Sprint(first) != blueprint.Params[0] {
		t.Errorf("process %s described the job, and %d mapped", blueprint.Params[0], first)
	}
	f.job.Spec.Settings.Reuse = false
	if first, second := pid(f.succeed(wire.MapTask, 0)), pid(f.succeed(wire.MapTask, 0)); first == second {
		t.Error("a process was reused against the job's wish")
	}
}

func TestDescribeSaysWhoIsAtFault(t *testing.T) {
	f := setUp(t)
	f.job.Spec.Params = []wire.Param{{Name: "panic"}}
	_, err := f.runner.Describe(t.Context(), f.job)
	if !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), "status 2: panic: no such design") || !strings.Contains(err.Error(), "child_test.go") {
		t.Errorf("got %v", err)
	}
	f.job.Spec.Script, f.job.Spec.Platforms = nil, []string{"plan9/386"}
	if _, err := f.runner.Describe(t.Context(), f.job); !wire.HasCode(err, wire.Unavailable) || !strings.Contains(err.Error(), "not built for "+platform) {
		t.Errorf("got %v", err)
	}
}

func TestEachAttemptFindsTheResourcesAndNothingElse(t *testing.T) {
	for name, reachable := range map[string]bool{"in the open": true, "under a private directory": false} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, "sh ls; ./tool; lib/bin/tool; test -w lib/bin -a $(id -u) != 0 && echo writable; rm tool; touch litter\n")
			if dir := f.runner.config.Dir; reachable {
				must(t, errors.Join(os.Chmod(dir, 0o711), os.Chmod(filepath.Dir(dir), 0o711)))
			}
			const tool = "#!/bin/sh\necho ran\n"
			var packed bytes.Buffer
			w := tar.NewWriter(&packed)
			must(t, w.WriteHeader(&tar.Header{Name: "bin/tool", Mode: 0o700, Size: int64(len(tool))}))
			_, err := w.Write([]byte(tool))
			must(t, errors.Join(err, w.Close()))
			f.job.Payload.Resources = []wire.Resource{
				{Name: "tool", Executable: true, Data: f.upload(wire.ForControl, []byte(tool))},
				{Name: "lib", Archive: true, Data: f.upload(wire.ForControl, packed.Bytes())},
			}
			f.job.Spec.MapOnly = true
			f.plan()
			for range 2 {
				if got := f.succeed(wire.MapTask, 0).Parts[0].Blob.Inline; string(got) != "lib\ntool\nran\nran\n" {
					t.Errorf("the task saw %q", got)
				}
			}
			f.job.Payload.Resources[0].Archive = true
			if _, err := f.runner.Describe(t.Context(), f.job); !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), `archive "tool" is damaged`) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestATaskThatTakesTooMuchMemoryIsKilledAndTold(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows what a process takes")
	}
	for name, c := range map[string]struct {
		line, want  string
		limit, node int64
	}{
		"over its limit":     {line: "hoard", want: "over its limit of 128 MiB", limit: 128 * mib},
		"by a descendant":    {line: "sh { head -c 200000000 /dev/zero; sleep 60; } | tail -n 1", want: "over its limit of 128 MiB", limit: 128 * mib},
		"when the node's is": {line: "hoard", want: "over its share of 64 MiB, when the node's 128 MiB were used up", node: 128 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, func(config *Config) { config.Memory = c.node }, c.line+"\n")
			f.job.Spec.Settings.TaskMemory = c.limit
			f.plan()
			failure := f.run(f.assign(wire.MapTask, 0), wire.Failed, c.want).Failure
			if !strings.Contains(failure.Remedy, "--set task-memory=") || failure.At != f.data+"/in/0, offset 0" {
				t.Errorf("got %+v", failure)
			}
		})
	}
}

func TestTheNodeCountsLocalityAndShuffledBytes(t *testing.T) {
	f := setUp(t, "abc\n")
	f.plan()
	f.mapAll()
	for kind, want := range map[wire.TaskKind]wire.Counter{
		wire.MapTask:    {Group: wire.BuiltinCounters, Name: remoteMaps, Value: 1},
		wire.ReduceTask: {Group: wire.BuiltinCounters, Name: shuffleBytes, Value: 4},
	} {
		if got := f.succeed(kind, 0).Counters; !slices.Contains(got, want) {
			t.Errorf("a %s counted %v", kind, got)
		}
	}
}

// BenchmarkShortAttempt gives the cost of an attempt that has next to nothing to do.
func BenchmarkShortAttempt(b *testing.B) {
	for name, mapOnly := range map[string]bool{"map": false, "map-only": true} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b, func(*Config) {}, strings.Repeat("a\n", 2000))
			f.job.Spec.MapOnly, f.job.Spec.SplitSize = mapOnly, 2
			f.plan()
			for i := 0; b.Loop(); i++ {
				f.succeed(wire.MapTask, i%f.job.Plan.Maps)
			}
		})
	}
}
