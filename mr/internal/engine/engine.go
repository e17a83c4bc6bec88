// Package engine runs the plan, map and reduce tasks of a job whose types are already erased.
package engine

import (
	"cmp"
	"os"
	"runtime/debug"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Job is a user's functions over encoded keys and values. Mapper and Combiner are called once in
// each task that needs them, and return the function that does the work.
type Job struct {
	Width       run.Width // of the values that maps emit
	TotalOrder  bool
	SortValues  bool
	Division    taskwire.Division
	FindEnd     EndFinder // nil unless Division.Framing calls for one
	DescribeKey func(key string) string

	Mapper   func(*Attempt, *sorter.Sorter) Mapper
	Fold     func(a, b uint64) uint64                         // may be nil
	Combiner func(*Attempt, *Group) func(w *run.Writer) error // may be nil

	reducer func(*Attempt, *Group, *Output) func() error
	suffix  string // of the names of its parts, before that of their compression
}

// Reducer is called once in each reduce task, and returns the function to call for each key of the group.
type Reducer[K, V any] func(a *Attempt, g *Group, emit func(K, V)) func() error

// Definition is a job whose output has pairs of K and V, or the reason why it cannot run.
// It hides both from the user who holds it.
type Definition[K, V any] struct {
	job     Job
	reducer Reducer[K, V]
	err     error
}

// Define wraps a job, which can run once [Definition.WrittenBy] has given it a format.
func Define[K, V any](job Job, reducer Reducer[K, V]) Definition[K, V] {
	return Definition[K, V]{job: job, reducer: reducer}
}

// WrittenBy sets the suffix of the parts' names, and the function that starts each part.
func (d Definition[K, V]) WrittenBy(suffix string, start func(*Output) func(K, V)) Definition[K, V] {
	d.job.suffix = suffix
	d.job.reducer = func(a *Attempt, g *Group, out *Output) func() error { return d.reducer(a, g, start(out)) }
	return d
}

// Refused gives a job whose every task fails with err, or with an earlier reason if there is one.
func (d Definition[K, V]) Refused(err error) Definition[K, V] {
	d.err = cmp.Or(d.err, err)
	return d
}

// Engine runs the tasks of one job, one at a time.
type Engine struct {
	job    Job
	err    error
	region sorter.Region
}

// New returns an engine for a job.
func New[K, V any](d Definition[K, V]) *Engine {
	if d.job.Mapper == nil {
		d = d.Refused(wire.Errorf(wire.Invalid, "the job is empty").Fix("Make it with mr.Reduce, mr.Fold or mr.Sort."))
	}
	return &Engine{job: d.job, err: d.err}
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
		result.Divisions, result.Suffix = []taskwire.Division{e.job.Division}, e.job.suffix+task.Format.Compress.Suffix()
		switch {
		case task.Describe:
			result.Blueprint = wire.SingleStage()
		case task.FindStarts:
			result.Starts, err = a.findStarts()
		case task.FindEnd:
			result.End, err = a.findEnd()
		default:
			result.Cuts, result.Weights, err = a.plan()
		}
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
