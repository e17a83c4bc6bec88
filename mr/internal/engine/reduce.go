package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"mrnode/mr/internal/run"
)

func (a *Attempt) runReduce() error {
	if a.stage.Reduce == nil {
		return errChanged("the program's stage has no reducer")
	}
	runs, buffered, err := a.sortedRuns()
	if err != nil {
		return err
	}
	merging := a.merging()
	if !buffered {
		a.engine.region.Release() // maps are over, as a rule
	}
	if !buffered && !a.stage.SortValues {
		memory := a.Task.Memory // there is no sort buffer beside the heap
		a.engine.heap.fit(memory)
		if a.sortsLate() {
			memory -= a.asideBuffer()
		}
		merging.Memory = max(merging.Memory, min(a.Task.Memory/3, spareIn(memory)/2))
	}
	if runs, err = merging.Narrow(a.engine.Audit.recombine(merging, runs)); err != nil {
		return err
	}
	defer run.Close(runs)
	merging.Grouped = a.stage.OrderGroups
	group := &Group{attempt: a, merger: merging.Open(runs), count: &a.counts.reduceInputRecords, reducing: true, same: a.stage.sameGroup(), byOrder: merging.Grouped}
	if a.stage.SortValues && a.stage.Width != 0 {
		group.sorted = &sortedValues{attempt: a}
		defer group.sorted.reset()
	}
	if err := a.openPart(); err != nil {
		return err
	}
	err = a.stage.Reduce(a, group, a.part)
	// Values that ended early may be why the user's function failed, so their error comes first.
	return cmp.Or(group.Err(), a.writeErr, err)
}

func (a *Attempt) hostRuns() []run.Run {
	var done int64
	runs := make([]run.Run, len(a.Task.Runs))
	for i, r := range a.Task.Runs {
		runs[i] = run.Run{Largest: cmp.Or(r.Largest, run.Largest(r.Blocks, r.Bytes)), Next: func() (run.Block, error) {
			a.engine.heap.keepUp()
			block, err := a.host.NextBlock(i)
			if errors.Is(err, io.EOF) && r.Blocks > 0 {
				return run.Block{}, fmt.Errorf("a map's output ended %d blocks early", r.Blocks)
			}
			r.Blocks--
			done += int64(len(block))
			a.pulse.reach(done)
			return run.Block{Data: block}, err
		}}
	}
	return runs
}
