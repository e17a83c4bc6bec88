package engine

import (
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"mrnode/mr/internal/compress"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// A task's memory is its sort buffer, Go's heap, and a margin. The least sizes bind only in a small task.
const (
	// leastMargin is for the node's slabs and the program's data, 2 MiB each, and for commands and the collector's lag.
	leastMargin = 16 << 20
	// fixedHeap is for the runtime's own 5 MiB, the blocks that are read ahead, and a compressor.
	fixedHeap = 12 << 20
	// leastSpare holds the blocks of a merge, or the window of zstd at its highest ordinary level.
	leastSpare  = 8 << 20
	leastBeside = leastMargin + fixedHeap + leastSpare

	// ampleMemory leaves so much heap unused that the collector's lag does not matter.
	ampleMemory = 256 << 20
	mostLag     = 4 << 20
)

// heapBeside is the memory that a task has beside its sort buffer.
func heapBeside(task taskwire.Task) int64 { return max(task.Memory-task.SortBuffer, task.Memory/4) }

// heapIn is how much of that memory Go may take.
func heapIn(memory int64) int64 { return memory - max(memory/8, min(memory/2, leastMargin)) }

// spareIn is how much of that heap is left for what grows with the input.
func spareIn(memory int64) int64 { return max(heapIn(memory)-fixedHeap, leastSpare) }

// mergeMemory is for the blocks of one merge beside the sort buffer. One merge may feed another.
func mergeMemory(task taskwire.Task) int64 {
	return min(heapBeside(task)/4, spareIn(heapBeside(task))/2)
}

// RunAlone is like Run in a process that does nothing else: it also fits that process to the task's memory.
func (e *Engine) RunAlone(task taskwire.Task, host taskwire.Host) taskwire.Result {
	if task.Memory == 0 {
		return e.Run(task, host)
	}
	task.SortBuffer = min(task.SortBuffer, max(task.Memory-leastBeside, task.Memory/4))
	memory := heapBeside(task)
	if task.MapOnly {
		memory = task.Memory
	}
	e.heap.prepare(task)
	e.heap.fit(memory)
	compress.LimitWindow(spareIn(memory), func(window int64) error { return windowTooLarge(task, window) })
	return e.Run(task, host)
}

func windowTooLarge(task taskwire.Task, window int64) error {
	const step = 32 << 20
	beside := (window + window/4 + leastBeside + step - 1) / step * step
	enough := beside + max(task.SortBuffer, min(beside, 256<<20)) // a plan's sort buffer grows with the memory up to that
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	return wire.Errorf(wire.Invalid, "the zstd file needs a window of %s, for which a task-memory of %s has no room", size(window), size(task.Memory)).
		Fix("Give --set task-memory=%dMiB, or compress the file again without --long or --ultra.", enough>>20)
}

// heap keeps Go's memory within a limit. It does nothing until it is prepared.
type heap struct {
	// Ballast is never touched, and so takes no memory. The live heap is a few blocks as a rule. Without it the
	// collector would run after every few more, and the runtime would give back pages that it needs again at once.
	// As much garbage gathers beside it, so it is only a share of a small heap.
	ballast []byte
	tight   bool

	mu        sync.Mutex // input may be read on another goroutine
	limit     uint64
	collected uint64 // how much had been allocated when keepUp last collected
	samples   []metrics.Sample
}

func (h *heap) prepare(task taskwire.Task) {
	// The kernel would round any other size up, and clear what lies beyond.
	wholePages := int(min(heapBeside(task)/4, 32<<20)) &^ (os.Getpagesize() - 1)
	if h.ballast == nil || len(h.ballast) != wholePages {
		h.ballast = make([]byte, wholePages)
		_ = unix.Madvise(h.ballast, unix.MADV_DONTNEED) // the runtime has cleared it, if any of it was used before
	}
	h.tight = task.Memory < ampleMemory
	h.samples = []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/scan/heap:bytes"},
	}
}

// fit gives the heap its part of that memory.
func (h *heap) fit(memory int64) {
	if h.ballast != nil {
		limit := heapIn(memory) + int64(len(h.ballast))
		debug.SetMemoryLimit(limit)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.limit = uint64(limit)
	}
}

// keepUp is called for every block, and collects if the runtime has fallen behind. Its limit is a soft one, which it
// gives up when collecting takes half of the time, as that seems to when a busy machine keeps its threads waiting.
func (h *heap) keepUp() {
	if !h.tight {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	metrics.Read(h.samples)
	value := func(i int) uint64 { return h.samples[i].Value.Uint64() }
	held, allocated, scanned := value(0)-value(1), value(2), value(3)
	// The job's own data may pass the limit, and must not be scanned again for every block.
	if held > h.limit+mostLag && allocated-h.collected > max(scanned, mostLag) {
		debug.FreeOSMemory()
		h.collected = allocated
	}
}

// pacedFile is read no faster than its blocks are collected.
type pacedFile struct {
	io.ReaderAt
	heap *heap
}

func (f pacedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.heap.keepUp()
	return f.ReaderAt.ReadAt(p, offset)
}
