package runner

import (
	"context"
	"fmt"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

const detailVersion = 1

// detail is the part of a plan that only workers read.
type detail struct {
	Version     int             `msgpack:"version"`
	Files       []location.File `msgpack:"files"`  // none is empty
	Bounds      []int64         `msgpack:"bounds"` // with the files end to end, map i reads from Bounds[i] to Bounds[i+1]
	Cuts        [][]byte        `msgpack:"cuts"`
	SortBuffer  int64           `msgpack:"sort_buffer"`
	MergeFactor int             `msgpack:"merge_factor"`

	layout layout // of Files
}

func (t *attempt) plan(ctx context.Context, output location.Output) error {
	spec := t.job.Spec
	d := &detail{Version: detailVersion, MergeFactor: spec.Settings.MergeFactor}
	var err error
	if d.Files, err = t.list(ctx); err != nil {
		return ofLocation(err)
	}
	d.layout = newLayout(d.Files)
	if d.Bounds, err = d.layout.split(spec.SplitSize, t.Fleet.Slots); err != nil {
		return blame(wire.Hopeless, err)
	}
	plan := wire.Plan{Maps: len(d.Bounds) - 1, InputBytes: d.layout.size()}
	if plan.Reducers, err = chooseReducers(spec.Reducers, plan.InputBytes, t.Fleet.Slots); err != nil {
		return blame(wire.Hopeless, err)
	}
	plan.TaskMemory, d.SortBuffer = chooseMemory(spec.Settings.SortBuffer, t.Fleet.SlotMemory)

	// The program runs even if it samples nothing: one that cannot work fails here, once, and not in every map.
	report, err := t.executeOver(ctx, d.layout.sample(plan.Reducers), taskproc.Attempt{Task: t.task(plan, d)})
	if err != nil {
		return err
	}
	if d.Cuts = report.Result.Cuts; len(d.Cuts) >= plan.Reducers {
		return blame(wire.Failed, fmt.Errorf("the program chose %d range cuts for %d reducers", len(d.Cuts), plan.Reducers))
	}

	defer t.keepAlive()()
	if plan.Detail, err = blob.Save(ctx, t.runner.config.Chunks, t.owner(wire.ForControl), d); err != nil {
		return nodeFault("store the job's plan", err)
	}
	// Last, so that a job that cannot be planned leaves nothing beside its output.
	if err := output.Stage(ctx); err != nil {
		return ofLocation(err)
	}
	t.outcome.Plan = &plan
	return nil
}

// list fixes the files of all the job's inputs, less the empty ones.
func (t *attempt) list(ctx context.Context) ([]location.File, error) {
	var all []location.File
	for i := range t.job.Spec.Inputs {
		input, err := t.runner.access.Input(t.job, i, t)
		if err != nil {
			return nil, err
		}
		listed, err := input.List(ctx, t.meter.Pulse)
		if err != nil {
			return nil, err
		}
		for _, f := range listed {
			if f.Size > 0 {
				all = append(all, f)
			}
		}
	}
	return all, nil
}
