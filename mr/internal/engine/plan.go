package engine

import (
	"bytes"
	"cmp"
	"slices"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// A sample is many small windows, evenly spaced, so that it is fair to sorted input too.
const (
	windowSize        = 4 << 10
	windowsPerReducer = 64
	minWindows        = 256
	maxWindows        = 16 << 10
	maxCut            = 4 << 10 // bytes; keys that agree for longer go to one reducer
)

// runPlan answers a list or plan task.
func (a *Attempt) runPlan() (result taskwire.Result, err error) {
	for _, input := range a.stage.Inputs {
		result.Divisions = append(result.Divisions, input.Division)
	}
	if !a.Task.MapOnly || a.stage.Reduce == nil {
		result.Suffix = a.stage.Suffix
	}
	result.Suffix += a.partCompression().Suffix()
	switch {
	case a.Task.FindStarts:
		result.Starts, err = a.findStarts()
	case a.Task.FindEnd:
		result.End, err = a.findEnd()
	case len(a.Task.Cuts) > 0:
		result.Cuts = a.stage.sorted(a.Task.Cuts)
	default:
		result.Cuts, result.Weights, err = a.plan()
	}
	return result, err
}

// sorted puts keys from several nodes' samples in the job's order, which only its program knows.
func (s *Shuffle) sorted(keys [][]byte) [][]byte {
	if s.Order == nil {
		return slices.SortedFunc(slices.Values(keys), bytes.Compare)
	}
	return slices.SortedFunc(slices.Values(keys), func(a, b []byte) int { return s.Order.Compare(run.View(a), run.View(b)) })
}

// plan maps a sample of the input, and cuts its keys into ranges that hold equally many bytes.
// It also weighs the ranges, as [taskwire.Result.Weights] has it.
func (a *Attempt) plan() (cuts [][]byte, weights []float64, err error) {
	if !a.stage.TotalOrder || a.Task.Reducers <= 1 || a.Task.MapOnly {
		return nil, nil, nil
	}
	a.Task.Skipping.Uncombined = a.Task.Skipping.Budget > 0 // a sample leaves a failure of the combiner to the maps
	if err := a.openSorter(sorter.Partitioner{Count: 1}); err != nil {
		return nil, nil, err
	}
	defer a.sorter.Close()
	sampled, err := a.mapSample()
	if err != nil {
		return nil, nil, err
	}
	// The sample is read twice, to weigh it and to cut it, and may not fit in memory.
	var weight int64
	sample, err := a.disk.Spill(func(sink run.Sink) error {
		sorted := run.Pull(taskwire.BlockSize, a.sorter.Finish)
		weighing := run.Merging{Width: a.stage.Width, Combine: func(m *run.Merger, w *run.Writer) error {
			for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
				weight += weigh(m.Key, values)
				w.Put(m.Key, values)
			}
			return nil
		}}
		return weighing.Merge([]run.Run{sorted}, sink)
	})
	if err != nil {
		return nil, nil, err
	}
	defer sample.Close()
	cuts, weights, err = a.stage.cut(a.merging().Open([]run.Run{sample}), weight, cmp.Or(a.Task.Ranges, a.Task.Reducers))
	for i := range weights {
		weights[i] /= float64(max(sampled, 1))
	}
	return cuts, weights, err
}

// weigh gives the size of records as lines of output, roughly.
func weigh(key string, values run.Values) int64 {
	return values.Count*int64(len(key)+1) + int64(len(values.Data))
}

// mapSample maps windows of the input, and says how many bytes they cover.
func (a *Attempt) mapSample() (sampled int64, err error) {
	count := min(max(a.Task.Reducers*windowsPerReducer, minWindows), maxWindows)
	windows := a.fromStarts(spreadWindows(a.Task.Pieces, count))
	for _, window := range slices.Concat(windows...) {
		sampled += wire.TextSize(window.Name, window.Length)
	}
	return sampled, a.mapped(a.stage.Map(a, a.openFeed(windows), a.sorter))
}

