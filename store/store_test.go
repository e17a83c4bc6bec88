package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code wire.Code) {
	t.Helper()
	if !wire.HasCode(err, code) {
		t.Fatalf("got error %v, want code %d", err, code)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s := testkit.Must(Open(dir, Options{}))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

// sample is a map's output in which block i belongs to partition i/2.
func sample(seed int, sizes ...int) [][]byte {
	blocks := make([][]byte, len(sizes))
	for i, size := range sizes {
		blocks[i] = noise(seed<<12+i, size)
	}
	return blocks
}

func write(s *Store, job wire.JobID, index int, blocks [][]byte) (wire.MapOutput, error) {
	w, err := s.CreateMap(job, index)
	if err != nil {
		return wire.MapOutput{}, err
	}
	for i, block := range blocks {
		_ = w.Put(i/2, block) // Commit reports it
	}
	digest, err := w.Commit()
	return wire.MapOutput{Job: job, Map: index, Digest: digest}, err
}

var errWrongBytes = errors.New("the store returned wrong bytes")

func verify(s *Store, name wire.MapOutput, blocks [][]byte) error {
	o, err := s.Find(name)
	if err != nil {
		return err
	}
	if len(o.Blocks()) != len(blocks) {
		return errWrongBytes
	}
	for i, want := range blocks {
		got, err := o.Read(i, nil)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) || int(o.Blocks()[i].Partition) != i/2 {
			return errWrongBytes
		}
	}
	return nil
}

func glob(dir, pattern string) []string {
	return testkit.Must(filepath.Glob(filepath.Join(dir, pattern)))
}

func overwrite(path string, offset int64, change func(byte) byte) {
	file := testkit.Must(os.OpenFile(path, os.O_RDWR, 0))
	defer file.Close()
	b := []byte{0}
	testkit.Must(file.ReadAt(b, offset))
	testkit.Must(file.WriteAt([]byte{change(b[0])}, offset))
}

func flip(path string, offset int64) { overwrite(path, offset, func(b byte) byte { return ^b }) }

func TestBlocksOfAnySizeSurviveRestartAcrossInstances(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	s.limits.capacity = 1 << 20
	random := rand.New(rand.NewPCG(1, 2))
	edges := []int{0, 1, 31, 32, sliceSize - 1, sliceSize, sliceSize + 1, smallBlock - 1, smallBlock, packSize, 700 << 10}
	outputs := [][][]byte{sample(1, 0), sample(2, 5, slicesPerTxn*sliceSize+9, 5)}
	for seed := range 8 {
		sizes := make([]int, 12)
		for i := range sizes {
			sizes[i] = edges[random.IntN(len(edges))]
		}
		outputs = append(outputs, sample(seed+3, sizes...))
	}
	names := make([]wire.MapOutput, len(outputs))
	var writers sync.WaitGroup
	for m, blocks := range outputs {
		writers.Go(func() { names[m] = testkit.Must(write(s, 1, m, blocks)) })
	}
	writers.Wait()
	if n := len(glob(dir, "shuffle/*")); n < 3 || len(glob(dir, "shuffle/*/*.vlog")) != n {
		t.Fatalf("want several instances with one value log each, got %v", glob(dir, "shuffle/*/*.vlog"))
	}
	for range 2 {
		if !slices.Equal(s.Held(), names) {
			t.Fatalf("held %v, want %v", s.Held(), names)
		}
		for m, blocks := range outputs {
			check(t, verify(s, names[m], blocks))
		}
		check(t, s.Close())
		s = open(t, dir)
	}
}

func TestDigestDependsOnBlocksAndPartitionsAlone(t *testing.T) {
	s := open(t, t.TempDir())
	digestOf := func(index, partition int, block string) wire.Digest {
		w := testkit.Must(s.CreateMap(1, index))
		check(t, w.Put(partition, []byte(block)))
		return testkit.Must(w.Commit())
	}
	const pinned = 0xb91a035289425b94
	if got := digestOf(0, 3, "a"); got != pinned || digestOf(1, 3, "a") != pinned {
		t.Errorf("digest is %#x, want %#x on every machine", got, uint64(pinned))
	}
	if digestOf(0, 4, "a") == pinned || digestOf(0, 3, "b") == pinned {
		t.Error("different output has the same digest")
	}
}

func TestAnEmptyOutputTakesNoDiskAndIsEverywhere(t *testing.T) {
	dir := t.TempDir()
	name := testkit.Must(write(open(t, dir), 1, 0, nil))
	if files := glob(dir, "shuffle/*"); len(files) > 0 {
		t.Errorf("it made %v", files)
	}
	check(t, verify(open(t, t.TempDir()), name, nil))
}

func TestPartitionsMustNotFall(t *testing.T) {
	s := open(t, t.TempDir())
	w := testkit.Must(s.CreateMap(1, 0))
	check(t, w.Put(2, noise(1, smallBlock)))
	wantCode(t, w.Put(1, nil), wire.Invalid)
	if _, err := w.Commit(); err == nil || len(s.Held()) > 0 || len(glob(s.disk.shuffleDir(), "*")) > 0 {
		t.Fatalf("a failed map was committed or left files: %v", err)
	}
}

func TestTinyBlocksShareValues(t *testing.T) {
	s := open(t, t.TempDir())
	blocks := sample(1, slices.Repeat([]int{100}, 4000)...)
	name := testkit.Must(write(s, 1, 0, blocks))
	check(t, verify(s, name, blocks))
	if n := len(testkit.Must(s.Find(name)).index.Values); n != 2 {
		t.Errorf("400 kB took %d values, want 2", n)
	}
}

// Space is allocated only in the first memtable and value log, so Badger must never start others.
func TestFullInstanceHasMadeNoFurtherFile(t *testing.T) {
	for _, size := range []int{31, 32} {
		s := open(t, t.TempDir())
		in := testkit.Must(s.createInstance(1, size))
		for key := uint64(0); testkit.Must(in.write(badgerKey(blocksKey, key), make([]byte, size))); {
			key++
		}
		logs := slices.Concat(glob(in.dir(), "*.mem"), glob(in.dir(), "*.vlog"), glob(in.dir(), "*.sst"))
		if want := []string{filepath.Join(in.dir(), memTableFile), filepath.Join(in.dir(), valueLogFile)}; !slices.Equal(logs, want) {
			t.Errorf("files are %v, want %v", logs, want)
		}
	}
}

func TestDamagedOutputIsDroppedAndHealedByCommit(t *testing.T) {
	for name, damage := range map[string]func(string){
		"flipped":   func(path string) { flip(path, 150<<10) },
		"truncated": func(path string) { _ = os.Truncate(path, 100<<10) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir)
			blocks := sample(1, 100<<10, 100<<10)
			name := testkit.Must(write(s, 1, 0, blocks))
			damage(glob(dir, "shuffle/*/*.vlog")[0])
			wantCode(t, verify(s, name, blocks), wire.NotFound)
			if len(s.Held()) > 0 {
				t.Fatal("damaged output is still held")
			}
			testkit.Must(write(s, 1, 0, blocks))
			check(t, verify(s, name, blocks))
		})
	}
}

