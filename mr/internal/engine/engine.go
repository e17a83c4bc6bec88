// Package engine runs the plan, map and reduce tasks of a job whose types are already erased.
package engine

import (
	"os"
	"runtime/debug"

	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Job is a user's functions over encoded keys and values. Mapper, Combiner and Reducer are called once in
// each task that needs them, and return the function that does the work.
type Job struct {
	Width       run.Width // of the values that maps emit
	TotalOrder  bool
	SortValues  bool
	DescribeKey func(key string) string

	// Mapper's function maps a reader's lines, and calls [Attempt.Take] for each.
	Mapper   func(*Attempt, *sorter.Sorter) func(*lines.Reader) error
	Fold     func(a, b uint64) uint64                         // may be nil
	Combiner func(*Attempt, *Group) func(w *run.Writer) error // may be nil
	Reducer  func(*Attempt, *Group, *Output) func() error
}

// Definition is a job, or the reason why it cannot run. It hides both from the user who holds it.
type Definition struct {
	job Job
	err error
}

// Define wraps a job.
func Define(job Job) Definition { return Definition{job: job} }

// Refuse defines a job whose every task fails with err.
func Refuse(err error) Definition { return Definition{err: err} }

// Engine runs the tasks of one job, one at a time.
type Engine struct {
	Definition
	region sorter.Region
}

// New returns an engine for a job.
func New(d Definition) *Engine {
	if d.err == nil && d.job.Mapper == nil {
		d.err = wire.Errorf(wire.Invalid, "the job is empty").Fix("Make it with mr.Reduce, mr.Fold or mr.Sort.")
	}
	return &Engine{Definition: d}
}

// Close frees the memory that the engine keeps between tasks.
func (e *Engine) Close() { e.region.Release() }

// Run is a [taskwire.Engine].
func (e *Engine) Run(task taskwire.Task, host taskwire.Host) taskwire.Result {
	if e.err != nil {
		return failed(e.err)
	}
	a := newAttempt(&e.job, &e.region, task, host)
	defer a.pulse.stop()
	var result taskwire.Result
	var err error
	switch task.Attempt.Task.Kind {
	case wire.ListTask, wire.PlanTask:
		result.Cuts, result.Weights, err = a.plan()
	case wire.MapTask:
		err = a.runMap()
		result.Counters = a.counters()
	case wire.ReduceTask:
		e.region.Release() // maps are over, as a rule
		err = a.runReduce()
		result.Counters = a.counters()
	default:
		err = wire.Errorf(wire.Invalid, "a job's program cannot run a %v task", task.Attempt.Task.Kind)
	}
	if err != nil {
		return failed(err)
	}
	return result
}

// RunAlone is like Run in a process that does nothing else: it also fits the garbage collector to
// the task's memory, unless the environment sets it.
func (e *Engine) RunAlone(task taskwire.Task, host taskwire.Host) taskwire.Result {
	if os.Getenv("GOGC") == "" {
		// The live heap is a few blocks as a rule, and the default would collect after every few more.
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") == "" && task.Memory > 0 {
		heap := task.Memory
		if task.Attempt.Task.Kind != wire.ReduceTask || e.job.SortValues {
			heap = heapBeside(task)
		}
		debug.SetMemoryLimit(heap - heap/8)
	}
	return e.Run(task, host)
}

// heapBeside is the memory that a task has beside its sort buffer.
func heapBeside(task taskwire.Task) int64 { return max(task.Memory-task.SortBuffer, task.Memory/4) }
