package engine

import (
	"mrnode/mr/internal/lines"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// findStarts reads the task's pieces, which are whole files, for the places within them at which another map starts.
func (a *Attempt) findStarts() (starts []taskwire.Cursor, err error) {
	var done int64
	for i := range a.Task.Pieces {
		if starts, err = a.appendStarts(starts, i); err != nil {
			return nil, err
		}
		done += a.Task.Pieces[i].Length
		a.pulse.reach(done)
	}
	return starts, nil
}

func (a *Attempt) appendStarts(starts []taskwire.Cursor, index int) ([]taskwire.Cursor, error) {
	file, err := a.host.Input(index)
	if err != nil {
		return nil, err
	}
	file = pacedFile{file, &a.engine.heap}
	piece := a.Task.Pieces[index]
	input := &a.stage.Inputs[piece.Source]
	if input.FindStarts != nil {
		offsets, err := input.FindStarts(Source{Attempt: a, File: file, Piece: piece})
		if err == nil && len(starts)+len(offsets) > wire.MaxMaps {
			err = wire.Errorf(wire.Invalid, "the input's format has more splits than the %d maps that a job may have", wire.MaxMaps).Fix("Make them larger.")
		}
		if err != nil {
			return nil, placed(piece.Name, err, false)
		}
		for _, offset := range offsets {
			starts = append(starts, taskwire.Cursor{Piece: int64(index), Offset: offset})
		}
		return starts, nil
	}
	perTask := input.Division.Lines
	if perTask == 0 {
		return starts, nil
	}
	r := lines.Open(file, piece, lines.Options{Format: a.Task.Format})
	defer r.Close()
	for count := 0; ; count++ {
		if _, ok := r.Next(); !ok {
			break
		}
		a.tick()
		switch {
		case count == 0 || count%perTask != 0:
		case wire.CompressionOf(piece.Name) != "":
			r.Fail(wire.Errorf(wire.Invalid, "a compressed file cannot be divided into tasks of %d lines", perTask).Fix("Decompress it first."))
		case len(starts) == wire.MaxMaps:
			r.Fail(wire.Errorf(wire.Invalid, "tasks of %d lines need more than the %d maps that a job may have", perTask, wire.MaxMaps).
				Fix("Give mr.NLines a larger number."))
		default:
			starts = append(starts, taskwire.Cursor{Piece: int64(index), Offset: r.Offset})
		}
	}
	if r.Err() != nil {
		return nil, &Blame{Err: r.Err(), At: atOffset(piece.Name, r.Offset)}
	}
	return starts, nil
}

// EndFinder is given the tail of a file that is still being written, and says where the last whole record ends,
// unless no record starts there. Whatever it cannot read it takes for whole, so that a map refuses that.
type EndFinder func(Source) (end int64, found bool)

// findEnd looks at ever longer tails of the task's file.
func (a *Attempt) findEnd() (int64, error) {
	if len(a.Task.Pieces) == 0 {
		return 0, nil
	}
	file, err := a.host.Input(0)
	if err != nil {
		return 0, err
	}
	tail := a.Task.Pieces[0]
	findEnd := a.stage.Inputs[tail.Source].FindEnd
	for length := int64(windowSize); findEnd != nil; length *= 4 {
		tail.Length = min(length, tail.FileSize)
		tail.Offset = tail.FileSize - tail.Length
		if end, found := findEnd(Source{Attempt: a, File: file, Piece: tail}); found {
			return end, nil
		}
		if tail.Offset == 0 {
			break
		}
		a.tick()
	}
	return tail.FileSize, nil
}
