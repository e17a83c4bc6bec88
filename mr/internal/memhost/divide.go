package memhost

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// input is a file as one of a stage's sources reads it.
type input struct {
	File
	source int
}

// planStage gives a piece for each map, the text of its file, and the range cuts.
func (j *job) planStage(base taskwire.Task, inputs []input) (pieces []taskwire.Piece, texts []string, cuts [][]byte, ok bool) {
	ask := func(task taskwire.Task, pieces []taskwire.Piece, texts []string) (taskwire.Result, bool) {
		task.Pieces = pieces
		return j.attempt(wire.PlanTask, 0, task, &Host{Texts: texts})
	}
	formats, ok := ask(base, nil, nil)
	j.Suffix = formats.Suffix
	for _, in := range inputs {
		division, bounds := formats.DivisionOf(in.source), []int64{0}
		size := int64(len(in.Text))
		whole := taskwire.Piece{Source: in.source, Name: in.Name, FileSize: size, Length: size}
		switch {
		case !ok:
			return nil, nil, nil, false
		case division.Lines > 0 || division.Own:
			task := base
			task.FindStarts = true
			var found taskwire.Result
			found, ok = ask(task, []taskwire.Piece{whole}, []string{in.Text})
			for _, start := range found.Starts {
				// A format may name every record as a start.
				if division.Lines > 0 || division.OneFile || start.Offset-bounds[len(bounds)-1] >= j.plan.SplitSize {
					bounds = append(bounds, start.Offset)
				}
			}
		case !division.WholeFiles:
			for offset := j.plan.SplitSize; offset < size; offset += j.plan.SplitSize {
				bounds = append(bounds, offset)
			}
		}
		if size > 0 || division.WholeFiles || division.OneFile || wire.CompressionOf(in.Name) != "" {
			bounds = append(bounds, size)
		}
		for i, end := range bounds[1:] {
			whole.Offset, whole.Length = bounds[i], end-bounds[i]
			pieces, texts = append(pieces, whole), append(texts, in.Text)
		}
	}
	if !ok {
		return nil, nil, nil, false
	}
	sampled, ok := ask(base, slices.Clone(pieces), texts)
	return pieces, texts, sampled.Cuts, ok
}
