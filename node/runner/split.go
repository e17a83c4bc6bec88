package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/node/location"
)

const (
	maxSplit  = 128 << 20 // bounds the work that one failure loses
	minSplit  = 4 << 20   // below this, starting a task costs more than another slot gains
	maxPieces = 10_000    // files of one task; keeps its order small and its time fair

	reducerShare    = 64 << 20 // of the input
	minReducerShare = 16 << 20
	maxReducerWaves = 8 // each pair of a map and a reducer costs a microsecond or two, and each reducer makes a file

	maxTaskMemory = 512 << 20

	sampleWindow      = 8 << 10
	windowsPerReducer = 64 // so that even sorted input is cut to within a few percent
	minWindows        = 256
	maxWindows        = 8192
	sampledShare      = 64 // one task samples while the rest wait, so it reads no more than one byte in so many
)

// layout lays a job's files end to end, so that a split is just a range, however many files it takes in.
// Each takes the room of its text, so a compressed file more than its size, and an empty one a byte.
type layout struct {
	files  []location.File
	starts []int64 // of each file, and then the end of the last
	edges  []int64 // rising: where the job's program lets a split end within a file that is otherwise whole
}

// span is a range of one file.
type span struct {
	file           location.File
	offset, length int64
}

func newLayout(files []location.File) layout {
	starts := make([]int64, len(files)+1)
	for i, f := range files {
		starts[i+1] = starts[i] + max(wire.TextSize(f.Name, f.Size), 1)
	}
	return layout{files: files, starts: starts}
}

func (l layout) size() int64 { return l.starts[len(l.files)] }

// storedSize gives how many bytes of files some spans cover.
func storedSize(spans []span) (size int64) {
	for _, s := range spans {
		size += s.length
	}
	return size
}

// fileAt gives the index of the file that holds a position.
func (l layout) fileAt(position int64) int {
	next, _ := slices.BinarySearch(l.starts, position+1)
	return next - 1
}

// edgesUpTo counts the edges at or before a position.
func (l layout) edgesUpTo(position int64) int {
	n, _ := slices.BinarySearch(l.edges, position+1)
	return n
}

// around gives the nearest starts of files, or edges, on both sides of a position.
func (l layout) around(position int64) (start, end int64) {
	i, next := l.fileAt(position), l.edgesUpTo(position)
	start, end = l.starts[i], l.starts[i+1]
	if next > 0 {
		start = max(start, l.edges[next-1])
	}
	if next < len(l.edges) {
		end = min(end, l.edges[next])
	}
	return start, end
}

// spans cuts a range at each file.
func (l layout) spans(from, to int64) []span {
	var spans []span
	for from < to {
		i := l.fileAt(from)
		end := min(to, l.starts[i+1])
		f, scale := l.files[i], wire.TextSize(l.files[i].Name, 1)
		offset := (from - l.starts[i]) / scale
		spans = append(spans, span{f, offset, min(ceilDiv(end-l.starts[i], scale), f.Size) - offset})
		from = end
	}
	return spans
}

// split gives the bounds of the splits, from 0 to the input's size. If size is 0 it picks one that fills whole waves of slots.
// No split crosses one of the breaks, which rise, unless it is in a file that must stay whole.
func (l layout) split(size int64, slots int, breaks ...int64) ([]int64, error) {
	total, even := l.size(), size <= 0
	if even {
		size = ceilDiv(total, inWaves(total, maxSplit, minSplit, slots))
	}
	bounds, from := []int64{0}, int64(0)
	for _, end := range append(slices.Clip(breaks), total) {
		step := size
		if even && from < end {
			step = ceilDiv(end-from, max(ceilDiv(end-from-size/4, size), 1)) // a stripe that is a little too long stays one split
		}
		for from < end {
			if len(bounds) > wire.MaxMaps {
				return nil, tooManyMaps(total)
			}
			limit := min(end, l.starts[min(l.fileAt(from)+maxPieces, len(l.files))])
			from = l.keepWhole(from, from+min(step, limit-from))
			bounds = append(bounds, from)
		}
	}
	return bounds, nil
}

