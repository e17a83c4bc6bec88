package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"mrnode/mr/internal/run"
)

func (a *Attempt) runReduce() error {
	runs, err := a.merging().Narrow(a.hostRuns())
	if err != nil {
		return err
	}
	defer run.Close(runs)
	m := run.NewMerger(a.job.Width, runs)
	group := &Group{attempt: a}
	if a.job.SortValues && a.job.Width != 0 {
		group.sorted = &sortedValues{attempt: a}
		defer group.sorted.reset()
	}
	out, err := a.openOutput()
	if err != nil {
		return err
	}
	err = a.reduceGroups(m, group, out)
	// Values that ended early may be why the user's function failed, so their error comes first.
	if err := cmp.Or(m.Err(), group.err, out.err, err); err != nil {
		return err
	}
	return out.finish()
}

func (a *Attempt) reduceGroups(m *run.Merger, group *Group, out *Output) (err error) {
	reduce := a.job.reducer(a, group, out)
	defer a.blameKey(&m.Key, &err)
	for err == nil && group.err == nil && out.err == nil && m.NextKey() {
		a.counts.reduceInputGroups++
		a.pulse.tick()
		group.start(m)
		err = reduce()
	}
	return err
}

func (a *Attempt) hostRuns() []run.Run {
	var done int64
	runs := make([]run.Run, len(a.Task.Runs))
	for i, r := range a.Task.Runs {
		runs[i] = run.Run{Largest: run.Largest(r.Blocks, r.Bytes), Next: func() (run.Block, error) {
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
