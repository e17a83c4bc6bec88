package engine

import (
	"sync/atomic"
	"time"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

// Attempt is one run of one task.
type Attempt struct {
	Task taskwire.Task

	job    *Job
	host   taskwire.Host
	region *sorter.Region
	disk   run.Disk
	pulse  pulse
	counts counts
	user   map[counterName]*int64

	// Where a map is.
	cursor *taskwire.Cursor
	piece  *taskwire.Piece // nil outside the map function
	stored *meteredFile    // if the piece is compressed, so that its offsets do not tell how far the map is
	before int64           // the size of the pieces that are done
	out    *sorter.Sorter
}

func newAttempt(job *Job, region *sorter.Region, task taskwire.Task, host taskwire.Host) *Attempt {
	a := &Attempt{Task: task, job: job, region: region, host: host, cursor: host.Reading()}
	a.cursor.Piece = -1
	a.pulse.start(host)
	a.disk.Pulse = a.pulse.tick
	return a
}

// Alive tells the node that the task is making progress. It is safe for concurrent use.
func (a *Attempt) Alive() { a.pulse.report() }

// Position gives the file and offset of the record that is being mapped, if one is.
func (a *Attempt) Position() (file string, offset int64) {
	if a.piece == nil {
		return "", 0
	}
	return a.piece.Name, a.cursor.Offset
}

// merging says how the task merges the runs of the job's maps.
func (a *Attempt) merging() run.Merging {
	return run.Merging{
		Width:   a.job.Width,
		Factor:  max(a.Task.MergeFactor, 2),
		Memory:  heapBeside(a.Task) / 4,
		Combine: a.combiner(),
		Disk:    &a.disk,
	}
}

func (a *Attempt) combiner() run.Combiner {
	if a.job.Combiner == nil {
		return nil
	}
	group := &Group{attempt: a}
	combine := a.job.Combiner(a, group)
	return func(m *run.Merger, w *run.Writer) (err error) {
		defer a.blameKey(&m.Key, &err)
		group.start(m)
		return combine(w)
	}
}

const pulseInterval = 50 * time.Millisecond

// pulse reports progress at a steady pace, however quick or slow the records are, for the price of one load
// each. The timer only marks a report as due, so a task that is stuck falls silent.
type pulse struct {
	due   atomic.Bool
	done  atomic.Int64
	host  taskwire.Host
	timer *time.Timer
}

func (p *pulse) start(host taskwire.Host) {
	p.host = host
	p.timer = time.AfterFunc(pulseInterval, func() { p.due.Store(true) })
}

func (p *pulse) stop() { p.timer.Stop() }

func (p *pulse) tick() {
	if p.due.Load() {
		p.beat()
	}
}

func (p *pulse) beat() {
	p.due.Store(false)
	p.timer.Reset(pulseInterval)
	p.report()
}

func (p *pulse) report() { p.host.Progress(p.done.Load()) }

// reach reports at once that so many bytes of input are consumed.
func (p *pulse) reach(done int64) {
	p.done.Store(done)
	p.report()
}
