package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/taskproc"
)

// A sample that is to be merged has many ranges to a reducer, so that a merged cut is out by a small part of a share.
const (
	rangesPerReducer = 16
	minRanges        = 512
	maxRanges        = 4096
)

// sample says how the keys of some input are spread. It is empty if the job does not need range cuts.
type sample struct {
	Cuts    [][]byte  `msgpack:"cuts"`    // the least key of each range but the first
	Weights []float64 `msgpack:"weights"` // the bytes of map output that the whole input is expected to give each range
}

// sample has the job's program map a little of the input, and keeps only where the keys fell.
func (t *attempt) sample(ctx context.Context, l layout, task taskwire.Task) (sample, taskwire.Result, error) {
	task.Ranges = min(max(task.Reducers*rangesPerReducer, minRanges), maxRanges)
	report, err := t.executeOver(ctx, l.sample(task.Reducers), taskproc.Attempt{Task: task})
	s := sample{report.Result.Cuts, report.Result.Weights}
	if err != nil || len(s.Cuts) == 0 {
		return sample{}, report.Result, err
	}
	if len(s.Weights) != len(s.Cuts)+1 {
		return sample{}, report.Result, blame(wire.Failed, errors.New("the program did not weigh the ranges of its sample"))
	}
	for i := range s.Weights {
		s.Weights[i] *= float64(l.size())
	}
	return s, report.Result, nil
}

// keyOrder gives the job's order of the samples' cuts. It asks the program only if that is not the order of their bytes.
func (t *attempt) keyOrder(ctx context.Context, task taskwire.Task, samples []sample) (func(a, b []byte) int, error) {
	byBytes, size := true, 0
	for _, s := range samples {
		byBytes = byBytes && slices.IsSortedFunc(s.Cuts, bytes.Compare)
		for _, cut := range slices.CompactFunc(slices.Clone(s.Cuts), bytes.Equal) {
			if len(cut) > 0 {
				task.Cuts, size = append(task.Cuts, cut), size+len(cut)
			}
		}
	}
	if byBytes || size == 0 || size > wire.MaxMessage/2 { // in any order the cuts are right, if uneven
		return bytes.Compare, nil
	}
	report, err := t.executeOver(ctx, nil, taskproc.Attempt{Task: task})
	rank := map[string]int{}
	for i, cut := range report.Result.Cuts {
		rank[string(cut)] = i + 1 // after the empty one, which is no key
	}
	return func(a, b []byte) int { return cmp.Compare(rank[string(a)], rank[string(b)]) }, err
}

// mergeSamples gives the cuts that share out the samples' weight among reducers, or none if no sample has any.
// Each range aims at an equal share of what is left, so a key that outweighs its share does not leave the next ones empty.
func mergeSamples(samples []sample, reducers int, compare func(a, b []byte) int) [][]byte {
	type point struct {
		key    []byte
		weight float64
	}
	var points []point
	var left float64
	for _, s := range samples {
		for i, weight := range s.Weights {
			// The first range has no least key. Were it put below all others, it would be misplaced whenever nodes' keys do not overlap.
			points = append(points, point{s.Cuts[max(i-1, 0)], weight})
			left += weight
		}
	}
	if len(points) == 0 {
		return nil
	}
	slices.SortStableFunc(points, func(a, b point) int { return compare(a.key, b.key) })
	var cuts [][]byte
	var filled float64
	for i := 0; i < len(points) && len(cuts) < reducers-1; {
		key, weight := points[i].key, 0.0
		for ; i < len(points) && bytes.Equal(points[i].key, key); i++ {
			weight += points[i].weight
		}
		if filled > 0 && filled+weight/2 > left/float64(reducers-len(cuts)) {
			cuts, left, filled = append(cuts, key), left-filled, 0
		}
		filled += weight
	}
	for len(cuts) < reducers-1 {
		cuts = append(cuts, points[len(points)-1].key)
	}
	return cuts
}
