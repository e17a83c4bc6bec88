package mr

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// InputFormat is a way to read files that a program brings itself. Unless it has Starts or Anywhere,
// one map reads all of a file. So it does if the file is compressed.
type InputFormat[T any] struct {
	// Read yields each record that starts within the split, with its offset, until yield returns false.
	// An error fails the job at once, unless it came from reading the file: then the task is tried again.
	Read func(s Split, yield func(offset int64, record T) bool) error

	// Starts is given a whole file when the job is planned, and calls start with the rising offsets at which
	// Read can begin. Splits then begin and end only at some of those, and at the file's ends.
	Starts func(file Split, start func(offset int64)) error

	// Anywhere says that a split may begin and end at any byte, since Read finds the first record that starts in it,
	// as it can if records have one size or a marker. That spares planning a pass over the input.
	Anywhere bool
}

// Split is a range of a file. It is valid until the function that was given it returns.
type Split struct {
	// Reader reads from Start to End, or with [InputFormat.Anywhere] on to the end of the file, since the
	// last record may run past End. It decompresses a file whose name says so.
	*bufio.Reader

	Name       string
	Start, End int64             // 0 and [math.MaxInt64] in a compressed file, whose offsets count decompressed bytes
	File       *io.SectionReader // all of it as it is stored, for a header or an index
	Task       *Task

	reject func(offset int64, record string, cause error) bool
}

// Reject is for Read to call in place of yield at a record that it cannot read but can go on after. That fails
// the job, unless the setting skip-records lets it be logged and left out. As with yield, false means stop.
// Within Starts it does nothing.
func (s Split) Reject(offset int64, record string, cause error) bool {
	return s.reject(offset, record, cause)
}

// mostStarts is about how many starts an input is given. A format may well name every record.
const mostStarts = 1 << 16

// Custom reads files in a format of the program's own.
func Custom[T any](f InputFormat[T]) Input[T] {
	known := map[string][]int64{} // the starts in the file that is being sampled
	input := Input[T]{
		division: taskwire.Division{Own: f.Starts != nil, WholeFiles: f.Starts == nil && !f.Anywhere, Framing: taskwire.Sealed},
		open:     func(s engine.Source) reader[T] { return f.open(s, known) },
	}
	if f.Starts != nil {
		input.findStarts = f.findStarts
	}
	if f.Read == nil || f.Starts != nil && f.Anywhere {
		input.err = wire.Errorf(wire.Invalid, "an input format needs Read, and cannot have both Starts and Anywhere").Fix("Correct what is given to mr.Custom.")
	}
	return input
}

// withSplit calls a user's function with the source's piece, and says who is to blame if it fails.
func withSplit(s engine.Source, readsOn bool, f func(Split) error) error {
	file := &watchedFile{file: s.File, attempt: s.Attempt}
	split := Split{
		Name: s.Piece.Name, Start: s.Piece.Offset, End: s.Piece.Offset + s.Piece.Length,
		File: io.NewSectionReader(file, 0, s.Piece.FileSize), Task: &Task{attempt: s.Attempt},
		reject: func(int64, string, error) bool { return true },
	}
	if wire.CompressionOf(s.Piece.Name) != "" {
		split.End = math.MaxInt64
	} else if !readsOn {
		s.Piece.FileSize = split.End
	}
	stream := lines.Stream(file, s.Piece, split.Start)
	defer stream.Close()
	split.Reader = bufio.NewReaderSize(watchedStream{stream, file}, int(min(split.End-split.Start, 60<<10)+4<<10))
	var refusal error
	if err := engine.Call("", func() error { refusal = f(split); return nil }); err != nil {
		return err
	}
	// A format may take a failure to read for the end of its file.
	if failure := file.failure.Load(); failure != nil {
		return *failure
	}
	if refusal != nil {
		return unreadable(fmt.Errorf("the program's format cannot read on: %w", refusal))
	}
	return nil
}

// unreadable words a format's error so that the task is not tried again.
func unreadable(cause error) error {
	worded := wire.AsError(cause)
	return wire.Errorf(wire.Invalid, "%s", worded.Message).Fix("%s", cmp.Or(worded.Remedy, "Check that the file is complete, and in the format that the job reads."))
}

// watchedFile keeps the first failure to read. Reading counts as progress.
type watchedFile struct {
	file    io.ReaderAt
	attempt *engine.Attempt
	failure atomic.Pointer[error]
}

