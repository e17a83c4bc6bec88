package store

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
)

func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skipf("mounting a tmpfs needs root: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// hog takes every free byte of a disk, and returns the function that gives them back.
func hog(t *testing.T, dir string) (relent func()) {
	file := testkit.Must(os.Create(filepath.Join(dir, "hog")))
	defer file.Close()
	if err := fill(file, 0, 128<<20); !IsDiskFault(err) {
		t.Fatalf("filling the disk ended with %v", err)
	}
	return func() { check(t, os.Remove(file.Name())) }
}

func TestDiskUnderTheFloorRefusesCleanly(t *testing.T) {
	dir := smallDisk(t, "20m")
	s := open(t, dir)
	_, err := write(s, 1, 0, sample(1, 10))
	wantCode(t, err, wire.DiskFault)
	wantCode(t, s.PutChunk(chunkOf(1, wire.ForInput, nil), nil), wire.DiskFault)
	wantCode(t, s.Trouble(), wire.DiskFault)
	if left := glob(dir, "*/*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestMapTooLargeForTheDiskGivesItsSpaceBack(t *testing.T) {
	dir := smallDisk(t, "64m")
	s := open(t, dir)
	block := noise(1, 256<<10)
	w := testkit.Must(s.CreateMap(1, 0))
	var err error
	for i := 0; i < 400 && err == nil; i++ {
		err = w.Put(0, block)
	}
	wantCode(t, err, wire.DiskFault)
	wantCode(t, s.Trouble(), wire.DiskFault)
	check(t, s.Room(0))
	w.Abort()
	testkit.Eventually(t, "recovery", func() bool { return s.Room(38<<20) == nil && s.Trouble() == nil })
	blocks := slices.Repeat([][]byte{block}, 100)
	check(t, verify(s, testkit.Must(write(s, 1, 0, blocks)), blocks))
}

// Without its allocations the store would die of SIGBUS here.
func TestDiskFilledByAnotherProcess(t *testing.T) {
	dir := smallDisk(t, "64m")
	s := open(t, dir)
	blocks := sample(1, 100<<10)
	name := testkit.Must(write(s, 1, 0, blocks))
	w := testkit.Must(s.CreateMap(1, 1))
	relent := hog(t, dir)
	var err error
	for i := 0; i < 100 && err == nil; i++ {
		err = w.Put(0, blocks[0])
	}
	wantCode(t, err, wire.DiskFault)
	w.Abort()
	check(t, verify(s, name, blocks))

	// As if the disk had been filled just after the check for room.
	s.disk.floor = -1 << 40
	_, err = write(s, 2, 0, blocks)
	wantCode(t, err, wire.DiskFault)
	wantCode(t, s.PutChunk(chunkOf(1, wire.ForInput, blocks[0]), blocks[0]), wire.DiskFault)
	wantCode(t, s.Trouble(), wire.DiskFault)

	check(t, s.Close())
	relent()
	check(t, verify(open(t, dir), name, blocks))
}

func TestDiskFilledWhileBadgerOpens(t *testing.T) {
	dir := smallDisk(t, "32m")
	s := open(t, dir)
	s.disk.floor = -1 << 40
	hog(t, dir)
	path := filepath.Join(dir, "hog")
	size := testkit.Must(os.Stat(path)).Size()
	for pages := range int64(12) {
		check(t, os.Truncate(path, size-pages*4096))
		_, err := write(s, 1, 0, sample(1, 100))
		wantCode(t, err, wire.DiskFault)
	}
	if left := glob(dir, "shuffle/*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAMapGoesOnWhenItsScratchDiskFills(t *testing.T) {
	s := openWith(t, t.TempDir(), scratchOn(smallDisk(t, "32m"), t.TempDir()))
	blocks := slices.Repeat([][]byte{noise(1, 256<<10)}, 60)
	check(t, verify(s, testkit.Must(write(s, 1, 0, blocks)), blocks))
	for _, dir := range s.ScratchDirs() {
		if len(glob(dir, "shuffle/*")) != 1 {
			t.Errorf("%s has %v", dir, glob(dir, "shuffle/*"))
		}
	}
}
