package s3store

import (
	"context"
	"os"
	"slices"

	"mrnode/mr/wire/taskwire"
)

// A reader holds at most aheadBytes + keptBytes. They are in files that are gone before they would be written to the disk,
// and yet the kernel can take their pages back, so they need no share of the node's memory.
const (
	windowSize   = 4 << 20
	aheadBytes   = 3 * windowSize
	aheadWindows = 16 // so that small objects hide each other's round trips
	keptBytes    = windowSize + 1<<20
	keptWindows  = 4 // a task goes back to an object's head for each range, and to the start of a record

	margin      = 16 << 10 // on each side of an expected range, for the records that cross its ends
	firstDetour = 64 << 10
)

// Range is some bytes of an object.
type Range struct {
	Object
	Offset, Length int64
}

func (r Range) end() int64 { return r.Offset + r.Length }

func (r Range) holds(o Object, offset int64) bool {
	return r.Offset <= offset && offset < r.end() && r.Object == o
}

// Reader fetches objects a window at a time into files, which a task can be handed.
// It is not safe for concurrent use.
type Reader struct {
	store *Store
	host  Host

	expected []Range   // what is still to be read, a window's worth each
	ahead    []*window // the first of those, begun
	kept     []*window // read, the latest first
}

// window is a range that is being fetched, or has been.
type window struct {
	Range
	cancel context.CancelFunc
	done   chan struct{} // closed once file or err is set
	file   *os.File
	err    error
}

// NewReader makes a reader, which has no use for host until it is read.
func (s *Store) NewReader(host Host) *Reader { return &Reader{store: s, host: host} }

// Expect says what will be read next, so that it is fetched ahead. Anything else is fetched when it is asked for.
// All calls come before the first Open.
func (r *Reader) Expect(next Range) {
	from, to := max(next.Offset-margin, 0), min(next.end()+margin, next.Size)
	if n := len(r.expected) - 1; n >= 0 && r.expected[n].holds(next.Object, from) {
		from, to, r.expected = r.expected[n].Offset, max(to, r.expected[n].end()), r.expected[:n]
	}
	for ; from < to; from += windowSize {
		r.expected = append(r.expected, Range{next.Object, from, min(windowSize, to-from)})
	}
}

// Open gives a file that holds a byte of o, and where it does. That stays open until the next call.
// Fetching ahead goes on for as long as ctx lasts.
func (r *Reader) Open(ctx context.Context, o Object, offset int64) (*os.File, taskwire.Extent, error) {
	w := r.find(ctx, o, offset)
	r.keep(w)
	for size := sizeOf(r.ahead); len(r.ahead) < min(len(r.expected), aheadWindows); {
		next := r.expected[len(r.ahead)]
		if size += next.Length; size > aheadBytes {
			break
		}
		r.ahead = append(r.ahead, r.begin(ctx, next))
	}
	<-w.done
	return w.file, taskwire.Extent{Offset: w.Offset, Length: w.Length}, w.err
}

// find takes the window that holds a byte out of kept or ahead, or begins one.
func (r *Reader) find(ctx context.Context, o Object, offset int64) *window {
	if i := slices.IndexFunc(r.kept, func(w *window) bool { return w.holds(o, offset) }); i >= 0 {
		w := r.kept[i]
		r.kept = slices.Delete(r.kept, i, i+1)
		return w
	}
	if i := slices.IndexFunc(r.expected, func(e Range) bool { return e.holds(o, offset) }); i >= 0 {
		wanted, skipped := r.expected[i], min(i, len(r.ahead))
		release(r.ahead[:skipped])
		r.expected, r.ahead = r.expected[i+1:], r.ahead[skipped:]
		if len(r.ahead) == 0 {
			return r.begin(ctx, wanted)
		}
		w := r.ahead[0]
		r.ahead = r.ahead[1:]
		return w
	}
	length := int64(firstDetour)
	if len(r.kept) > 0 && r.kept[0].holds(o, offset-1) { // reading on, as through a long record
		length = min(max(length, 2*r.kept[0].Length), windowSize)
	}
	return r.begin(ctx, Range{o, offset, min(length, o.Size-offset)})
}

func (r *Reader) keep(w *window) {
	r.kept = slices.Insert(r.kept, 0, w)
	for n := len(r.kept); n > keptWindows || sizeOf(r.kept) > keptBytes; n-- {
		release(r.kept[n-1:])
		r.kept = r.kept[:n-1]
	}
}

func (r *Reader) begin(ctx context.Context, wanted Range) *window {
	ctx, cancel := context.WithCancel(ctx)
	w := &window{Range: wanted, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.file, w.err = r.store.fetch(ctx, wanted, r.host)
	}()
	return w
}

// Close stops all fetching and frees the windows.
func (r *Reader) Close() {
	release(slices.Concat(r.ahead, r.kept))
	r.expected, r.ahead, r.kept = nil, nil, nil
}

func release(windows []*window) {
	for _, w := range windows {
		w.cancel()
	}
	for _, w := range windows {
		<-w.done
		w.file.Close()
	}
}

func sizeOf(windows []*window) (size int64) {
	for _, w := range windows {
		size += w.Length
	}
	return size
}
