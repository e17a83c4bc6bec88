package engine

import (
	"errors"
	"io"
	"sync/atomic"

	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
)

func (a *Attempt) runMap() error {
	partitioner := sorter.Partitioner{Count: max(a.Task.Reducers, 1)}
	if a.job.TotalOrder {
		if partitioner.Cuts = a.Task.Cuts; len(partitioner.Cuts) != partitioner.Count-1 {
			return wire.Errorf(wire.Invalid, "the plan has %d range cuts for %d reducers", len(partitioner.Cuts), partitioner.Count).
				Fix("Make the program define the same job every time it starts.")
		}
	}
	if err := a.openSorter(partitioner); err != nil {
		return err
	}
	defer a.out.Close()
	mapper := a.job.Mapper(a, a.out)
	for i, piece := range a.Task.Pieces {
		file, err := a.host.Input(i)
		if err != nil {
			return err
		}
		if err := a.mapPiece(i, Source{Attempt: a, File: file, Piece: piece}, mapper); err != nil {
			return err
		}
		a.before += piece.Length
		a.pulse.reach(a.before)
	}
	err := a.out.Finish(func(partition int, block []byte) error {
		a.counts.mapOutputBytes += int64(len(block))
		a.pulse.report()
		return a.host.PutBlock(partition, block)
	})
	a.counts.mapInputBytes, a.counts.mapOutputRecords = a.before, a.out.Records()
	return err
}

func (a *Attempt) openSorter(partitioner sorter.Partitioner) (err error) {
	a.out, err = sorter.New(sorter.Config{
		Region: a.region, Size: a.Task.SortBuffer, Partitioner: partitioner, Merging: a.merging(), Pulse: a.mapPulse,
		Fold:      a.job.Fold,
		FoldPanic: func(key string, cause any) error { return userError(a.atKey(key), nil, cause) },
	})
	return err
}

// mapPiece maps records of one of the task's pieces.
func (a *Attempt) mapPiece(piece int, source Source, mapper Mapper) (err error) {
	a.piece = &a.Task.Pieces[piece]
	a.cursor.Offset, a.cursor.Piece = source.Piece.Offset, int64(piece)
	if a.stored = nil; wire.CompressionOf(a.piece.Name) != "" {
		a.stored = &meteredFile{ReaderAt: source.File}
		source.File = a.stored
	}
	r, mapRecords := mapper(source)
	defer r.Close()
	defer func() {
		switch cause := recover(); {
		case a.out.Err() != nil:
			err = a.out.Err()
			if _, placed := errors.AsType[*recordError](err); !placed && wire.HasCode(err, wire.Invalid) {
				err = userError(a.atRecord(), err, nil)
			}
		case cause != nil || err != nil:
			err = userError(a.atRecord(), err, cause)
		case r.Err() != nil:
			a.cursor.Offset = r.Start()
			err = &recordError{error: r.Err(), at: a.atRecord()}
		}
		a.piece, a.cursor.Piece = nil, -1
	}()
	return mapRecords()
}

// Take notes that the record at that offset is about to be mapped.
func (a *Attempt) Take(offset int64) {
	a.cursor.Offset = offset
	a.counts.mapInputRecords++
	if a.pulse.due.Load() {
		a.mapPulse()
	}
}

// EmitFailed reports whether mapping must stop because a record could not be stored.
func (a *Attempt) EmitFailed() bool { return a.out.Err() != nil }

func (a *Attempt) mapPulse() {
	if !a.pulse.due.Load() {
		return
	}
	if a.piece != nil {
		done := a.cursor.Offset - a.piece.Offset
		if a.stored != nil {
			done = a.stored.reached.Load()
		}
		a.pulse.done.Store(a.before + min(done, a.piece.Length))
	}
	a.pulse.beat()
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
