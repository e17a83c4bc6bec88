package store

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/mr/wire/testkit"
)

func openWith(t *testing.T, dir string, options Options) *Store {
	t.Helper()
	s := testkit.Must(Open(dir, options))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func scratchOn(mounts ...string) (options Options) {
	for _, mount := range mounts {
		options.ScratchDirs = append(options.ScratchDirs, filepath.Join(mount, "node"))
	}
	return options
}

func TestScratchDirectoriesTakeTurnsAndOutlastARestart(t *testing.T) {
	dir, options := t.TempDir(), scratchOn(t.TempDir(), t.TempDir())
	s := openWith(t, dir, options)
	s.limits.capacity = 1 << 20
	blocks := sample(1, slices.Repeat([]int{400 << 10}, 8)...)
	name := testkit.Must(write(s, 1, 0, blocks))
	for _, scratch := range options.ScratchDirs {
		w := testkit.Must(s.Workspace())
		if w.Close(); w.Root != filepath.Join(scratch, "work") || len(glob(scratch, "shuffle/*")) != 1 {
			t.Errorf("%s has %v, and its turn for a workspace went to %s", scratch, glob(scratch, "shuffle/*"), w.Root)
		}
	}
	check(t, s.Close())
	check(t, verify(openWith(t, dir, options), name, blocks))
}

func TestAScratchDirectoryThatFailsIsPassedOver(t *testing.T) {
	good, bad := t.TempDir(), t.TempDir()
	s := openWith(t, t.TempDir(), scratchOn(bad, filepath.Join(good, "unmounted"), good))
	check(t, os.RemoveAll(bad))
	for job := range wire.JobID(3) {
		blocks := sample(1, 100<<10)
		check(t, verify(s, testkit.Must(write(s, job+1, 0, blocks)), blocks))
		if w := testkit.Must(s.Workspace()); !strings.HasPrefix(w.Root, filepath.Join(good, "node")) {
			t.Errorf("got the workspace %s", w.Root)
		}
	}
	check(t, s.Trouble())

	check(t, os.Rename(good, bad+"-away"))
	_, err := write(s, 9, 0, sample(1, 10))
	wantCode(t, err, wire.DiskFault)
	wantCode(t, s.Trouble(), wire.DiskFault)
	check(t, os.Mkdir(bad, 0o700))
	testkit.Must(write(s, 9, 0, sample(1, 10)))

	_, err = Open(t.TempDir(), scratchOn(good))
	wantCode(t, err, wire.DiskFault)
}

func TestAStoreWhoseScratchFilesVanishedStillCloses(t *testing.T) {
	options := scratchOn(t.TempDir())
	s := openWith(t, t.TempDir(), options)
	name := testkit.Must(write(s, 1, 0, sample(1, 100<<10)))
	check(t, os.RemoveAll(options.ScratchDirs[0]))
	wantCode(t, s.Sync(name), wire.DiskFault)
	check(t, s.Close())
}

func TestQuotaCoversChunksMapOutputAndWorkspaces(t *testing.T) {
	dir, options := t.TempDir(), Options{Quota: 12 << 20}
	s := openWith(t, dir, options)
	data := noise(1, 3<<20)
	c := chunkOf(1, wire.ForInput, data)
	check(t, s.PutChunk(c, data))
	check(t, s.PutChunk(c, data))
	testkit.Must(write(s, 1, 0, [][]byte{data}))
	check(t, s.Close())

	s = openWith(t, dir, options)
	check(t, s.Room(5<<20))
	wantCode(t, s.Room(7<<20), wire.DiskFault)
	_, err := write(s, 1, 1, [][]byte{data, data})
	if wantCode(t, err, wire.DiskFault); !strings.Contains(err.Error(), "its 3.0 MiB of map output") || !strings.Contains(err.Error(), "quota of 12 MiB") {
		t.Errorf("the refusal does not say what was needed: %v", err)
	}
	w, attempt := testkit.Must(s.Workspace()), t.TempDir()
	check(t, w.Check(attempt))
	check(t, os.WriteFile(filepath.Join(attempt, "spill"), noise(2, 7<<20), 0o600))
	err = w.Check(attempt)
	if wantCode(t, err, wire.DiskFault); !strings.Contains(err.Error(), "a task has 7.0 MiB") || strings.Contains(err.Error(), "0 B") {
		t.Errorf("the refusal does not say what was needed: %v", err)
	}
	w.Close()
	check(t, w.Check(attempt))

	check(t, s.Sweep(wire.Retention{Next: 2}))
	if used := s.quota.used.Load(); used != 0 {
		t.Errorf("an empty store counts %d bytes", used)
	}
}

func TestBundlesHoldWhatWasPut(t *testing.T) {
	sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 30, taskwire.TinyBlock, taskwire.TinyBlock + 1}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		var listed []Block
		var stored [][]byte
		b := Bundler{Emit: func(block Block, data []byte) error {
			listed, stored = append(listed, block), append(stored, bytes.Clone(data))
			return nil
		}}
		stride, want := rapid.SampledFrom([]int{1, 30_000}).Draw(t, "stride"), [][][]byte{}
		for i, sizes := range rapid.SliceOfN(sizes, 0, 40).Draw(t, "sizes") {
			want = append(want, sample(i, sizes...))
			for _, block := range want[i] {
				_ = b.Add(i*stride, block) // Emit never fails
			}
		}
		_ = b.Flush()
		for i := range want {
			from, to := Span(listed, i*stride)
			got := stored[from:to]
			if to > from && listed[from].Bundled() {
				block, found := listed[from].Open(stored[from]).Find(i * stride)
				if got = nil; found {
					got = [][]byte{block}
				}
			}
			if !slices.EqualFunc(got, want[i], bytes.Equal) {
				t.Fatalf("partition %d has %d blocks, or other ones than the %d that were put", i*stride, len(got), len(want[i]))
			}
		}
	})
}

