package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

// detailVersion is the version of what list and plan tasks store.
const detailVersion = 3

// detail is the part of a plan that only workers read.
type detail struct {
	Version     int                  `msgpack:"version"`
	Common      share                `msgpack:"common"`    // what any node can read
	Own         map[string]wire.Blob `msgpack:"own"`       // by node name: the share that only it reads, and only it loads
	Stretches   []stretch            `msgpack:"stretches"` // in the order of the maps
	Cuts        [][]byte             `msgpack:"cuts"`
	SortBuffer  int64                `msgpack:"sort_buffer"`
	MergeFactor int                  `msgpack:"merge_factor"`
	SortLate    bool                 `msgpack:"sort_late,omitempty"`
	SlotBytes   int64                `msgpack:"slot_bytes"`       // of the input, for each slot of the fleet
	Suffix      string               `msgpack:"suffix,omitempty"` // of the names of the parts
}

func (t *attempt) plan(ctx context.Context, output location.Output) error {
	reports, err := t.loadReports(ctx)
	if err != nil {
		return err
	}
	listed, err := t.list(ctx, func(feed wire.Feed) bool { return !isOwn(feed) })
	if err != nil {
		return ofLocation(err)
	}
	common := listed.layout(nil)
	plan, text := wire.Plan{InputBytes: location.Sum(listed.files).Bytes, Hidden: listed.hidden}, common.size()
	var stretches []stretch
	var samples []sample
	own := map[string]wire.Blob{}
	for _, r := range reports {
		plan.InputBytes, text = plan.InputBytes+r.Bytes, text+r.Text
		own[r.node], stretches, samples = r.Share, append(stretches, r.Stretches...), append(samples, r.Sample)
	}
	d, err := t.size(&plan, text, *t.Fleet)
	if err != nil {
		return err
	}
	task := t.task(plan, d)
	program, err := t.chooseCuts(ctx, common, task, samples)
	if err != nil {
		return err
	}
	d.Own, d.Cuts, d.Suffix = own, program.Cuts, program.Suffix
	if d.Common, err = t.divide(ctx, listed, t.divisions(program), task, t.Fleet.Slots); err != nil {
		return err
	}
	if len(own) == 0 && program.DivisionOf(0).LargestFirst {
		stretches = d.Common.largestFirst()
	} else {
		stretches = append(stretches, d.Common.stretches(t.feeds, "")...)
	}
	if d.Stretches, plan.Maps = arrange(stretches); plan.Maps > wire.MaxMaps {
		return blame(wire.Hopeless, tooManyMaps(plan.InputBytes))
	}
	d.SortLate = len(own) == 0 && sortsLate(plan, text, d.SortBuffer, t.Fleet.Slots)
	plan.Places = d.places(listed.stripes)

	defer t.meter.Hold()()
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

// size chooses the reducers and the memory for that much text, and begins the plan's detail.
func (t *attempt) size(plan *wire.Plan, text int64, fleet wire.Fleet) (d *detail, err error) {
	settings := t.job.Spec.Settings
	d = &detail{Version: detailVersion, MergeFactor: settings.MergeFactor, SlotBytes: plan.InputBytes / int64(max(fleet.Slots, 1))}
	if plan.TaskMemory, d.SortBuffer, err = chooseMemory(settings, fleet.SlotMemory); err == nil && !t.job.MapOnly() {
		plan.Reducers, err = chooseReducers(t.askedReducers(), text, fleet.Slots)
	}
	if err != nil {
		return d, blame(wire.Hopeless, err)
	}
	return d, nil
}

func (t *attempt) askedReducers() int { return cmp.Or(t.job.Stage.Reducers, t.job.Spec.Reducers) }

// chooseCuts samples the common input, and merges that with the samples that nodes took of their own.
// The program runs even if it samples nothing: one that cannot work fails here, once, and not in every map.
func (t *attempt) chooseCuts(ctx context.Context, l layout, task taskwire.Task, own []sample) (taskwire.Result, error) {
	if len(own) > 0 {
		common, result, err := t.sample(ctx, l, task)
		if err != nil {
			return result, err
		}
		samples := slices.Concat(own, []sample{common})
		compare, err := t.keyOrder(ctx, task, samples)
		result.Cuts = mergeSamples(samples, task.Reducers, compare)
		return result, err
	}
	report, err := t.executeOver(ctx, l.sample(task.Reducers), taskproc.Attempt{Task: task})
	if cuts := len(report.Result.Cuts); err == nil && cuts > 0 && cuts >= task.Reducers {
		err = blame(wire.Failed, fmt.Errorf("the program chose %d range cuts for %d reducers", cuts, task.Reducers))
	}
	return report.Result, err
}

// listing is the files of some of a stage's feeds.
type listing struct {
	feeds   []wire.Feed // all of them
	files   []location.File
	stripes stripes
	hidden  int // as [wire.Listing.Hidden]
}

// firstFeedLike gives the first feed that reads what one does.
func firstFeedLike(feeds []wire.Feed, i int) int {
	return slices.IndexFunc(feeds, func(f wire.Feed) bool { return f.Input == feeds[i].Input && f.Location == feeds[i].Location })
}

// list fixes the files of the feeds that are wanted.
func (t *attempt) list(ctx context.Context, wanted func(wire.Feed) bool) (listing, error) {
	all := listing{feeds: t.feeds, stripes: stripes{}}
	for i, feed := range t.feeds {
		if !wanted(feed) {
			continue
		}
		// Two sources see the same files, except among a node's own, where the format decides what is whole.
		if first := firstFeedLike(t.feeds, i); first != i && !isOwn(feed) {
			all.repeat(first, i)
			continue
		}
		input, err := t.runner.access.Load().Input(t.job, i, feed, t)
		if err != nil {
			return all, err
		}
		if live, ok := input.(location.Live); ok {
			live.SetFormat(programFormat{t, feed.Source})
		}
		listed, err := input.List(ctx, t.meter.Pulse)
		if err != nil {
			return all, err
		}
		all.files = append(all.files, listed...)
		if firstFeedLike(t.feeds, i) == i {
			all.hidden += location.Hidden(input)
		}
		if striped, ok := input.(location.Striped); ok {
			all.stripes[i] = striped
		}
	}
	return all, nil
}

// repeat gives a feed the files of an earlier one.
func (l *listing) repeat(earlier, feed int) {
	l.stripes[feed] = l.stripes[earlier]
	for _, f := range l.files {
		if f.Feed == earlier {
			f.Feed = feed
			l.files = append(l.files, f)
		}
	}
}
