package taskwire

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const evictedSize = 3*writebackStep + 12345

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileOnDisk(t *testing.T) *os.File {
	t.Helper()
	dir := t.TempDir()
	var system unix.Statfs_t
	if must(t, unix.Statfs(dir, &system)); system.Type == unix.TMPFS_MAGIC {
		t.Skip("temporary files have no disk under them")
	}
	file, err := os.Create(filepath.Join(dir, "file"))
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

// cached counts the bytes of a file that are in the page cache.
func cached(t *testing.T, name string) (size int) {
	t.Helper()
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	mapping, err := unix.Mmap(int(file.Fd()), 0, evictedSize, unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	pages := make([]byte, evictedSize/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), evictedSize, uintptr(unsafe.Pointer(&pages[0])))
	if must(t, unix.Munmap(mapping)); errno != 0 {
		t.Fatal(errno)
	}
	for _, page := range pages {
		size += int(page&1) * os.Getpagesize()
	}
	return size
}

func TestOnlyAnInputThatIsToBeEvictedLeavesTheCache(t *testing.T) {
	for _, evict := range []bool{false, true} {
		file := fileOnDisk(t)
		_, err := file.Write(make([]byte, evictedSize))
		must(t, err)
		must(t, file.Sync())
		r := &inputReader{status: new(Status), open: func(Cursor) (*os.File, Extent, error) {
			return file, Extent{Length: evictedSize, Evict: evict}, nil
		}}
		n, err := io.Copy(io.Discard, io.NewSectionReader(inputFile{reader: r, piece: Piece{FileSize: evictedSize}}, 0, evictedSize))
		if failure := r.close(); n != evictedSize || err != nil || failure != nil {
			t.Fatalf("read %d bytes: %v, %v", n, err, failure)
		}
		if size := cached(t, file.Name()); size < writebackStep != evict {
			t.Errorf("with evict %v, %d bytes are cached", evict, size)
		}
	}
}

func TestOnlyAPartThatIsToBeEvictedLeavesTheCache(t *testing.T) {
	for _, evict := range []bool{false, true} {
		file := fileOnDisk(t)
		w := &partWriter{status: new(Status), create: func(string) (*os.File, Created, error) { return file, Created{Synced: true, Evict: evict}, nil }}
		for w.size < evictedSize {
			_, err := w.Write(make([]byte, min(writebackStep, evictedSize-w.size)))
			must(t, err)
			must(t, file.Sync()) // a disk that keeps up
		}
		if size := cached(t, file.Name()); size < 2*writebackStep != evict {
			t.Errorf("with evict %v, %d bytes are cached", evict, size)
		}
	}
}
