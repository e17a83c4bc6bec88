package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// jobOver moves to a new directory, writes inputs there as in/a, in/b and so on, and gives a job that reads them.
func jobOver(t *testing.T, inputs ...[]byte) Job {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("in", 0o755))
	for i, data := range inputs {
		check(t, os.WriteFile("in/"+string(rune('a'+i)), data, 0o644))
	}
	return Job{Programs: [][]byte{[]byte("program")}, Spec: wire.JobSpec{
		Inputs: []wire.Location{{Scheme: wire.Shared, Path: "/elsewhere"}, {Path: "in"}},
		Output: wire.Location{Path: "out"},
	}}
}

// killAtChunk kills the first node when it is asked to move its nth chunk.
func killAtChunk(f *fakeCluster, nth int32) {
	var moved atomic.Int32
	f.before = func(n *fakeNode, path string) {
		if n == f.nodes[0] && strings.HasPrefix(path, string(blob.Cluster)) && moved.Add(1) == nth {
			n.dead.Store(true)
		}
	}
}

func TestUploadOutlivesItsNode(t *testing.T) {
	f := newFakeCluster(t, 2)
	killAtChunk(f, 2)
	a, c := noise(wire.ChunkSize+5), noise(100)
	job := jobOver(t, a, nil, c)
	job.Progress = func(int64, int64) {
		// What is appended after the listing is not the job's.
		check(t, os.WriteFile("in/c", append(slices.Clone(c), "later"...), 0o644))
	}
	id, err := f.client(0).Submit(bounded(t), job)
	if err != nil || id != theJob || !f.nodes[0].dead.Load() {
		t.Fatalf("got job %v, %v", id, err)
	}

	control := wire.Owner{Job: theJob, Purpose: wire.ForControl}
	upload, err := blob.Load[wire.Pack](t.Context(), f, control, f.payload.Upload)
	check(t, err)
	want := []wire.PackedFile{{Input: 1, Name: "in/a", Size: int64(len(a))}, {Input: 1, Name: "in/b"}, {Input: 1, Name: "in/c", Size: 100}}
	if !slices.Equal(upload.Files, want) {
		t.Errorf("listed %+v", upload.Files)
	}
	var stored bytes.Buffer
	check(t, blob.Copy(t.Context(), f, control, f.payload.Programs[0], &stored))
	check(t, blob.Copy(t.Context(), f, wire.Owner{Job: theJob, Purpose: wire.ForInput}, upload.Data, &stored))
	if !bytes.Equal(stored.Bytes(), slices.Concat(job.Programs[0], a, c)) {
		t.Error("the cluster has other bytes than the program and the files")
	}
	if !filepath.IsAbs(f.spec.Output.Path) || f.spec.Key == "" {
		t.Errorf("reserved output %q with key %q", f.spec.Output.Path, f.spec.Key)
	}
}

