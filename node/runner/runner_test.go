package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/replica"
	"mrnode/node/shuffle"
	"mrnode/store"
)

const self wire.NodeID = "self"

// fixture is one node with one job, and plays the leader's part.
type fixture struct {
	testing.TB
	runner  *Runner
	data    string // what the node may read and write
	job     wire.Job
	digests []wire.Digest
	parts   []wire.Part // that have yet to be sealed
	seq     uint64
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setUp gives a job that reads files of these contents from a shared directory.
func setUp(t *testing.T, contents ...string) *fixture {
	t.Parallel()
	return newFixture(t, func(*Config) {}, contents...)
}

func newFixture(t testing.TB, adjust func(*Config), contents ...string) *fixture {
	f := &fixture{TB: t, data: t.TempDir()}
	config := Config{
		Dir: t.TempDir(), Node: self, Name: "n1", Cluster: "c", Slots: 2,
		Allow: []string{f.data}, AllowWrite: []string{f.data}, Log: slog.New(slog.DiscardHandler),
	}
	adjust(&config)
	var err error
	config.Store, err = store.Open(config.Dir, store.Options{Floor: 1, Scratch: true, Log: config.Log})
	must(t, err)
	chunks := replica.New(replica.Config{Self: self, Store: config.Store, Patience: 50 * time.Millisecond, Log: config.Log})
	config.Chunks = chunks
	chunks.SetLayout(replica.Layout{Version: 1, Voters: []wire.NodeID{self}, Keepers: []wire.NodeID{self}})
	config.Shuffle = shuffle.New(shuffle.Config{
		Self: self, Store: config.Store, Memory: mib, Patience: 50 * time.Millisecond, Log: config.Log, Failed: func(wire.FetchFailure) {},
	})
	f.runner, err = New(config)
	must(t, err)
	t.Cleanup(func() {
		must(t, f.runner.Close())
		config.Shuffle.Close()
		chunks.Close()
		must(t, config.Store.Close())
	})

	must(t, os.Mkdir(f.data+"/in", 0o777))
	for i, content := range contents {
		must(t, os.WriteFile(fmt.Sprintf("%s/in/%d", f.data, i), []byte(content), 0o666))
	}
	f.job = wire.Job{ID: 1, Root: 1, Stage: wire.SingleStage().Stages[0], Spec: wire.JobSpec{
		Name: "copy", Script: &wire.Script{}, Settings: wire.DefaultSettings(),
		Inputs: []wire.Location{{Scheme: wire.Shared, Path: f.data + "/in"}},
		Output: wire.Location{Scheme: wire.Shared, Path: f.data + "/out"},
	}}
	return f
}

// uploadProgram makes the job one of a program, where it was one of scripts.
func (f *fixture) uploadProgram() {
	path, err := os.Executable()
	must(f, err)
	program, err := os.ReadFile(path)
	must(f, err)
	f.job.Spec.Script, f.job.Spec.Platforms = nil, []string{"plan9/386", platform}
	f.job.Payload.Programs = []wire.Blob{{}, f.upload(wire.ForControl, program)}
}

func (f *fixture) upload(purpose wire.Purpose, data []byte) wire.Blob {
	b, err := blob.Write(f.Context(), f.runner.config.Chunks, wire.Owner{Job: 1, Purpose: purpose}, bytes.NewReader(data))
	must(f, err)
	return b
}

func (f *fixture) setUpload(upload wire.Pack) {
	var err error
	f.job.Payload.Upload, err = blob.Save(f.Context(), f.runner.config.Chunks, wire.Owner{Job: 1}, upload)
	must(f, err)
}

func (f *fixture) assign(kind wire.TaskKind, index int) wire.Assignment {
	f.seq++
	return wire.Assignment{
		Attempt: wire.Attempt{ID: wire.AttemptID{Seq: f.seq}, Job: f.job.ID, Task: wire.TaskID{Kind: kind, Index: index}},
		Fleet:   &wire.Fleet{Slots: 2, SlotMemory: 64 * mib},
	}
}

func (f *fixture) run(a wire.Assignment, want wire.Ending, text string) wire.Outcome {
	f.Helper()
	outcome := f.runner.Run(f.Context(), f.job, a, f.digests, new(Meter))
	if outcome.Ending != want || outcome.Attempt != a.Attempt || outcome.Node != self || text != "" && !strings.Contains(outcome.Failure.Message, text) {
		f.Fatalf("%s ended as %d with %+v, want %d with %q", a.Attempt.Task, outcome.Ending, outcome.Failure, want, text)
	}
	return outcome
}

func (f *fixture) succeed(kind wire.TaskKind, index int) wire.Outcome {
	f.Helper()
	return f.run(f.assign(kind, index), wire.Succeeded, "")
}

func (f *fixture) plan() { f.Helper(); f.job.Plan = f.succeed(wire.PlanTask, 0).Plan }

func (f *fixture) mapAll() {
	f.Helper()
	var read int64
	f.digests = nil
	for i := range f.job.Plan.Maps {
		outcome := f.succeed(wire.MapTask, i)
		read += outcome.InputBytes
		f.digests, f.parts = append(f.digests, outcome.Digest), append(f.parts, outcome.Parts...)
		output := wire.MapOutput{Job: f.job.ID, Map: i, Digest: outcome.Digest}
		f.runner.config.Shuffle.Update(f.job.ID, []wire.MapSource{{Output: output, Holders: []wire.NodeID{self}}})
	}
	if read != f.job.Plan.InputBytes {
		f.Errorf("maps read %d bytes of %d", read, f.job.Plan.InputBytes)
	}
}

// seal runs the job up to its publishing, and gives the order for that.
func (f *fixture) seal() wire.Assignment {
	f.Helper()
	f.plan()
	f.mapAll()
	for i := range f.job.Plan.Reducers {
		f.parts = append(f.parts, f.succeed(wire.ReduceTask, i).Parts...)
	}
	a := f.assign(wire.PublishTask, 0)
	a.Manifest = &wire.Manifest{Version: wire.ManifestVersion, Cluster: "c", Job: f.job.ID, Parts: f.parts}
	f.parts = nil
	return a
}

func (f *fixture) wantData(names ...string) {
	f.Helper()
	entries, _ := os.ReadDir(f.data)
	if !slices.EqualFunc(entries, names, func(entry os.DirEntry, name string) bool { return entry.Name() == name }) {
		f.Errorf("the data directory holds %v, want %q", entries, names)
	}
}

func TestSharedJobFromPlanToPublish(t *testing.T) {
	f := setUp(t, "apple\nzebra\nbanana\n", "", "yak\ncherry\n")
	f.uploadProgram()
	f.job.Spec.SplitSize, f.job.Spec.Reducers = 4, 3
	must(t, f.runner.Check(f.job.Spec))
	publish := f.seal()
	if a, b := f.succeed(wire.ReduceTask, 0), f.succeed(wire.MapTask, 0); a.Counters[0] != b.Counters[0] {
		t.Error("the job's process was not reused")
	}
	f.run(publish, wire.Succeeded, "")
	f.run(publish, wire.Succeeded, "")
	for i, want := range []string{"apple\nbanana\ncherry\n", "", "zebra\nyak\n"} {
		got, err := os.ReadFile(f.data + "/out/" + wire.PartName(i))
		part := publish.Manifest.Parts[i]
		if err != nil || string(got) != want || part.Size != int64(len(want)) || part.XXH3 != files.Checksum(xxh3.Hash(got)) {
			t.Errorf("part %d is %q (%v), described as %+v", i, got, err, part)
		}
	}
	f.run(f.assign(wire.ReduceTask, 0), wire.Hopeless, "missing")
	f.succeed(wire.CleanupTask, 0)
	f.wantData("in", "out")

	must(t, f.runner.Sweep(wire.Retention{Next: 2}))
	if left, _ := filepath.Glob(f.runner.config.Dir + "/work/[0-9]*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestEmptyInputGivesOneEmptyPart(t *testing.T) {
	f := setUp(t, "")
	f.run(f.seal(), wire.Succeeded, "")
	if part, err := os.ReadFile(f.data + "/out/part-00000"); err != nil || len(part) > 0 || f.job.Plan.Maps != 0 || f.job.Plan.Reducers != 1 {
		t.Errorf("plan %+v, part %q, %v", f.job.Plan, part, err)
	}
}

func TestClientJobReadsLinesAcrossChunks(t *testing.T) {
	f := setUp(t)
	long := strings.Repeat(strings.Repeat("x", 99_999)+"\n", 50)
	f.job.Spec.Inputs, f.job.Spec.Output, f.job.Spec.SplitSize = make([]wire.Location, 2), wire.Location{}, wire.ChunkSize
	upload := wire.Pack{
		Data:  f.upload(wire.ForInput, []byte("a\n"+long+"z\n")),
		Files: []wire.PackedFile{{Name: "a", Size: 2}, {Name: "long", Size: int64(len(long))}, {Input: 1, Name: "z", Size: 3}},
	}
	f.setUpload(upload)
	f.run(f.assign(wire.PlanTask, 0), wire.Hopeless, "is listed with 3 bytes")
	upload.Files[2].Size = 2
	f.setUpload(upload)
	f.runner.EndJob(1)

	var got bytes.Buffer
	part := f.seal().Manifest.Parts[0]
	must(t, blob.Copy(t.Context(), f.runner.config.Chunks, wire.Owner{Job: 1, Purpose: wire.ForOutput}, part.Blob, &got))
	if got.String() != "a\n"+long+"z\n" || part.XXH3 != files.Checksum(xxh3.Hash(got.Bytes())) {
		t.Errorf("got %d bytes, described as %+v", got.Len(), part)
	}
}

func TestMissingChunksAreTheNodesFault(t *testing.T) {
	f := setUp(t)
	absent := wire.Blob{Size: 2, Chunks: []wire.Hash{{1}}}
	f.job.Spec.Inputs = make([]wire.Location, 1)
	f.setUpload(wire.Pack{Data: absent, Files: []wire.PackedFile{{Name: "a", Size: 2}}})
	f.uploadProgram()
	program := f.job.Payload.Programs[1]
	f.job.Payload.Programs[1] = absent
	f.run(f.assign(wire.PlanTask, 0), wire.Faulted, "cannot fetch the job's program")
	f.job.Payload.Programs[1] = program
	f.plan()
	f.run(f.assign(wire.MapTask, 0), wire.Faulted, "cannot fetch input")
}

func TestFailedPlanLeavesNothing(t *testing.T) {
	f := setUp(t, "a\n")
	f.job.Spec.Args = []string{"the job is malformed"}
	f.run(f.assign(wire.PlanTask, 0), wire.Failed, "the job is malformed")
	f.job.Spec.Inputs[0].Path = t.TempDir()
	f.run(f.assign(wire.PlanTask, 0), wire.Failed, "--allow path of node n1")
	f.wantData("in")
}

func TestMapFailuresNameTheirInput(t *testing.T) {
	f := setUp(t, "a\nb\nexit\n", "rant\nccc\n", "dddddddd\n")
	f.job.Spec.SplitSize = 9
	f.plan()
	crash := f.run(f.assign(wire.MapTask, 0), wire.Failed, "exited with status 9").Failure
	if crash.At != f.data+"/in/0, offset 4" || crash.Input != f.data+"/in/0, bytes 0-9" {
		t.Errorf("got %+v", crash)
	}
	rant := f.run(f.assign(wire.MapTask, 1), wire.Failed, "one two").Failure.Message
	if len(rant) > wire.MaxFailureText || !utf8.ValidString(rant) {
		t.Errorf("the message has %d bytes; valid: %t", len(rant), utf8.ValidString(rant))
	}
	must(t, os.WriteFile(f.data+"/in/2", []byte("dddddddd\nmore\n"), 0o666))
	f.succeed(wire.MapTask, 2)
	must(t, os.WriteFile(f.data+"/in/2", []byte("eeeeeeee\nmore\n"), 0o666))
	f.run(f.assign(wire.MapTask, 2), wire.Hopeless, `in/2" was rewritten`)
	f.run(f.assign(wire.MapTask, 3), wire.Failed, "does not fit the plan")
	if held := f.runner.config.Store.Held(); len(held) != 1 {
		t.Errorf("failed maps left output: %v", held)
	}
	f.succeed(wire.CleanupTask, 0)
	f.wantData("in")
}

func TestReduceWithoutItsMapOutputIsStarved(t *testing.T) {
	f := setUp(t, "a\n")
	f.plan()
	f.digests = []wire.Digest{5}
	f.runner.config.Shuffle.Update(1, []wire.MapSource{{Output: wire.MapOutput{Job: 1, Digest: 5}, Holders: []wire.NodeID{self}}})
	f.run(f.assign(wire.ReduceTask, 0), wire.Starved, "")
}

func TestOutputMadeMeanwhileIsHopeless(t *testing.T) {
	f := setUp(t, "a\n")
	publish := f.seal()
	must(t, os.Mkdir(f.data+"/out", 0o777))
	f.run(publish, wire.Hopeless, "already exists")
	f.succeed(wire.CleanupTask, 0)
	f.wantData("in", "out")
}

func TestOnlyAnUncleanStopInterrupts(t *testing.T) {
	f := setUp(t, "hang on\n")
	f.plan()
	for _, byClose := range []bool{false, true} {
		a, meter, ended := f.assign(wire.MapTask, 0), new(Meter), make(chan wire.Outcome, 1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { ended <- f.runner.Run(ctx, f.job, a, nil, meter) }()
		for meter.Read().Done != 1 && len(ended) == 0 {
			time.Sleep(time.Millisecond)
		}
		if status := meter.Read().Status; status != "on" {
			t.Errorf("its status is %q", status)
		}
		if got := f.interruptedNow(); !slices.Equal(got, []wire.Attempt{a.Attempt}) {
			t.Errorf("while it runs: %v", got)
		}
		if byClose {
			must(t, f.runner.Close())
		} else {
			cancel()
		}
		if outcome := <-ended; outcome.Ending != wire.Killed || outcome.Failure.At != f.data+"/in/0, offset 0" || len(f.interruptedNow()) > 0 {
			t.Errorf("ended as %+v; interrupted: %v", outcome, f.interruptedNow())
		}
	}
	f.run(f.assign(wire.MapTask, 0), wire.Killed, "")
}

// interruptedNow says what a node would find if this one died now.
func (f *fixture) interruptedNow() []wire.Attempt {
	config := f.runner.config
	config.Dir = f.TempDir()
	if marks, err := os.ReadFile(f.runner.markers.path); err == nil {
		must(f, errors.Join(os.Mkdir(config.Dir+"/work", 0o777), os.WriteFile(markersPath(config.Dir), marks, 0o600)))
	}
	restarted, err := New(config)
	must(f, errors.Join(err, restarted.Close()))
	return restarted.Interrupted()
}

func TestBlameForReportedErrors(t *testing.T) {
	full := &taskwire.IOError{Text: "no space", Errno: int(syscall.ENOSPC)}
	for _, c := range []struct {
		report taskwire.Report
		output wire.Scheme
		want   wire.Ending
	}{
		{taskwire.Report{ReadError: &taskwire.IOError{Text: "short"}}, wire.Shared, wire.Failed},
		{taskwire.Report{WriteError: full}, wire.Shared, wire.Failed},
		{taskwire.Report{WriteError: full}, wire.Client, wire.Faulted},
		{taskwire.Report{Result: taskwire.Result{Ending: wire.Faulted}}, wire.Shared, wire.Faulted},
		{taskwire.Report{Result: taskwire.Result{Ending: wire.Killed}}, wire.Shared, wire.Failed},
	} {
		if got, failure := judge(ofReport(c.report, wire.Location{Scheme: c.output}), ""); got != c.want || failure.Message == "" {
			t.Errorf("%+v: got %d with %+v", c, got, failure)
		}
	}
}
