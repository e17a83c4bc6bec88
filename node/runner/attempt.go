package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

// diskWatch is how often the disk's free space is looked at while a task process runs.
const diskWatch = 250 * time.Millisecond

// attempt is one call of [Runner.Run].
type attempt struct {
	wire.Assignment
	runner  *Runner
	job     wire.Job
	cache   *jobCache
	digests []wire.Digest
	meter   *Meter

	outcome  wire.Outcome
	input    string // what a map reads, in words
	locality locality
	reading  *openChunk
	ownFiles bool // it reads files of this node's own, whose names mean little without the node's
}

func (t *attempt) run(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	kind := t.Attempt.Task.Kind
	// Only these run the user's code, and the others must work on a node whose own disk is full.
	if kind <= wire.ReduceTask {
		unmark, err := t.runner.markers.mark(t.Attempt)
		if err != nil {
			return fmt.Errorf("note that the attempt is running: %w", err)
		}
		defer unmark()
	}
	output, err := t.runner.access.Output(t.job, t)
	if err != nil {
		return ofLocation(err)
	}
	index, plan := t.Attempt.Task.Index, t.job.Plan
	switch {
	case kind == wire.ListTask:
		return t.listOwn(ctx)
	case kind == wire.PlanTask && t.Fleet != nil:
		return t.plan(ctx, output)
	case kind == wire.MapTask && plan != nil && index >= 0 && index < plan.Maps:
		return t.mapSplit(ctx)
	case kind == wire.ReduceTask && plan != nil && index >= 0 && index < plan.Reducers && len(t.digests) == plan.Maps:
		return t.reduce(ctx, output)
	case kind == wire.PublishTask && t.Manifest != nil:
		defer t.keepAlive()()
		return ofLocation(output.Publish(ctx, *t.Manifest))
	case kind == wire.CleanupTask:
		defer t.keepAlive()()
		return ofLocation(output.Discard(ctx))
	}
	return blame(wire.Failed, fmt.Errorf("the order to run %s of job %s is incomplete or does not fit the plan", t.Attempt.Task, t.job.ID))
}

func (t *attempt) mapSplit(ctx context.Context) error {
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
	from, to := source.bounds(in.Split + index - in.First)
	spans := source.layout.spans(from, to)
	t.input = describe(spans)
	t.setInputBytes(storedSize(spans))
	t.ownFiles = in.Node != ""

	writer, err := t.runner.config.Store.CreateMap(t.job.ID, index)
	if err != nil {
		return err
	}
	defer writer.Abort()
	task := t.task(*t.job.Plan, d)
	task.Cuts = d.Cuts
	report, err := t.executeOver(ctx, spans, taskproc.Attempt{Task: task, Put: writer.Put})
	if err != nil {
		return err
	}
	if t.outcome.Digest, err = writer.Commit(); err != nil {
		return err
	}
	if err := t.mirror(ctx); err != nil {
		return err
	}
	t.outcome.Counters = t.locality.addTo(report.Result.Counters)
	return nil
}

// mirror has the output of a map synced on another node, if the order asks for that.
func (t *attempt) mirror(ctx context.Context) (err error) {
	if len(t.Mirrors) == 0 {
		return nil
	}
	output := wire.MapOutput{Job: t.job.ID, Map: t.Attempt.Task.Index, Digest: t.outcome.Digest}
	t.outcome.Mirror, err = t.runner.config.Shuffle.Mirror(ctx, output, t.Mirrors, t.meter.Pulse)
	return nodeFault("keep a copy of the map's output on a second node", err)
}

