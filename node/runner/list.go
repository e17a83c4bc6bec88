package runner

import (
	"bytes"
	"context"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
)

// ownReport is what a list task tells the plan task. It names no file: the list of those is for its own node's maps.
type ownReport struct {
	Version   int       `msgpack:"version"`
	Matches   []int     `msgpack:"matches"` // how many files each of the stage's feeds named
	Bytes     int64     `msgpack:"bytes"`
	Text      int64     `msgpack:"text"` // what those bytes are taken to hold
	Share     wire.Blob `msgpack:"share"`
	Stretches []stretch `msgpack:"stretches"`
	Sample    sample    `msgpack:"sample"`

	node string
}

// listOwn fixes this node's own files, splits them to suit its slots and samples them.
func (t *attempt) listOwn(ctx context.Context) error {
	config := t.runner.config
	t.ownFiles = true
	listed, err := t.list(ctx, isOwn)
	if err != nil {
		return ofLocation(err)
	}
	result, all := listed.coverage(), listed.layout(nil)
	report := ownReport{Version: detailVersion, Matches: make([]int, len(t.feeds)), Bytes: location.Sum(listed.files).Bytes, Text: all.size()}
	for _, f := range listed.files {
		report.Matches[f.Feed]++
	}
	var own share
	if len(listed.files) > 0 {
		task, err := t.unplannedTask(all.size())
		if err != nil {
			return err
		}
		var program taskwire.Result
		if report.Sample, program, err = t.sample(ctx, all, task); err != nil {
			return err
		}
		if own, err = t.divide(ctx, listed, t.divisions(program), task, config.Slots); err != nil {
			return err
		}
		report.Stretches = own.stretches(t.feeds, config.Name)
	}
	if result.Detail, err = t.saveReport(ctx, report, own); err != nil {
		return nodeFault("store the list of this node's files", err)
	}
	t.outcome.Listing = &result
	return nil
}

// unplannedTask is for the program to run before there is a plan, so it guesses at the number of reducers and takes the least memory.
func (t *attempt) unplannedTask(text int64) (taskwire.Task, error) {
	fleet := wire.Fleet{Slots: t.runner.config.Slots}
	if t.Fleet != nil {
		fleet.SlotMemory = t.Fleet.SlotMemory
	}
	var plan wire.Plan
	d, err := t.size(&plan, text, fleet)
	if plan.Reducers == 1 && t.askedReducers() == 0 {
		plan.Reducers = 2
	}
	return t.task(plan, d), err
}

// coverage sums up the files of each input once, however many sources read it.
func (l listing) coverage() wire.Listing {
	sum := location.Sum(slices.DeleteFunc(slices.Clone(l.files), func(f location.File) bool { return firstFeedLike(l.feeds, f.Feed) != f.Feed }))
	sum.Hidden = l.hidden
	return sum
}

// saveReport keeps all but a bare report out of the log, which would otherwise hold some of it for every node.
func (t *attempt) saveReport(ctx context.Context, report ownReport, own share) (saved wire.Blob, err error) {
	defer t.meter.Hold()()
	chunks, owner := t.runner.config.Chunks, t.owner(wire.ForControl)
	if len(own.Files) > 0 {
		if report.Share, err = blob.Write(ctx, chunks, owner, bytes.NewReader(wire.Marshal(own))); err != nil {
			return saved, err
		}
	}
	if len(report.Sample.Cuts) == 0 {
		return blob.Save(ctx, chunks, owner, report)
	}
	return blob.Write(ctx, chunks, owner, bytes.NewReader(wire.Marshal(report)))
}

// loadReports gives the reports of the nodes that were not skipped, provided that each input matched on one of them.
func (t *attempt) loadReports(ctx context.Context) ([]ownReport, error) {
	defer t.meter.Hold()()
	var reports []ownReport
	for _, c := range t.Coverage {
		if c.Skipped {
			continue
		}
		r, err := blob.Load[ownReport](ctx, t.runner.config.Chunks, t.owner(wire.ForControl), c.Detail)
		if err != nil {
			return nil, nodeFault("fetch the list of files of node "+c.Node, err)
		}
		if err := t.checkVersion("the list of files of node "+c.Node, r.Version); err != nil {
			return nil, err
		}
		r.node = c.Node
		reports = append(reports, r)
	}
	for i, feed := range t.feeds {
		if isOwn(feed) && !slices.ContainsFunc(reports, func(r ownReport) bool { return r.Matches[i] > 0 }) {
			return nil, blame(wire.Hopeless, wire.NoMatch(feed.Location, len(t.Coverage)-len(reports)))
		}
	}
	return reports, nil
}
