package engine

import (
	"io"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"mrnode/mr/wire/taskwire"
)

// block keeps what is read on the heap.
var block []byte

func TestASmallHeapIsBoundedWhenTheCollectorDoesNothing(t *testing.T) {
	task := taskwire.Task{Memory: 48 << 20, SortBuffer: 12 << 20}
	var h heap
	h.prepare(task)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	h.fit(heapBeside(task))
	debug.SetMemoryLimit(math.MaxInt64)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))

	var file io.ReaderAt = pacedFile{strings.NewReader("a"), &h}
	var stats runtime.MemStats
	for range 4 * task.Memory / taskwire.BlockSize {
		block = make([]byte, taskwire.BlockSize)
		if _, err := file.ReadAt(block[:1], 0); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&stats)
		if held := int64(stats.Sys-stats.HeapReleased) - int64(len(h.ballast)); held > 26<<20 {
			t.Fatalf("Go holds %d MiB of the 36 beside the sort buffer", held>>20)
		}
	}
	if stats.NumForcedGC == 0 {
		t.Error("the blocks were no garbage")
	}
}