func (w *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	w.attempt.Alive()
	return w.note(w.file.ReadAt(p, offset))
}

func (w *watchedFile) note(n int, err error) (int, error) {
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure.CompareAndSwap(nil, new(err))
	}
	return n, err
}

type watchedStream struct {
	stream io.Reader
	file   *watchedFile
}

func (w watchedStream) Read(p []byte) (int, error) { return w.file.note(w.stream.Read(p)) }

func (f InputFormat[T]) findStarts(s engine.Source) (starts []int64, err error) {
	if wire.CompressionOf(s.Piece.Name) != "" {
		return nil, nil
	}
	var previous, added int64
	gap := max(s.Attempt.Task.InputBytes, s.Piece.FileSize) / mostStarts
	err = withSplit(s, false, func(file Split) error {
		return f.Starts(file, func(offset int64) {
			if offset < previous || offset > file.End {
				panic(wire.Errorf(wire.Invalid, "the input format put a start at %d, after one at %d, in a file of %d bytes", offset, previous, file.End).
					Fix("Make Starts give rising offsets within the file."))
			}
			if previous = offset; offset > added+gap && offset < file.End {
				added, starts = offset, append(starts, offset)
			}
		})
	})
	return starts, err
}

func (f InputFormat[T]) open(s engine.Source, known map[string][]int64) reader[T] {
	isCompressed := wire.CompressionOf(s.Piece.Name) != ""
	if s.Piece.Offset > 0 && (isCompressed || f.Starts == nil && !f.Anywhere) {
		return &single[T]{}
	}
	r := &customReader[T]{offset: s.Piece.Offset, end: math.MaxInt64}
	switch {
	case s.Sampling && isCompressed:
		r.end = wire.TextSize(s.Piece.Name, s.Piece.Length)
	case s.Sampling && f.Starts != nil:
		window := s.Piece.Length
		var err error
		if s.Piece, err = f.around(s, known); err != nil {
			return &single[T]{err: err}
		}
		r.end = s.Piece.Offset + window
	}
	r.next, r.stop = iter.Pull2(func(yield func(int64, T) bool) {
		r.err = withSplit(s, f.Anywhere, func(split Split) error {
			split.reject = func(offset int64, record string, cause error) bool {
				if s.Sampling { // which leaves the complaint to the map
					return true
				}
				var zero T
				r.rejected, r.refusal = record, unreadable(cause)
				return yield(offset, zero)
			}
			if err := f.Read(split, yield); err != nil || !isCompressed || s.Sampling || r.closed {
				return err
			}
			// The checksum comes last, and a format may know of its own end without reading that far.
			_, err := io.Copy(io.Discard, split.Reader)
			return err
		})
	})
	return r
}

// around widens a window of a sample, which may lie anywhere, to the starts on either side of it.
func (f InputFormat[T]) around(s engine.Source, known map[string][]int64) (taskwire.Piece, error) {
	window := s.Piece
	starts := known[window.Name]
	if len(starts) == 0 || starts[len(starts)-1] != window.FileSize {
		s.Piece.Offset, s.Piece.Length = 0, window.FileSize
		within, err := f.findStarts(s)
		if err != nil {
			return window, err
		}
		starts = slices.Concat([]int64{0}, within, []int64{window.FileSize})
		clear(known) // a file's windows come in a row
		known[window.Name] = starts
	}
	after, _ := slices.BinarySearch(starts, window.Offset+1)
	end, _ := slices.BinarySearch(starts, window.Offset+window.Length)
	window.Offset, window.Length = starts[after-1], starts[end]-starts[after-1]
	return window, nil
}

type customReader[T any] struct {
	next        func() (int64, T, bool)
	stop        func()
	offset, end int64 // a record from end on is more than a sample needs
	err         error
	rejected    string // the record that refusal is about
	refusal     error
	closed      bool
}

func (r *customReader[T]) Next() (record T, ok bool) {
	if r.offset >= r.end {
		return record, false
	}
	offset, record, ok := r.next()
	if ok {
		r.offset = offset
	}
	return record, ok && r.refusal == nil
}

func (r *customReader[T]) Resume() (record string, ok bool) {
	ok, r.refusal = r.refusal != nil, nil
	return r.rejected, ok
}

func (r *customReader[T]) Start() int64 { return r.offset }
func (r *customReader[T]) Err() error   { return cmp.Or(r.refusal, r.err) }

func (r *customReader[T]) Close() {
	r.closed = true
	r.stop()
}
