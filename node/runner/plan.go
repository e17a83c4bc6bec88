package runner

import (
	"context"
	"fmt"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

// detailVersion is the version of what list and plan tasks store.
const detailVersion = 2

// detail is the part of a plan that only workers read.
type detail struct {
	Version     int                  `msgpack:"version"`
	Common      share                `msgpack:"common"`    // what any node can read
	Own         map[string]wire.Blob `msgpack:"own"`       // by node name: the share that only it reads, and only it loads
	Stretches   []stretch            `msgpack:"stretches"` // in the order of the maps
	Cuts        [][]byte             `msgpack:"cuts"`
	SortBuffer  int64                `msgpack:"sort_buffer"`
	MergeFactor int                  `msgpack:"merge_factor"`
	Suffix      string               `msgpack:"suffix,omitempty"` // of the names of the parts
}

func (t *attempt) plan(ctx context.Context, output location.Output) error {
	spec := t.job.Spec
	d := &detail{Version: detailVersion, MergeFactor: spec.Settings.MergeFactor, Own: map[string]wire.Blob{}}
	reports, err := t.loadReports(ctx)
	if err != nil {
		return err
	}
	listed, err := t.list(ctx, func(l wire.Location) bool { return l.Scheme != wire.Each })
	if err != nil {
		return ofLocation(err)
	}
	common := listed.layout(taskwire.Division{})
	plan, text := wire.Plan{InputBytes: location.Sum(listed.files).Bytes}, common.size()
	var stretches []stretch
	var samples []sample
	for _, r := range reports {
		plan.InputBytes, text = plan.InputBytes+r.Bytes, text+r.Text
		d.Own[r.node], stretches, samples = r.Share, append(stretches, r.Stretches...), append(samples, r.Sample)
	}
	if plan.Reducers, err = chooseReducers(spec.Reducers, text, t.Fleet.Slots); err != nil {
		return blame(wire.Hopeless, err)
	}
	plan.TaskMemory, d.SortBuffer = chooseMemory(spec.Settings.SortBuffer, t.Fleet.SlotMemory)
	task := t.task(plan, d)
	program, err := t.chooseCuts(ctx, common, task, samples)
	if err != nil {
		return err
	}
	d.Cuts, d.Suffix = program.Cuts, program.Suffix
	if d.Common, err = t.divide(ctx, listed, program.DivisionOf(0), task, t.Fleet.Slots); err != nil {
		return err
	}
	stretches = append(stretches, d.Common.stretches(spec, "")...)
	if d.Stretches, plan.Maps = arrange(stretches); plan.Maps > wire.MaxMaps {
		return blame(wire.Hopeless, tooManyMaps(plan.InputBytes))
	}
	plan.Places = d.places(listed.stripes)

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

// chooseCuts samples the common input, and merges that with the samples that nodes took of their own.
// The program runs even if it samples nothing: one that cannot work fails here, once, and not in every map.
func (t *attempt) chooseCuts(ctx context.Context, l layout, task taskwire.Task, own []sample) (taskwire.Result, error) {
	if len(own) > 0 {
		common, result, err := t.sample(ctx, l, task)
		result.Cuts = mergeSamples(append(own, common), task.Reducers)
		return result, err
	}
	report, err := t.executeOver(ctx, l.sample(task.Reducers), taskproc.Attempt{Task: task})
	if cuts := len(report.Result.Cuts); err == nil && cuts >= task.Reducers {
		err = blame(wire.Failed, fmt.Errorf("the program chose %d range cuts for %d reducers", cuts, task.Reducers))
	}
	return report.Result, err
}

// listing is the files of some of a job's inputs.
type listing struct {
	files   []location.File
	stripes stripes
}

// list fixes the files of the inputs that are wanted.
func (t *attempt) list(ctx context.Context, wanted func(wire.Location) bool) (listing, error) {
	all := listing{stripes: stripes{}}
	for i, l := range t.job.Spec.Inputs {
		if !wanted(l) {
			continue
		}
		input, err := t.runner.access.Input(t.job, i, t)
		if err != nil {
			return all, err
		}
		if live, ok := input.(location.Live); ok {
			live.SetFormat(programFormat{t})
		}
		listed, err := input.List(ctx, t.meter.Pulse)
		if err != nil {
			return all, err
		}
		all.files = append(all.files, listed...)
		if striped, ok := input.(location.Striped); ok {
			all.stripes[i] = striped
		}
	}
	return all, nil
}