// fromStarts replaces the windows of each file that cannot be entered in the middle with one at its start.
func (a *Attempt) fromStarts(windows [][]taskwire.Piece) [][]taskwire.Piece {
	var first *taskwire.Piece
	for i, own := range windows {
		whole := a.stage.Inputs[a.Task.Pieces[i].Source].Division.WholeFiles
		if len(own) == 0 || !whole && wire.CompressionOf(own[0].Name) == "" {
			continue
		}
		if windows[i] = nil; first == nil || first.Name != own[0].Name || first.Source != own[0].Source {
			windows[i] = []taskwire.Piece{{Source: own[0].Source, Name: own[0].Name, FileSize: own[0].FileSize}}
			first = &windows[i][0]
		}
		for _, window := range own {
			first.Length += window.Length
		}
		if whole {
			first.Length = first.FileSize
		}
	}
	return windows
}

// spreadWindows gives the parts of each piece that about count windows cover.
func spreadWindows(pieces []taskwire.Piece, count int) [][]taskwire.Piece {
	var total int64
	for _, piece := range pieces {
		total += piece.Length
	}
	step := max(total/int64(count), windowSize)
	windows := make([][]taskwire.Piece, len(pieces))
	var start int64 // of the next window, from the start of the piece; it may have begun in an earlier one
	for i, piece := range pieces {
		for ; start < piece.Length; start += step {
			window := piece
			window.Offset += max(start, 0)
			window.Length = min(start+windowSize, piece.Length) - max(start, 0)
			windows[i] = append(windows[i], window)
			if start+windowSize > piece.Length {
				break
			}
		}
		start -= piece.Length
	}
	return windows
}

// cut chooses where each range but the first starts, in a sample of that weight. Each range aims at an equal
// share of what is left, so a key that outweighs its share does not leave the next ranges empty.
func (s *Shuffle) cut(sample *run.Merger, size int64, ranges int) (cuts [][]byte, weights []float64, err error) {
	weights = make([]float64, ranges)
	var previous string
	var filled int64
	for len(cuts) < ranges-1 && sample.NextKey() {
		var weight int64
		for values := sample.NextValues(); values.Count > 0; values = sample.NextValues() {
			weight += weigh(sample.Key, values)
		}
		if filled > 0 && filled+weight/2 > size/int64(ranges-len(cuts)) {
			if key, ok := s.between(previous, sample.Key); ok {
				weights[len(cuts)] = float64(filled)
				cuts, size, filled = append(cuts, []byte(key)), size-filled, 0
			}
		}
		previous, filled = sample.Key, filled+weight
	}
	weights[len(cuts)] = float64(size)
	for last := s.cutAt(previous); len(cuts) < ranges-1; {
		cuts = append(cuts, []byte(last))
	}
	return cuts, weights, sample.Err()
}

// between gives a cut that is above low and not above high, unless they must stay together.
func (s *Shuffle) between(low, high string) (cut string, ok bool) {
	if same := s.sameGroup(); same != nil || s.Order != nil {
		cut = s.cutAt(high)
		return cut, cut != "" && (same == nil || !same(low, high))
	}
	shared := 0
	for shared < len(low) && low[shared] == high[shared] {
		shared++
	}
	return s.cutAt(high[:shared+1]), true
}

// cutAt gives a cut at or before the start of a key's group. The empty one is no cut.
func (s *Shuffle) cutAt(key string) string {
	switch {
	case s.decodesCuts() && len(key) > maxCut:
		return ""
	case s.GroupPrefix != nil && !s.decodesCuts() && key != "":
		key = s.GroupPrefix(key)
	}
	return key[:min(len(key), maxCut)]
}

// decodesCuts reports whether cuts are given to the job's functions, so that each must be a whole key.
func (s *Shuffle) decodesCuts() bool { return s.Order != nil || s.SameGroup != nil }
