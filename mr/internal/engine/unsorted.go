package engine

import (
	"cmp"
	"slices"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

// sortsLate reports whether each map is free to leave its output unsorted. It then keeps a block for every reducer in memory.
func (a *Attempt) sortsLate() bool {
	s, beside := a.stage, heapBeside(a.Task)
	return a.Task.SortLate && (s.Combiner == nil || s.Fold != nil) && !s.Presorts && !s.SortValues && s.StemSize == nil &&
		a.rooms() <= min(min(a.Task.SortBuffer, beside)/4*3, beside-leastBeside+leastSpare/2)
}

// rooms is the memory for those blocks, which the heap does without.
func (a *Attempt) rooms() int64 { return int64(a.Task.Reducers) * run.UnsortedRoom }

// asideBuffer is the sort buffer for one run, while a merge holds blocks of the others.
func (a *Attempt) asideBuffer() int64 { return a.Task.SortBuffer / 2 }

// sortedRuns gives a reduce's input as runs that are all sorted, and says whether they keep the sort buffer in use.
// Maps mostly choose alike, so the largest run decides: all go through the buffer together, or only those that need it.
func (a *Attempt) sortedRuns() (runs []run.Run, buffered bool, err error) {
	if a.byStems() {
		return []run.Run{a.regrouped(a.hostRuns())}, true, nil
	}
	if runs = a.hostRuns(); len(runs) == 0 || !a.sortsLate() {
		return runs, false, nil
	}
	largest := slices.Index(a.Task.Runs, slices.MaxFunc(a.Task.Runs, func(a, b taskwire.Run) int { return cmp.Compare(a.Bytes, b.Bytes) }))
	if runs[largest], buffered = run.Peek(runs[largest]); buffered {
		all, err := a.sortRuns(runs)
		return []run.Run{all}, true, err
	}
	for i, r := range runs {
		runs[i] = a.sortedOnDemand(r)
	}
	return runs, false, nil
}

// lateSorter does not combine, since keys that hardly repeat would not repay it.
func (a *Attempt) lateSorter(size int64) (*sorter.Sorter, error) {
	config := a.sorting(&a.engine.region)
	config.Size, config.Merging.Combine = size, nil
	return sorter.New(config)
}

// sortRuns reads runs into the sort buffer, which is in use until the result is closed.
func (a *Attempt) sortRuns(runs []run.Run) (run.Run, error) {
	s, err := a.lateSorter(a.Task.SortBuffer)
	if err != nil {
		return run.Run{}, err
	}
	for _, r := range runs {
		if err := s.AddRun(r); err != nil {
			s.Close()
			return run.Run{}, err
		}
	}
	sorted := run.Pull(taskwire.BlockSize, s.Finish)
	stop := sorted.Close
	sorted.Close = func() { stop(); s.Close() }
	return sorted, nil
}

// sortedOnDemand gives a run that, if it proves unsorted when it is first read, is sorted into a spill.
func (a *Attempt) sortedOnDemand(r run.Run) run.Run {
	checked := false
	return run.Run{Largest: r.Largest, Close: func() { run.Close([]run.Run{r}) }, Next: func() (run.Block, error) {
		if !checked {
			var unsorted bool
			checked = true
			if r, unsorted = run.Peek(r); unsorted {
				spilled, err := a.sortAside(r)
				if err != nil {
					return run.Block{}, err
				}
				r = spilled
			}
		}
		return r.Next()
	}}
}

func (a *Attempt) sortAside(r run.Run) (run.Run, error) {
	a.engine.heap.fit(a.Task.Memory - a.asideBuffer())
	defer a.engine.heap.fit(a.Task.Memory)
	defer a.engine.region.Release()
	s, err := a.lateSorter(a.asideBuffer())
	if err != nil {
		return run.Run{}, err
	}
	defer s.Close()
	if err := s.AddRun(r); err != nil {
		return run.Run{}, err
	}
	return a.disk.Spill(s.Finish)
}
