package runner

import (
	"context"
	"errors"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

// layout lays out the files that there is a reason to read. A compressed file of no bytes is among them, since it is truncated.
func (l listing) layout(d taskwire.Division) layout {
	files := make([]location.File, 0, len(l.files))
	for _, f := range l.files {
		if whole := d.WholeFiles || wire.CompressionOf(f.Name) != ""; whole && !f.Unfinished || f.Size > 0 {
			f.Whole = f.Whole || whole
			files = append(files, f)
		}
	}
	return newLayout(files)
}

// divide shares the files out, as the job's program asks, among maps that run in that many slots.
func (t *attempt) divide(ctx context.Context, listed listing, d taskwire.Division, task taskwire.Task, slots int) (s share, err error) {
	if d.Lines > 0 {
		l := listed.layout(d)
		bounds, err := t.findBounds(ctx, l, task)
		return share{Files: l.files, Bounds: bounds, layout: l}, err
	}
	if s, err = listed.split(t.job.Spec, d, slots); err != nil {
		return s, blame(wire.Hopeless, err)
	}
	return s, nil
}

// split shares the files out by their sizes.
func (l listing) split(spec wire.JobSpec, d taskwire.Division, slots int) (s share, err error) {
	s.layout = l.layout(d)
	s.Files = s.layout.files
	breaks := s.layout.groupStarts(spec)
	if spec.SplitSize == 0 {
		breaks = slices.Sorted(slices.Values(append(breaks, l.stripes.starts(s.layout)...)))
	}
	s.Bounds, err = s.layout.split(spec.SplitSize, slots, breaks...)
	return s, err
}

// findBounds has the job's program read all of the input and say where its splits begin. None takes in two files.
func (t *attempt) findBounds(ctx context.Context, l layout, task taskwire.Task) ([]int64, error) {
	bounds := slices.Clone(l.starts)
	task.FindStarts = true
	for first := 0; first < len(l.files) && len(bounds)-1 <= wire.MaxMaps; first += maxPieces {
		spans := l.spans(l.starts[first], l.starts[min(first+maxPieces, len(l.files))])
		report, err := t.executeOver(ctx, spans, taskproc.Attempt{Task: task})
		if err != nil {
			return nil, err
		}
		for _, start := range report.Result.Starts {
			if start.Piece < 0 || start.Piece >= int64(len(spans)) || start.Offset < 0 || start.Offset >= spans[start.Piece].length {
				return nil, blame(wire.Failed, errors.New("the program put the start of a map outside its input"))
			}
			bounds = append(bounds, l.starts[first+int(start.Piece)]+start.Offset)
		}
	}
	if len(bounds)-1 > wire.MaxMaps {
		return nil, blame(wire.Hopeless, wire.Errorf(wire.Invalid, "the input needs more than the %d maps that a job may have", wire.MaxMaps).
			Fix("Give mr.NLines a larger number, or the job fewer files."))
	}
	slices.Sort(bounds)
	return slices.Compact(bounds), nil
}

// programFormat is a [location.Format] that asks the job's program.
type programFormat struct{ attempt *attempt }

func (p programFormat) Division(ctx context.Context) (taskwire.Division, error) {
	result, err := p.ask(ctx)
	return result.DivisionOf(0), err
}

func (p programFormat) FindEnd(ctx context.Context, f location.File) (int64, error) {
	result, err := p.ask(ctx, span{f, 0, f.Size})
	if err == nil && (result.End < 0 || result.End > f.Size) {
		err = blame(wire.Failed, errors.New("the program put the end of a record outside its input"))
	}
	return result.End, err
}

func (p programFormat) ask(ctx context.Context, spans ...span) (taskwire.Result, error) {
	task, err := p.attempt.unplannedTask(newLayout(nil))
	if err != nil {
		return taskwire.Result{}, blame(wire.Hopeless, err)
	}
	task.FindEnd = true
	report, err := p.attempt.executeOver(ctx, spans, taskproc.Attempt{Task: task})
	if err != nil {
		err = programError{err}
	}
	return report.Result, err
}

// programError comes back by way of an input, and is no fault of that.
type programError struct{ error }