func TestLocalMistakesAreRefusedBeforeAnyCall(t *testing.T) {
	for want, spoil := range map[string]func() error{
		`"in" does not exist`: func() error { return os.RemoveAll("in") },
		"exists":              func() error { return os.Mkdir("out", 0o755) },
	} {
		f := newFakeCluster(t, 1)
		f.before = func(_ *fakeNode, path string) { t.Errorf("called %s", path) }
		job := jobOver(t, noise(10))
		check(t, spoil())
		if _, err := f.client(0).Submit(bounded(t), job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRepeatedKeyAttachesEvenIfTheOutputIsThere(t *testing.T) {
	f := newFakeCluster(t, 1)
	job := jobOver(t, noise(10))
	job.Spec.Key = "nightly"
	check(t, os.Mkdir("out", 0o755))
	if _, err := f.client(0).Submit(bounded(t), job); !wire.HasCode(err, wire.Conflict) || f.count(string(rpc.Abandon)) != 1 {
		t.Errorf("a new key gave %v", err)
	}
	f.setState(wire.JobSucceeded)
	if id, err := f.client(0).Submit(bounded(t), job); err != nil || id != theJob || len(f.chunks) > 0 {
		t.Errorf("a known key gave job %v, %v, and uploaded %d chunks", id, err, len(f.chunks))
	}
}

func TestProgramsRefusalDoesNotWaitForTheInput(t *testing.T) {
	f := newFakeCluster(t, 1)
	f.refusal = wire.Errorf(wire.Misused, "no such parameter")
	_, err := f.client(0).Submit(bounded(t), jobOver(t, noise(1<<20)))
	if !wire.HasCode(err, wire.Misused) || f.count(string(rpc.Abandon)) != 1 || f.count(string(rpc.Submit)) != 0 {
		t.Errorf("got %v, want the refusal and an abandoned job", err)
	}
}

func TestFailedUploadIsAbandoned(t *testing.T) {
	for want, spoil := range map[string]func(*fakeCluster, context.CancelFunc){
		"in/b shrank from 20 bytes to 5": func(*fakeCluster, context.CancelFunc) { check(t, os.Truncate("in/b", 5)) },
		"open in/b":                      func(*fakeCluster, context.CancelFunc) { check(t, os.Remove("in/b")) },
		"canceled":                       func(_ *fakeCluster, cancel context.CancelFunc) { cancel() },
	} {
		f := newFakeCluster(t, 1)
		ctx, cancel := context.WithCancel(bounded(t))
		job := jobOver(t, noise(10), noise(20))
		var once sync.Once
		job.Progress = func(int64, int64) { once.Do(func() { spoil(f, cancel) }) }
		_, err := f.client(0).Submit(ctx, job)
		if err == nil || !strings.Contains(err.Error(), want) || f.count(string(rpc.Abandon)) != 1 || f.count(string(rpc.Submit)) != 0 {
			t.Errorf("got %v, want %s and an abandoned job", err, want)
		}
	}
}

func TestLeaseIsRenewedAndItsLossStopsTheWork(t *testing.T) {
	f := newFakeCluster(t, 1)
	f.before = func(n *fakeNode, _ string) { n.losesLease.Store(f.count(string(rpc.Renew)) >= 3) }
	err := f.client(0).whileLeased(bounded(t), theJob, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	if !wire.HasCode(err, wire.NotFound) {
		t.Fatalf("got %v", err)
	}
}

func TestFetchOutlivesItsNode(t *testing.T) {
	f := newFakeCluster(t, 2)
	killAtChunk(f, 2)
	parts := [][]byte{noise(wire.ChunkSize + 1), nil, noise(3)}
	f.succeed(parts...)
	dir := filepath.Join(t.TempDir(), "out")
	check(t, f.client(0).Fetch(bounded(t), theJob, dir, nil))
	var got bytes.Buffer
	check(t, Cat(dir, &got))
	if !bytes.Equal(got.Bytes(), slices.Concat(parts...)) || f.count(string(rpc.Collect)) != 1 || !f.nodes[0].dead.Load() {
		t.Error("the output differs, or was not collected")
	}

	check(t, os.WriteFile(filepath.Join(dir, wire.PartName(2)), []byte("bad"), 0o644))
	if err := Cat(dir, io.Discard); err == nil || !strings.Contains(err.Error(), "part-00002 of job 7 is damaged") {
		t.Errorf("a changed part gave %v", err)
	}
}

func TestOutputIsCollectedOnlyOnceItIsSafe(t *testing.T) {
	f := newFakeCluster(t, 1)
	f.succeed([]byte("a\n"), []byte("b\n"))
	c := f.client(0)
	reader, writer := io.Pipe()
	reader.Close()
	if err := c.Stream(bounded(t), theJob, writer, nil); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a closed pipe gave %v", err)
	}
	f.mu.Lock()
	f.manifest.Parts[1].XXH3 = f.manifest.Parts[0].XXH3
	f.mu.Unlock()
	if err := c.Stream(bounded(t), theJob, io.Discard, nil); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a wrong checksum gave %v", err)
	}
	if f.count(string(rpc.Collect)) != 0 {
		t.Error("the cluster was told to delete the only good copy")
	}
}

func TestOutageAfterTheOutputIsSafeIsNoFailure(t *testing.T) {
	f := newFakeCluster(t, 1)
	f.succeed([]byte("a\n"), []byte("b\n"))
	f.before = func(n *fakeNode, path string) { n.dead.Store(path == string(rpc.Collect)) }
	c := f.client(0)
	c.limits.call = time.Second
	var got bytes.Buffer
	check(t, c.Stream(bounded(t), theJob, &got, nil))
	if got.String() != "a\nb\n" || !strings.Contains(strings.Join(f.told(), "\n"), "kill --discard 7") {
		t.Errorf("wrote %q and told %q", got.String(), f.told())
	}
}
