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

// divisions has the division of each of a stage's feeds. Those beyond its end are divided at any byte.
type divisions []taskwire.Division

func (t *attempt) divisions(program taskwire.Result) divisions {
	d := make(divisions, len(t.feeds))
	for i, feed := range t.feeds {
		d[i] = program.DivisionOf(feed.Source)
	}
	return d
}

func (d divisions) of(f location.File) taskwire.Division {
	if f.Feed >= len(d) {
		return taskwire.Division{}
	}
	return d[f.Feed]
}

func findsStarts(d taskwire.Division) bool { return d.Lines > 0 || d.Own }

// layout lays out the files that there is a reason to read. A compressed file of no bytes is among them, since it is truncated.
func (l listing) layout(divided divisions) layout {
	files := make([]location.File, 0, len(l.files))
	for _, f := range l.files {
		d := divided.of(f)
		whole := d.WholeFiles || wire.CompressionOf(f.Name) != ""
		if f.Size > 0 || !f.Unfinished && (whole || d.OneFile && d.Lines == 0) {
			f.Whole = whole || f.Whole || findsStarts(d)
			files = append(files, f)
		}
	}
	return newLayout(files)
}

// divide shares the files out, as the job's program asks, among maps that run in that many slots.
func (t *attempt) divide(ctx context.Context, listed listing, d divisions, task taskwire.Task, slots int) (s share, err error) {
	l := listed.layout(d)
	if l.edges, err = t.findEdges(ctx, l, d, task); err != nil {
		return s, err
	}
	if s, err = listed.split(l, d, t.job.Spec.SplitSize, slots); err != nil {
		return s, blame(wire.Hopeless, err)
	}
	return s, nil
}

// split shares out a layout of the files by their sizes.
func (l listing) split(laid layout, d divisions, size int64, slots int) (s share, err error) {
	breaks := append(laid.groupStarts(l.feeds), laid.demandedStarts(d)...)
	if size == 0 {
		breaks = append(breaks, l.stripes.starts(laid)...)
	}
	slices.Sort(breaks)
	s = share{Files: laid.files, layout: laid}
	s.Bounds, err = laid.split(size, slots, slices.Compact(breaks)...)
	return s, err
}

// demandedStarts gives the positions at which the program wants a map to begin, however small that leaves the last.
func (l layout) demandedStarts(divided divisions) (starts []int64) {
	for i, f := range l.files {
		if d := divided.of(f); d.OneFile || d.Lines > 0 {
			starts = append(append(starts, l.starts[i]), l.edges[l.edgesUpTo(l.starts[i]):l.edgesUpTo(l.starts[i+1])]...)
		}
	}
	return starts
}

// findEdges has the job's program say where splits may begin, in the files of the sources that decide that for themselves.
func (t *attempt) findEdges(ctx context.Context, l layout, d divisions, task taskwire.Task) (edges []int64, err error) {
	source := func(file int) int { return t.feeds[l.files[file].Feed].Source }
	for first, end := 0, 0; first < len(l.files); first = end {
		for end < len(l.files) && source(end) == source(first) {
			end++
		}
		if !findsStarts(d.of(l.files[first])) {
			continue
		}
		task.FindStarts, task.InputBytes = true, location.Sum(l.files[first:end]).Bytes
		for ; first < end; first += maxPieces {
			found, err := t.findEdgesIn(ctx, l, first, min(first+maxPieces, end), task)
			if err != nil {
				return nil, err
			}
			if edges = append(edges, found...); len(edges) >= wire.MaxMaps {
				return nil, blame(wire.Hopeless, wire.Errorf(wire.Invalid, "the input needs more than the %d maps that a job may have", wire.MaxMaps).
					Fix("Give each map more lines or a longer range, or the job fewer files."))
			}
		}
	}
	slices.Sort(edges)
	return slices.Compact(edges), nil
}

func (t *attempt) findEdgesIn(ctx context.Context, l layout, first, end int, task taskwire.Task) (edges []int64, err error) {
	spans := l.spans(l.starts[first], l.starts[end])
	report, err := t.executeOver(ctx, spans, taskproc.Attempt{Task: task})
	if err != nil {
		return nil, err
	}
	for _, start := range report.Result.Starts {
		if start.Piece < 0 || start.Piece >= int64(len(spans)) || start.Offset < 0 || start.Offset >= max(spans[start.Piece].length, 1) {
			return nil, blame(wire.Failed, errors.New("the program put the start of a map outside its input"))
		}
		if start.Offset > 0 {
			edges = append(edges, l.starts[first+int(start.Piece)]+wire.TextSize(spans[start.Piece].file.Name, start.Offset))
		}
	}
	return edges, nil
}

// programFormat is a [location.Format] that asks the job's program about one of its sources.
type programFormat struct {
	attempt *attempt
	source  int
}

func (p programFormat) Division(ctx context.Context) (taskwire.Division, error) {
	result, err := p.ask(ctx)
	return result.DivisionOf(p.source), err
}

func (p programFormat) FindEnd(ctx context.Context, f location.File) (int64, error) {
	result, err := p.ask(ctx, span{f, 0, f.Size})
	if err == nil && (result.End < 0 || result.End > f.Size) {
		err = blame(wire.Failed, errors.New("the program put the end of a record outside its input"))
	}
	return result.End, err
}

func (p programFormat) ask(ctx context.Context, spans ...span) (taskwire.Result, error) {
	task, err := p.attempt.unplannedTask(0)
	if err != nil {
		return taskwire.Result{}, err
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
