package sim

import (
	"slices"
	"time"

	"mrnode/mr/wire"
)

const taskBytes = 1 << 20

// task is an attempt that a node has begun, and what really came of it.
type task struct {
	wire.Attempt
	host     *process
	program  *program
	output   wire.Location
	manifest *wire.Manifest
	digests  []wire.Digest // what a reduce reads

	began, takes time.Duration
	hung         bool
	settling     bool // it has said that it needs its slot no more
	killed       bool
	interrupted  bool // its node stopped under it
	outcome      *wire.Outcome
}

func (p *process) begin(job wire.Job, a wire.Assignment, digests []wire.Digest) {
	w, program, id := p.w, p.w.ledger.programs[job.Spec.Key], a.Attempt.Task
	t := &task{Attempt: a.Attempt, host: p, program: program, output: job.Spec.Output, manifest: a.Manifest, digests: digests, began: w.now}
	t.takes = (program.taskTime + w.upTo(program.taskTime)) * time.Duration(p.slowness)
	if id.Kind != wire.MapTask && id.Kind != wire.ReduceTask {
		t.takes /= 4
	} else if program.shows(dawdlesOften, id) && w.chance(50) {
		t.takes *= 5
	}
	p.tasks = append(p.tasks, t)
	w.ledger.add(t)
	w.checkLoad(p)
	w.checkInputs(job)
	if id.Kind == wire.ReduceTask {
		p.gather(t, t.work)
	} else {
		t.work()
	}
}

// later has something happen to a task that still runs undisturbed.
func (t *task) later(delay time.Duration, happen func()) {
	t.host.after(delay, func() {
		if t.outcome == nil && !t.killed {
			happen()
		}
	})
}

func (t *task) work() {
	if t.hung = t.program.shows(hangs, t.Task) && t.host.w.chance(50); !t.hung {
		t.later(t.takes, t.finish)
		if t.Task.Kind == wire.ReduceTask {
			t.later(t.takes*3/4, t.settle)
		}
	}
}

func (t *task) settle() {
	t.settling = true
	t.host.core.Settling(t.ID)
	t.host.report()
}

func (t *task) progress() wire.Progress {
	if t.hung {
		return wire.Progress{Total: taskBytes}
	}
	spent := t.host.w.now - t.began
	return wire.Progress{Done: taskBytes * int64(min(spent, t.takes)) / int64(t.takes), Total: taskBytes, Pulse: int64(spent)}
}

// kill takes a moment, in which the task may yet finish.
func (t *task) kill() {
	t.later(t.host.w.latency(), func() {
		t.killed = true
		t.end(wire.Outcome{Ending: wire.Killed})
	})
}

func (t *task) finish() {
	p, w := t.host, t.host.w
	shows := func(v vice) bool { return t.program.shows(v, t.Task) }
	switch local := t.Task.Kind <= wire.ReduceTask; {
	case shows(killsNode):
		p.stop(crash, time.Second+w.upTo(3*time.Second))
	case local && p.disk.full:
		t.fail(wire.Faulted)
	case shows(isHopeless):
		t.fail(wire.Hopeless)
	case shows(alwaysFails), shows(flakes) && w.chance(50), local && p.flaky:
		t.fail(wire.Failed)
	default:
		t.deliver()
	}
}

// deliver leaves behind what the task was to make.
func (t *task) deliver() {
	p, w := t.host, t.host.w
	var o wire.Outcome
	kind := t.Task.Kind
	if kind == wire.MapTask && t.program.plan.Reducers == 0 {
		kind = wire.ReduceTask // it writes a part as one does
	}
	switch kind {
	case wire.PlanTask:
		o.Plan = new(t.program.plan)
		o.Ending = w.stage(t)
	case wire.MapTask:
		if o.Digest = wire.Digest(1 + t.Task.Index); t.program.random {
			o.Digest = wire.Digest(1 + w.Uint32())
		}
		o.Counters = t.program.counters(t.Task, mapMarks, mapMark(o.Digest))
		o.Yield = &wire.Yield{Heavy: []wire.Heavy{{Partition: w.IntN(t.program.plan.Reducers), Bytes: w.Int64N(4 * taskBytes)}}}
		o.Ending = p.keep(wire.MapOutput{Job: t.Job, Map: t.Task.Index, Digest: o.Digest})
	case wire.ReduceTask:
		o.Parts = []wire.Part{{Name: wire.PartName(t.Task.Index), Attempt: t.ID}}
		o.Counters = t.program.counters(t.Task, reduceMarks, reduceMark(t.ID))
		o.Ending = w.writePart(t)
	case wire.PublishTask:
		o.Ending, o.Contents = w.publish(t), &wire.Contents{}
	case wire.CleanupTask:
		w.discard(t)
	}
	if o.Ending != wire.Succeeded {
		t.fail(o.Ending)
		return
	}
	t.end(o)
}

func (t *task) fail(ending wire.Ending) {
	t.end(wire.Outcome{Ending: ending, Failure: &wire.Failure{Message: failureMessages[ending]}})
}

var failureMessages = map[wire.Ending]string{wire.Failed: "it broke", wire.Hopeless: "it is hopeless", wire.Faulted: "its disk failed"}

func (t *task) end(o wire.Outcome) {
	p := t.host
	o.Attempt, o.Node, o.Elapsed, o.InputBytes = t.Attempt, p.profile.ID, p.w.now-t.began, taskBytes
	p.w.note("attempt %s ends on %s: %s", t.ID, p, endingNames[o.Ending])
	t.outcome = &o
	p.tasks = slices.DeleteFunc(p.tasks, func(other *task) bool { return other == t })
	p.health.Disk = p.diskTrouble()
	p.core.Ended(o)
	p.report()
}

func (t *task) ended(ending wire.Ending) bool { return t.outcome != nil && t.outcome.Ending == ending }

// atFault reports whether the attempt failed through its own doing.
func (t *task) atFault() bool { return t.ended(wire.Failed) || t.hung && t.killed }
