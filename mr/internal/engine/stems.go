package engine

import (
	"cmp"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/internal/stem"
	"mrnode/mr/wire/taskwire"
)

// byStems reports whether the task's pairs are shuffled as package stem has them. A sample needs whole keys.
func (a *Attempt) byStems() bool { return a.stage.StemSize != nil && !a.sampling() }

// Cutter gives what a map must emit to in place of its sorter, or nil if there is no such thing.
func (a *Attempt) Cutter() *stem.Cutter {
	if !a.byStems() {
		return nil
	}
	partitioner, _ := a.stage.partitioner(max(a.Task.Reducers, 1), a.Task.Cuts) // the sorter was opened with it
	return &stem.Cutter{To: a.sorter, Width: a.stage.Width, StemSize: a.stage.StemSize, Partitioner: partitioner}
}

// FailOnPanic is deferred around a partitioner that runs within an emit, so that its panic ends the task and skips no record.
func (a *Attempt) FailOnPanic() {
	if cause := recover(); cause != nil {
		a.writeErr = cmp.Or(a.writeErr, userError("", nil, cause))
	}
}

// regrouped makes one run, in the stage's own order and width, of runs of stems.
func (a *Attempt) regrouped(runs []run.Run) run.Run {
	half := func(region *sorter.Region) sorter.Config {
		config := a.sorting(region)
		config.Size /= 2
		return config
	}
	regrouping := stem.Regrouping{
		Segments: half(&a.engine.region), Pile: half(&a.engine.secondRegion),
		Room: min(mergeMemory(a.Task), a.Task.SortBuffer), SameGroup: a.stage.sameGroup(),
	}
	return run.Pull(taskwire.BlockSize, func(sink run.Sink) error {
		merging := stem.Merging(a.merging())
		runs, err := merging.Narrow(runs)
		if err != nil {
			return err
		}
		defer run.Close(runs)
		return regrouping.Write(merging.Open(runs), sink)
	})
}
