package engine

import (
	"cmp"
	"sync/atomic"
	"time"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Attempt is one run of one task. Its methods are for the engine's goroutine, unless they say otherwise.
type Attempt struct {
	Task taskwire.Task

	engine *Engine
	stage  *Stage
	host   taskwire.Host
	cursor *taskwire.Cursor
	disk   run.Disk
	pulse  pulse
	counts counts
	user   map[counterName]*counter
	skips  skips

	feed        *Feed          // nil in a reduce
	sorter      *sorter.Sorter // nil unless the task sorts what it maps
	part        *Output        // nil unless the task writes one
	sides       []*Output
	sideWriters []any // for each of the stage's sides, once it is used
	writeErr    error // the first of any output
}

func newAttempt(e *Engine, stage *Stage, task taskwire.Task, host taskwire.Host) *Attempt {
	a := &Attempt{Task: task, engine: e, stage: stage, host: host, cursor: host.Reading()}
	*a.cursor = taskwire.Cursor{Piece: -1}
	a.sideWriters, a.skips.known = make([]any, len(stage.Sides)), task.Skipping.Known
	a.pulse.start(host)
	a.disk.Pulse = func() { e.heap.keepUp(); a.tick() }
	return a
}

// finish completes the task's files.
func (a *Attempt) finish() (result taskwire.Result, err error) {
	for _, side := range a.sides {
		side.finish()
	}
	if a.part != nil {
		result.NoPart = a.part.unwanted()
		a.part.finish()
	}
	result.Counters = a.counters()
	return result, cmp.Or(a.writeErr, a.skips.flush())
}

// Alive tells the node that the task is making progress. It is safe for concurrent use.
func (a *Attempt) Alive() { a.pulse.report() }

// Status tells users what the task is doing. It is safe for concurrent use.
func (a *Attempt) Status(text string) { a.host.Status(text) }

// Progress says what share of its work the task has done. From then on, how much input it has read does not.
// It is safe for concurrent use.
func (a *Attempt) Progress(share float64) {
	var total int64
	for _, piece := range a.Task.Pieces {
		total += piece.Length
	}
	for _, r := range a.Task.Runs {
		total += r.Bytes
	}
	if share >= 0 { // so not NaN
		a.pulse.manual.Store(true)
		a.pulse.done.Store(int64(min(share, 1) * float64(total)))
	}
	a.pulse.report()
}

// Backlog says how many bytes of the input that was read the task has yet to work on. It is safe for concurrent use.
func (a *Attempt) Backlog(bytes int64) { a.pulse.backlog.Store(bytes) }

// Position gives the file and offset of the record that is being mapped, if one is.
func (a *Attempt) Position() (file string, offset int64) {
	if a.feed == nil || a.feed.piece == nil {
		return "", 0
	}
	return a.feed.piece.Name, a.cursor.Offset
}

// Rehearsal reports whether what the task writes is dropped, as it maps a sample or looks for a bad record.
func (a *Attempt) Rehearsal() bool { return a.sampling() || a.Task.Skipping.Trial != nil }

func (a *Attempt) sampling() bool {
	kind := a.Task.Attempt.Task.Kind
	return kind == wire.PlanTask || kind == wire.ListTask
}

// EmitErr says why something that was emitted could not be stored, after which the task must stop.
func (a *Attempt) EmitErr() error {
	if a.sorter != nil && a.sorter.Err() != nil {
		return a.sorter.Err()
	}
	return a.writeErr
}

// merging says how the task merges the runs of the stage's maps.
func (a *Attempt) merging() run.Merging {
	return run.Merging{
		Width:   a.stage.Width,
		Order:   a.stage.Order,
		Factor:  max(a.Task.MergeFactor, 2),
		Memory:  mergeMemory(a.Task),
		Combine: a.combiner(),
		Disk:    &a.disk,
		Blame:   func(cause any) error { return userError("", nil, cause) },
	}
}

func (a *Attempt) combines() bool {
	return !a.Task.Skipping.Uncombined && a.engine.Audit.combines(a.Task)
}

func (a *Attempt) combiner() run.Combiner {
	if a.stage.Combiner == nil || !a.combines() {
		return nil
	}
	group := &Group{attempt: a, count: &a.counts.combineInputRecords}
	combine := a.stage.Combiner(a, group)
	return func(m *run.Merger, w *run.Writer) (err error) {
		defer func() { err = ofCombiner(err) }()
		defer a.blameKey(&m.Key, &err)
		group.start(m)
		err = combine(w)
		group.drain()
		return err
	}
}

// tick reports progress if that is due.
func (a *Attempt) tick() {
	if a.pulse.due.Load() {
		a.beat()
	}
}

func (a *Attempt) beat() {
	if a.feed != nil {
		a.pulse.advance(a.feed.done())
	}
	a.pulse.due.Store(false)
	a.pulse.timer.Reset(pulseInterval)
	a.pulse.report()
}

const pulseInterval = 50 * time.Millisecond

// pulse reports progress at a steady pace, however quick or slow the records are, for the price of one load
// each. The timer only marks a report as due, so a task that is stuck falls silent.
type pulse struct {
	due     atomic.Bool
	manual  atomic.Bool // the job says how far it is
	done    atomic.Int64
	backlog atomic.Int64
	host    taskwire.Host
	timer   *time.Timer
}

func (p *pulse) start(host taskwire.Host) {
	p.host = host
	p.timer = time.AfterFunc(pulseInterval, func() { p.due.Store(true) })
}

func (p *pulse) stop() { p.timer.Stop() }

func (p *pulse) report() { p.host.Progress(max(p.done.Load()-p.backlog.Load(), 0)) }

// advance notes that so many bytes of input are consumed.
func (p *pulse) advance(done int64) {
	if !p.manual.Load() {
		p.done.Store(done)
	}
}

// reach is like advance, and reports at once.
func (p *pulse) reach(done int64) {
	p.advance(done)
	p.report()
}