// keepWhole moves the end of a split out of a file that must stay whole, to the nearer edge that leaves the split something.
func (l layout) keepWhole(from, to int64) int64 {
	start, end := l.around(to - 1)
	switch {
	case !l.files[l.fileAt(to-1)].Whole:
		return to
	case start > from && to-start < end-to:
		return start
	}
	return end
}

func tooManyMaps(bytes int64) error {
	return wire.Errorf(wire.Invalid, "%s of input needs more than the %d maps that a job may have", humanize.IBytes(uint64(bytes)), wire.MaxMaps).
		Fix("Give a larger --split-size.")
}

// sample gives spans that are spread evenly over the input, or all of a small one. With no reducers there is nothing to learn.
func (l layout) sample(reducers int) []span {
	if reducers == 0 {
		return nil
	}
	windows := max(min(int64(reducers)*windowsPerReducer, l.size()/sampledShare/sampleWindow, maxWindows), minWindows)
	stride := max(ceilDiv(l.size(), windows), sampleWindow)
	var spans []span
	for from := int64(0); from < l.size(); from += stride {
		spans = append(spans, l.spans(from, min(from+sampleWindow, l.size()))...)
	}
	if len(spans) <= maxPieces {
		return spans
	}
	thinned := make([]span, maxPieces)
	for i := range thinned {
		thinned[i] = spans[int64(i)*int64(len(spans))/maxPieces]
	}
	return thinned
}

func chooseReducers(asked int, inputBytes int64, slots int) (int, error) {
	switch {
	case asked < 0 || asked > wire.MaxReducers:
		return 0, wire.Errorf(wire.Invalid, "a job cannot have %d reducers", asked).Fix("Give --reducers from 1 to %d.", wire.MaxReducers)
	case asked > 0:
		return asked, nil
	}
	return int(min(inWaves(inputBytes, reducerShare, minReducerShare, slots), maxReducerWaves*int64(max(slots, 1)), wire.MaxReducers)), nil
}

// sortsLate reports whether reduces may do the maps' sorting: they use as many slots, and need no more spills for it.
func sortsLate(plan wire.Plan, text, sortBuffer int64, slots int) bool {
	spills := func(tasks int) bool { return text/int64(max(tasks, 1)) > sortBuffer/4*3 }
	return plan.Reducers >= min(slots, plan.Maps) && (!spills(plan.Reducers) || spills(plan.Maps))
}

// chooseMemory leaves half of a task's memory to the user's code and the garbage collector.
func chooseMemory(asked wire.Settings, slotMemory int64) (taskMemory, sortBuffer int64, err error) {
	switch {
	case asked.TaskMemory == 0:
		taskMemory = max(min(max(slotMemory, wire.MinTaskMemory), maxTaskMemory), 2*asked.SortBuffer)
	case asked.SortBuffer > asked.TaskMemory/4*3:
		return 0, 0, wire.Errorf(wire.Invalid, "a sort-buffer of %s leaves too little of a task-memory of %s",
			humanize.IBytes(uint64(asked.SortBuffer)), humanize.IBytes(uint64(asked.TaskMemory))).Fix("Make it at most three quarters, or leave it out.")
	default:
		taskMemory = asked.TaskMemory
	}
	// Whoever asks for much memory wants it for their own data.
	return taskMemory, cmp.Or(asked.SortBuffer, min(taskMemory, maxTaskMemory)/2), nil
}

// inWaves gives how many tasks share total bytes: the fewest whole waves of slots that leave none more
// than most, unless that leaves them less than least. It is at least 1.
func inWaves(total, most, least int64, slots int) int64 {
	wave := int64(max(slots, 1))
	return max(min(ceilDiv(ceilDiv(total, most), wave)*wave, total/least), 1)
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func (s span) String() string {
	return fmt.Sprintf("%s, bytes %d-%d", s.file.Name, s.offset, s.offset+s.length)
}

// describe words what a map reads. Files are in order, so the first and the last tell which lie between.
func describe(spans []span) string {
	const listed = 4
	if len(spans) > listed {
		return fmt.Sprintf("%s; the next %d files; %s", spans[0], len(spans)-2, spans[len(spans)-1])
	}
	texts := make([]string, len(spans))
	for i, s := range spans {
		texts[i] = s.String()
	}
	return strings.Join(texts, "; ")
}