func (t *attempt) reduce(ctx context.Context, output location.Output) (err error) {
	d, err := t.detail(ctx)
	if err != nil {
		return err
	}
	partition := t.Attempt.Task.Index
	input, err := t.runner.config.Shuffle.Open(ctx, t.job.ID, partition, t.digests, t.meter.Pulse)
	if err != nil {
		return err
	}
	defer func() { input.Close(err == nil) }()
	task := t.task(*t.job.Plan, d)
	task.Runs = input.Runs()
	var size int64
	for _, run := range task.Runs {
		size += run.Bytes
	}
	t.setInputBytes(size)

	part := wire.Part{Name: wire.PartName(partition) + d.Suffix, Attempt: t.Attempt.ID}
	writer, err := output.Create(ctx, part.Name, part.Attempt)
	if err != nil {
		return ofLocation(err)
	}
	defer writer.Abort()
	report, err := t.execute(ctx, taskproc.Attempt{Task: task, Next: input.Next, Output: writer.File()})
	if err != nil {
		return err
	}
	part.Size, part.XXH3 = report.OutputSize, files.Checksum(report.OutputXXH3)
	defer t.keepAlive()()
	if err := writer.Commit(ctx, &part); err != nil {
		return ofLocation(err)
	}
	t.outcome.Parts, t.outcome.Counters = []wire.Part{part}, report.Result.Counters
	return nil
}

// Pulse is part of location.Local.
func (t *attempt) Pulse() { t.meter.Pulse() }

func (t *attempt) setInputBytes(n int64) {
	t.outcome.InputBytes = n
	t.meter.SetTotal(n)
}

// task takes all that could change the output's bytes from the plan, and nothing from this node.
func (t *attempt) task(plan wire.Plan, d *detail) taskwire.Task {
	return taskwire.Task{
		Attempt: t.Attempt, Node: t.runner.config.Name,
		Reducers: plan.Reducers, Memory: plan.TaskMemory, SortBuffer: d.SortBuffer, MergeFactor: d.MergeFactor,
		Format: t.job.Spec.Settings.Format, SpillThreshold: t.job.Spec.Settings.SpillThreshold, CombineSpills: t.job.Spec.Settings.CombineSpills,
		Root: t.job.Root, Stage: t.job.Stage.Index, Script: t.job.Spec.Script, Params: t.job.Spec.Params,
	}
}

// executeOver executes a task that reads spans of the input.
func (t *attempt) executeOver(ctx context.Context, spans []span, a taskproc.Attempt) (taskwire.Report, error) {
	reader := &spanReader{ctx: ctx, attempt: t, spans: spans}
	a.Task.Pieces, a.Open = pieces(spans), reader.open
	a.Task.SmallFile, a.Read = smallFile, reader.read
	report, err := t.execute(ctx, a)
	// A file that changed under the task explains whatever else went wrong.
	if closeErr := cmp.Or(reader.close(), t.leaveChunk()); closeErr != nil {
		return report, closeErr
	}
	if report.ReadError != nil && reader.scheme.InChunks() {
		return report, report.ReadError // the chunk is on this node's disk
	}
	return report, err
}

// execute runs the job's program on a task, and fails unless all of it went well.
func (t *attempt) execute(ctx context.Context, a taskproc.Attempt) (taskwire.Report, error) {
	program, err := t.program(ctx)
	if err != nil {
		return taskwire.Report{}, err
	}
	a.Program, a.Meter = program, t.meter
	watched, stop := t.watchDisk(ctx)
	defer stop(nil)
	report, err := t.runner.pool.Run(watched, a)
	switch {
	case errors.Is(err, context.Canceled) && watched.Err() != nil && ctx.Err() == nil:
		return report, context.Cause(watched)
	case err != nil:
		return report, err
	}
	return report, ofReport(report, t.job.Spec.Output)
}

// watchDisk gives a context that ends when the node's disk runs short. A task's spills and temporary
// files go past the store's accounts, and must not take the room that the node's own state needs.
func (t *attempt) watchDisk(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go every(ctx, diskWatch, func() {
		if err := t.runner.config.Store.Room(0); err != nil {
			cancel(err)
		}
	})
	return ctx, cancel
}

// keepAlive pulses the meter during a sync or a fetch, which shows no progress of its own.
// It gives up after a while, so that one that hangs does not keep the attempt from timing out.
func (t *attempt) keepAlive() (stop func()) {
	const interval, longest = 100 * time.Millisecond, 10 * time.Minute
	t.meter.Pulse()
	ctx, cancel := context.WithTimeout(context.Background(), longest)
	go every(ctx, interval, t.meter.Pulse)
	return cancel
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}
