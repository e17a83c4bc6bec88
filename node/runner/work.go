package runner

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

func (t *attempt) mapSplit(ctx context.Context, output location.Output) error {
	d, err := t.detail(ctx)
	if err != nil {
		return err
	}
	index := t.Attempt.Task.Index
	in := d.stretchOf(index)
	source, err := t.share(ctx, d, in.Node)
	if err != nil {
		return err
	}
	spans := source.layout.spans(source.bounds(in.Split + index - in.First))
	t.input = describe(spans)
	t.setInputBytes(storedSize(spans))
	t.ownFiles = in.Node != ""

	task := t.task(*t.job.Plan, d)
	task.Cuts, t.evicts = d.Cuts, !task.MapOnly && t.runner.outgrowsCache(d)
	err = skipBadRecords(task.Skipping.Budget, func(skipping taskwire.Skipping) (taskproc.Report, error) {
		if task.Skipping = skipping; skipping.Trial != nil {
			return t.executeOver(ctx, spans, taskproc.Attempt{Task: task, Unlogged: true})
		}
		return t.mapOnce(ctx, task, spans, t.newParts(ctx, output, d))
	})
	if err != nil {
		return err
	}
	t.countLocality(spans)
	return t.mirror(ctx)
}

// outgrowsCache reports whether this node's share of a job's input, map output and output may not all fit in the page cache.
// The first and the last are used once, so they then make way for the map output.
func (r *Runner) outgrowsCache(d *detail) bool {
	return r.config.MachineMemory > 0 && d.SlotBytes*int64(r.config.Slots) > r.config.MachineMemory/4
}

func (t *attempt) mapOnce(ctx context.Context, task taskwire.Task, spans []span, parts *parts) (report taskproc.Report, err error) {
	defer parts.abort()
	t.locality = locality{}
	a := taskproc.Attempt{Task: task, Create: parts.create}
	if task.MapOnly {
		if report, err = t.executeOver(ctx, spans, a); err != nil {
			return report, err
		}
		return report, parts.commit(report)
	}
	writer, err := t.runner.config.Store.CreateMap(t.job.ID, t.Attempt.Task.Index)
	if err != nil {
		return report, err
	}
	defer writer.Abort()
	sizes := make([]int64, task.Reducers)
	a.Put = func(partition int, block []byte) error {
		sizes[partition] += int64(len(block))
		return writer.Put(partition, block)
	}
	if report, err = t.executeOver(ctx, spans, a); err != nil {
		return report, err
	}
	if err := parts.commit(report); err != nil {
		return report, err
	}
	t.outcome.Yield = wire.YieldOf(sizes)
	t.outcome.Digest, err = writer.Commit()
	return report, err
}

// mirror has the output of a map synced on another node, if the order asks for that. A part is durable as it is.
func (t *attempt) mirror(ctx context.Context) (err error) {
	if len(t.Mirrors) == 0 || t.job.MapOnly() {
		return nil
	}
	output := wire.MapOutput{Job: t.job.ID, Map: t.Attempt.Task.Index, Digest: t.outcome.Digest}
	t.outcome.Mirror, err = t.runner.config.Shuffle.Mirror(ctx, output, t.Mirrors, t.meter.Pulse)
	return nodeFault("keep a copy of the map's output on a second node", err)
}

func (t *attempt) reduce(ctx context.Context, output location.Output) error {
	d, err := t.detail(ctx)
	if err != nil {
		return err
	}
	task := t.task(*t.job.Plan, d)
	t.evicts = t.runner.outgrowsCache(d)
	err = skipBadRecords(task.Skipping.Budget, func(skipping taskwire.Skipping) (taskproc.Report, error) {
		task.Skipping = skipping
		return t.reduceOnce(ctx, task, t.newParts(ctx, output, d))
	})
	if err == nil {
		t.count(shuffleBytes, t.outcome.InputBytes)
	}
	return err
}

func (t *attempt) reduceOnce(ctx context.Context, task taskwire.Task, parts *parts) (report taskproc.Report, err error) {
	defer parts.abort()
	input, err := t.runner.config.Shuffle.Open(ctx, t.job.ID, t.Attempt.Task.Index, t.digests, t.meter.Pulse)
	if err != nil {
		return report, err
	}
	trial := task.Skipping.Trial != nil
	defer func() { input.Close(err == nil && !trial) }()
	task.Runs = input.Runs()
	var size int64
	for _, run := range task.Runs {
		size += run.Bytes
	}
	t.setInputBytes(size)
	if report, err = t.execute(ctx, taskproc.Attempt{Task: task, Next: input.Next, Create: parts.create, Unlogged: trial}); err != nil || trial {
		return report, err
	}
	return report, parts.commit(report)
}