func TestReaderOfReplacedOutputCarriesOn(t *testing.T) {
	s := open(t, t.TempDir())
	s.limits.capacity = 1 << 20
	blocks := sample(1, 3<<20, 3<<20)
	old := testkit.Must(s.Find(testkit.Must(write(s, 1, 0, blocks))))
	testkit.Must(write(s, 1, 0, blocks))
	if _, err := os.Stat(old.instances[0].dir()); err == nil {
		t.Error("the replaced output still takes space")
	}
	if !bytes.Equal(testkit.Must(old.Read(0, nil)), blocks[0]) {
		t.Error(errWrongBytes)
	}
}

func TestDamageToAnyFileCostsAtMostTheOutput(t *testing.T) {
	blocks := sample(1, 50, 300, 70)
	pristine := t.TempDir()
	s := open(t, pristine)
	name := testkit.Must(write(s, 1, 0, blocks))
	check(t, s.Close())
	for _, path := range glob(pristine, "shuffle/*/*") {
		size := testkit.Must(os.Stat(path)).Size()
		for _, offset := range []int64{0, 21 % size, size / 2, max(size-6, 0), size - 1} {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(pristine)))
			flip(strings.Replace(path, pristine, dir, 1), offset)
			if err := verify(open(t, dir), name, blocks); err != nil && !wire.HasCode(err, wire.NotFound) {
				t.Errorf("%s, offset %d: %v", filepath.Base(path), offset, err)
			}
		}
	}
}

