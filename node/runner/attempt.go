package runner

import (
	"cmp"
	"context"
	"fmt"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/taskproc"
)

// attempt is one call of [Runner.Run].
type attempt struct {
	wire.Assignment
	runner  *Runner
	job     *wire.Job
	feeds   []wire.Feed // the job's
	cache   *jobCache
	digests []wire.Digest
	meter   *Meter

	outcome  wire.Outcome
	input    string // what a map reads, in words
	locality locality
	reading  *openChunk
	ownFiles bool // it reads files of this node's own, whose names mean little without the node's
	evicts   bool // see [Runner.outgrowsCache]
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
	output, err := t.runner.access.Load().Output(t.job, t)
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
		return t.mapSplit(ctx, output)
	case kind == wire.ReduceTask && plan != nil && index >= 0 && index < plan.Reducers && len(t.digests) == plan.Maps:
		return t.reduce(ctx, output)
	case kind == wire.PublishTask && t.Manifest != nil:
		defer t.meter.Hold()()
		return ofLocation(output.Publish(ctx, *t.Manifest))
	case kind == wire.CleanupTask:
		defer t.meter.Hold()()
		return ofLocation(output.Discard(ctx))
	}
	return blame(wire.Failed, fmt.Errorf("the order to run %s of job %s is incomplete or does not fit the plan", t.Attempt.Task, t.job.ID))
}

// Pulse is part of location.Local.
func (t *attempt) Pulse() { t.meter.Pulse() }

// settle offers the attempt's slot to the next, which can then work while this one's files are synced.
func (t *attempt) settle() {
	if t.meter.Settling != nil {
		t.meter.Settling()
	}
}

func (t *attempt) setInputBytes(n int64) {
	t.outcome.InputBytes = n
	t.meter.SetTotal(n)
}

// task takes all that could change the output's bytes from the plan, and nothing from this node.
func (t *attempt) task(plan wire.Plan, d *detail) taskwire.Task {
	spec := &t.job.Spec
	return taskwire.Task{
		Attempt: t.Attempt, Node: t.runner.config.Name,
		Root: t.job.Root, Stage: t.job.Stage.Index, Script: spec.Script, Params: spec.Params,
		MapOnly: t.job.MapOnly(), Maps: plan.Maps, Reducers: plan.Reducers,
		Memory: plan.TaskMemory, SortBuffer: d.SortBuffer, MergeFactor: d.MergeFactor, SortLate: d.SortLate,
		Format: spec.Settings.Format, SpillThreshold: spec.Settings.SpillThreshold, CombineSpills: spec.Settings.CombineSpills,
		Skipping: taskwire.Skipping{Budget: spec.Settings.SkipRecords},
	}
}

// executeOver executes a task that reads spans of the input.
func (t *attempt) executeOver(ctx context.Context, spans []span, a taskproc.Attempt) (taskproc.Report, error) {
	reader := &spanReader{ctx: ctx, attempt: t, spans: spans}
	a.Task.Pieces, a.Open = t.pieces(spans), reader.open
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

func (t *attempt) pieces(spans []span) []taskwire.Piece {
	pieces := make([]taskwire.Piece, len(spans))
	for i, s := range spans {
		pieces[i] = taskwire.Piece{Source: t.feeds[s.file.Feed].Source, Name: s.file.Name, FileSize: s.file.Size, Offset: s.offset, Length: s.length}
	}
	return pieces
}

// execute runs the job's program on a task, and fails unless all of it went well.
func (t *attempt) execute(ctx context.Context, a taskproc.Attempt) (taskproc.Report, error) {
	program, err := t.program(ctx)
	if err != nil {
		return taskproc.Report{}, err
	}
	settings := &t.job.Spec.Settings
	a.Program, a.Meter, a.Limit, a.Last = program, t.meter, settings.TaskMemory, !settings.Reuse
	a.Watcher = t.runner.watcher
	report, err := t.runner.pool.Run(ctx, a)
	if err != nil {
		return report, err
	}
	return report, ofReport(report.Report, t.job.Spec.Output)
}
