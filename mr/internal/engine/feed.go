package engine

import (
	"errors"
	"io"
	"sync/atomic"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Feed is the input of a map: its pieces, or the windows of them that make a sample.
type Feed struct {
	attempt *Attempt
	windows [][]taskwire.Piece // for each piece, what is left to read of it
	index   int                // of the piece that is being read, or is next
	file    io.ReaderAt        // of that piece, once it is open
	err     error

	piece  *taskwire.Piece // nil unless a source is being read
	stored *meteredFile    // if the piece is compressed, so that its offsets do not tell how far the map is
	before int64           // the size of the pieces that are done
}

// openFeed gives the task's pieces whole, unless it is given windows of each.
func (a *Attempt) openFeed(windows [][]taskwire.Piece) *Feed {
	if windows == nil {
		for i := range a.Task.Pieces {
			windows = append(windows, a.Task.Pieces[i:i+1])
		}
	}
	a.feed = &Feed{attempt: a, windows: windows}
	return a.feed
}

// Peek says which of the stage's inputs the next source belongs to, if there is one.
func (f *Feed) Peek() (input int, ok bool) {
	f.leave()
	for ; f.index < len(f.windows) && len(f.windows[f.index]) == 0; f.index++ {
		f.file, f.before = nil, f.before+f.attempt.Task.Pieces[f.index].Length
		f.attempt.pulse.reach(f.before)
	}
	if f.index == len(f.windows) || f.err != nil || f.attempt.TrialOver() {
		return 0, false
	}
	return f.attempt.Task.Pieces[f.index].Source, true
}

// Next gives the next source, whose file is valid until the next call. If one cannot be opened the sources
// end early, and the task fails for that reason whatever its function returns.
func (f *Feed) Next() (Source, bool) {
	if _, ok := f.Peek(); !ok {
		return Source{}, false
	}
	a := f.attempt
	if f.file == nil {
		if f.file, f.err = a.host.Input(f.index); f.err != nil {
			return Source{}, false
		}
	}
	source := Source{Attempt: a, File: pacedFile{f.file, &a.engine.heap}, Piece: f.windows[f.index][0], Sampling: a.sampling()}
	f.piece, f.windows[f.index] = &a.Task.Pieces[f.index], f.windows[f.index][1:]
	a.cursor.Offset, a.cursor.Piece = source.Piece.Offset, int64(f.index)
	if f.stored = nil; wire.CompressionOf(f.piece.Name) != "" {
		f.stored = &meteredFile{ReaderAt: source.File}
		source.File = f.stored
	}
	return source, true
}

func (f *Feed) leave() { f.piece, f.attempt.cursor.Piece = nil, -1 }

// Take notes that so many records, from that offset on, are about to be mapped.
// While the attempt is [Attempt.Skipping], [Feed.Admit] takes its place.
func (f *Feed) Take(offset, records int64) {
	a := f.attempt
	a.cursor.Offset = offset
	a.counts.mapInputRecords += records
	a.tick()
}

// Admit is like Take for one record, and reports whether it is to be mapped. The text is for the log of those that are not.
func (f *Feed) Admit(offset int64, text func() string) bool {
	f.Take(offset, 1)
	return f.attempt.admit(text)
}

// done says how many bytes of the input are consumed.
func (f *Feed) done() int64 {
	switch {
	case f.piece == nil:
		return f.before
	case f.stored != nil:
		return f.before + min(f.stored.reached.Load(), f.piece.Length)
	}
	return f.before + min(f.attempt.cursor.Offset-f.piece.Offset, f.piece.Length)
}

// Read runs a user's function over the records of a source, and blames what goes wrong on the present one.
func (f *Feed) Read(source Source, mapper Mapper) error {
	err := f.read(source, mapper)
	// A sample leaves a record that the function fails on to its map, whose failure the job may tolerate.
	if blame, ok := errors.AsType[*Blame](err); ok && blame.User && source.Sampling && f.attempt.EmitErr() == nil {
		return nil
	}
	return err
}

func (f *Feed) read(source Source, mapper Mapper) (err error) {
	a := f.attempt
	r, mapRecords := mapper(source)
	defer r.Close()
	defer func() {
		switch cause := recover(); {
		case a.EmitErr() != nil:
			err = a.EmitErr()
			if _, blamed := errors.AsType[*Blame](err); !blamed && wire.HasCode(err, wire.Invalid) {
				err = &Blame{Err: err, At: a.atRecord(), User: a.writeErr == nil}
			}
		case cause != nil || err != nil:
			err = userError(a.atRecord(), err, cause)
		case r.Err() != nil:
			err = f.Unreadable(r)
		}
	}()
	return mapRecords()
}

// Unreadable gives the error of a reader of the present source, with the place at which it stopped.
func (f *Feed) Unreadable(r Reader) error {
	f.attempt.cursor.Offset = r.Start()
	return placed(f.attempt.atRecord(), r.Err(), false)
}

// Resume skips the record at which a reader has stopped, if that can be done, and reports whether to read on.
func (f *Feed) Resume(r Reader) bool {
	resumer, ok := r.(Resumer)
	cause, offset := r.Err(), r.Start()
	if !ok || cause == nil {
		return false
	}
	record, ok := resumer.Resume()
	if text := func() string { return record }; ok && f.Admit(offset, text) {
		f.attempt.skip(wire.AsError(cause), text)
	}
	return ok
}

// meteredFile notes how far it has been read, by any goroutine.
type meteredFile struct {
	io.ReaderAt
	reached atomic.Int64
}

func (m *meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	m.reached.Store(offset)
	return m.ReaderAt.ReadAt(p, offset)
}