// killedStore gives the directory of a process that was killed with one map committed and one half written.
func killedStore(t *testing.T, blocks [][]byte) string {
	const variable = "STORE_TEST_KILL_IN"
	if dir := os.Getenv(variable); dir != "" {
		s := testkit.Must(Open(dir, Options{}))
		testkit.Must(write(s, 1, 0, blocks))
		check(t, testkit.Must(s.CreateMap(1, 1)).Put(0, blocks[0]))
		check(t, testkit.Must(s.CreateMap(2, 0)).Put(0, blocks[0]))
		check(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	if bootID() == "" {
		t.Skip("this system does not tell one boot from another")
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	if output, err := child.CombinedOutput(); fmt.Sprint(err) != "signal: killed" {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

func TestCommittedMapsSurviveKill(t *testing.T) {
	blocks := sample(1, 300<<10, 10)
	dir := killedStore(t, blocks)
	s := open(t, dir)
	if held := s.Held(); len(held) != 1 || len(glob(dir, "shuffle/*")) != 1 {
		t.Fatalf("held %v in %v, want only the committed map", held, glob(dir, "shuffle/*"))
	}
	check(t, verify(s, s.Held()[0], blocks))
}

func TestRebootKeepsOnlyWhatWasSynced(t *testing.T) {
	blocks := sample(1, 300<<10)
	dir := killedStore(t, blocks)
	other := t.TempDir()
	s := open(t, other)
	synced := testkit.Must(write(s, 3, 0, blocks))
	check(t, s.Close())
	check(t, os.CopyFS(dir, os.DirFS(other)))
	for _, origin := range glob(dir, "shuffle/*/"+originFile) {
		check(t, os.WriteFile(origin, []byte(shuffleVersion+" an-earlier-boot"), 0o600))
	}
	if held := open(t, dir).Held(); !slices.Equal(held, []wire.MapOutput{synced}) || len(glob(dir, "shuffle/*")) != 1 {
		t.Fatalf("held %v in %v, want only %v", held, glob(dir, "shuffle/*"), synced)
	}
}

func (s *Store) mappedBytes() (n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for in := range s.instances {
		n += in.mapped.Load()
	}
	return n
}

func TestIdleInstancesCloseAndReopen(t *testing.T) {
	s := open(t, t.TempDir())
	s.limits.idle = 5 * time.Millisecond
	blocks := sample(1, 100<<10, 7)
	for m := range 2 {
		name := testkit.Must(write(s, 1, m, blocks))
		testkit.Eventually(t, "closing", func() bool { return s.mappedBytes() == 0 })
		check(t, verify(s, name, blocks))
	}
}

func TestAddressSpaceIsCapped(t *testing.T) {
	s := open(t, t.TempDir())
	s.limits.capacity, s.limits.mapped = 3<<20, 13<<20
	blocks := sample(1, slices.Repeat([]int{900 << 10}, 20)...)
	name := testkit.Must(write(s, 1, 0, blocks))
	written := s.mappedBytes()
	check(t, verify(s, name, blocks))
	if most := max(written, s.mappedBytes()); most > s.limits.mapped {
		t.Errorf("%d bytes were mapped, over the cap of %d", most, s.limits.mapped)
	}
}

func chunkOf(job wire.JobID, purpose wire.Purpose, data []byte) Chunk {
	return Chunk{wire.Owner{Job: job, Purpose: purpose}, sha256.Sum256(data)}
}

func TestSweepAmidWritersLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	blocks := sample(1, 100<<10, 10)
	result := chunkOf(1, wire.ForOutput, blocks[1])
	check(t, s.PutChunk(result, blocks[1]))
	goroutines := runtime.NumGoroutine()
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			var err error
			for i := 0; err == nil && i < 2000; i++ {
				if data := noise(i, 64); worker == 0 {
					err = s.PutChunk(chunkOf(1, wire.ForInput, data), data)
				} else if name, writeErr := write(s, 1, worker*10000+i, blocks); writeErr != nil {
					err = writeErr
				} else {
					err = verify(s, name, blocks)
				}
			}
			if !wire.HasCode(err, wire.Conflict) && !wire.HasCode(err, wire.NotFound) {
				t.Errorf("a late writer got %v", err)
			}
		})
	}
	testkit.Eventually(t, "some commits", func() bool { return len(s.Held()) > 10 })
	check(t, s.Sweep(wire.Retention{Next: 2, Uncollected: []wire.JobID{1}}))
	workers.Wait()
	if left := slices.Concat(glob(dir, "shuffle/*"), glob(dir, "chunks/*")); len(s.Held()) > 0 || !slices.Equal(left, []string{s.ownerDir(result.Owner)}) {
		t.Errorf("left %v and %v, want only the uncollected output", left, s.Held())
	}
	check(t, s.Trouble())
	testkit.Eventually(t, "Badger's goroutines ending", func() bool { return runtime.NumGoroutine() <= goroutines })

	newer := testkit.Must(write(s, 2, 0, blocks))
	check(t, s.Sweep(wire.Retention{Next: 2}))
	check(t, verify(s, newer, blocks))
}

func TestScratchStoreLeavesNoMapOutput(t *testing.T) {
	dir := t.TempDir()
	s := testkit.Must(Open(dir, Options{Scratch: true}))
	testkit.Must(write(s, 1, 0, sample(1, 10)))
	check(t, s.Close())
	if left := glob(dir, "shuffle/*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestChunksAreCheckedOnEveryRead(t *testing.T) {
	s := open(t, t.TempDir())
	data := noise(1, 1000)
	c := chunkOf(1, wire.ForInput, data)
	damages := []func(){func() { _ = os.Truncate(s.chunkPath(c), 1000) }, func() { _ = os.Truncate(s.chunkPath(c), 0) }}
	for _, offset := range []int64{0, 999, 1003, 1007, 1015} {
		damages = append(damages, func() { flip(s.chunkPath(c), offset) })
	}
	for _, damage := range damages {
		check(t, s.PutChunk(c, data))
		if !bytes.Equal(testkit.Must(s.ReadChunk(c)), data) || !slices.Equal(testkit.Must(s.Chunks()), []Chunk{c}) {
			t.Fatal(errWrongBytes)
		}
		damage()
		_, err := s.OpenChunk(c)
		wantCode(t, err, wire.NotFound)
		if s.ListsChunk(c) {
			t.Fatal("a damaged chunk was not deleted")
		}
	}
}

func TestChunkOfUnknownFormatIsRefusedAndKept(t *testing.T) {
	s := open(t, t.TempDir())
	c := chunkOf(1, wire.ForInput, nil)
	check(t, s.PutChunk(c, nil))
	check(t, os.WriteFile(s.chunkPath(c), trailer(xxh3.New(), c.Hash, 0, 7), 0o600))
	if _, err := s.ReadChunk(c); !strings.Contains(fmt.Sprint(err), "format 7") || !s.ListsChunk(c) {
		t.Errorf("got %v", err)
	}
}