func TestTheIndexOfTinyPartitionsIsShort(t *testing.T) {
	s := open(t, t.TempDir())
	w := testkit.Must(s.CreateMap(1, 0))
	for partition := range 1000 {
		check(t, w.Put(partition, []byte("a few bytes")))
	}
	if n := len(testkit.Must(s.Find(wire.MapOutput{Job: 1, Digest: testkit.Must(w.Commit())})).Blocks()); n != 16 {
		t.Errorf("the index lists %d blocks, want 16", n)
	}
}

func TestFullBlocksMayComeInAnyOrder(t *testing.T) {
	s := open(t, t.TempDir())
	type put struct{ partition, size int }
	const full = taskwire.BlockSize
	scattered := []put{{5, full}, {1, full + 9}, {5, full + 1}, {3, full}, {0, 7}, {1, 7}, {2, 7}, {4, 7}, {5, smallBlock}, {6, 7}, {7, 7}, {9, full}}
	ordered := slices.SortedStableFunc(slices.Values(scattered), func(a, b put) int { return a.partition - b.partition })
	var outputs [2][][]byte
	for m, puts := range [][]put{scattered, ordered} {
		w := testkit.Must(s.CreateMap(1, m))
		for _, p := range puts {
			check(t, w.Put(p.partition, noise(p.partition, p.size)))
		}
		o := testkit.Must(s.Find(wire.MapOutput{Job: 1, Map: m, Digest: testkit.Must(w.Commit())}))
		for i, b := range o.Blocks() {
			outputs[m] = append(outputs[m], []byte{byte(b.Partition), byte(b.Last)}, testkit.Must(o.Read(i, nil)))
		}
	}
	// Only partitions 6 and 7 make a bundle.
	if len(outputs[0]) != 2*(len(scattered)-1) || !slices.EqualFunc(outputs[0], outputs[1], bytes.Equal) {
		t.Errorf("the outputs differ, or have %d and %d blocks", len(outputs[0])/2, len(outputs[1])/2)
	}
}
