// Package engine runs the plan, map and reduce tasks of a job whose types are already erased.
package engine

import (
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Engine runs the tasks of one job, one at a time.
type Engine struct {
	// Audit is nil but in tests of a job.
	Audit *Audit

	build   func([]wire.Param) (program, error)
	params  []wire.Param // that the program was built with
	program *program
	once    map[*Once]bool

	region, secondRegion sorter.Region
	ballast              []byte // nil unless the engine has its process to itself
}

// ForStage returns an engine for a job of one stage.
func ForStage(s Stage) *Engine {
	return &Engine{build: func([]wire.Param) (program, error) { return program{stages: []Stage{s}}, nil }}
}

// Close frees the memory that the engine keeps between tasks.
func (e *Engine) Close() {
	e.region.Release()
	e.secondRegion.Release()
}

// Run is a [taskwire.Engine].
func (e *Engine) Run(task taskwire.Task, host taskwire.Host) taskwire.Result {
	result, err := e.run(task, host)
	if err != nil {
		result = Failed(err)
		result.Bisect = result.Bisect && task.Skipping.Budget > 0
	}
	return result
}

func (e *Engine) run(task taskwire.Task, host taskwire.Host) (result taskwire.Result, err error) {
	defer blamePanic(&err)
	stage, err := e.stageOf(task)
	if err != nil {
		return result, err
	}
	if task.Describe {
		result.Blueprint = e.program.blueprint()
		return result, nil
	}
	a := newAttempt(e, stage, task, host)
	defer a.pulse.stop()
	switch task.Attempt.Task.Kind {
	case wire.ListTask, wire.PlanTask:
		return a.runPlan()
	case wire.MapTask:
		err = a.runMap()
	case wire.ReduceTask:
		err = a.runReduce()
	default:
		err = wire.Errorf(wire.Invalid, "a job's program cannot run a %v task", task.Attempt.Task.Kind)
	}
	if err != nil {
		return result, err
	}
	return a.finish()
}

func (e *Engine) stageOf(task taskwire.Task) (_ *Stage, err error) {
	defer blamePanic(&err)
	if e.program == nil || !slices.Equal(e.params, task.Params) {
		built, err := e.build(task.Params)
		if err != nil {
			return nil, err
		}
		e.program, e.params, e.once = &built, task.Params, map[*Once]bool{}
	}
	if e.program.misuse != nil && !task.Describe {
		return nil, wire.Errorf(wire.Invalid, "%s", e.program.misuse.Message).Fix("%s", e.program.misuse.Remedy)
	}
	if task.Stage < 0 || task.Stage >= len(e.program.stages) {
		return nil, errChanged("the program has no stage %d", task.Stage+1)
	}
	stage := &e.program.stages[task.Stage]
	for _, piece := range task.Pieces {
		if piece.Source < 0 || piece.Source >= len(stage.Inputs) {
			return nil, errChanged("the program has no map function for %s", piece.Name)
		}
	}
	return stage, nil
}

// Ballast is heap that is never touched, and so takes no memory. The live heap is a few blocks as a rule. Without it
// the collector would run after every few more, and the runtime would give back pages that it needs again at once.
// As much garbage gathers beside it, so it is only a share of a small heap.
func ballastFor(task taskwire.Task) int64 { return min(heapBeside(task)/4, 32<<20) }

// RunAlone is like Run in a process that does nothing else: it also fits the garbage collector to the task's memory.
func (e *Engine) RunAlone(task taskwire.Task, host taskwire.Host) taskwire.Result {
	if size := ballastFor(task); e.ballast == nil || int64(len(e.ballast)) != size {
		e.ballast = make([]byte, size)
		_ = unix.Madvise(e.ballast, unix.MADV_DONTNEED) // the runtime has cleared it, if any of it was used before
	}
	if task.MapOnly {
		e.fitHeap(task.Memory)
	} else {
		e.fitHeap(heapBeside(task))
	}
	return e.Run(task, host)
}

func (e *Engine) fitHeap(size int64) {
	if e.ballast != nil && size > 0 {
		beside := max(size/8, min(size/2, 12<<20)) // for the program's data, the node's slabs and the collector's lag
		debug.SetMemoryLimit(size - beside + int64(len(e.ballast)))
	}
}

// heapBeside is the memory that a task has beside its sort buffer.
func heapBeside(task taskwire.Task) int64 { return max(task.Memory-task.SortBuffer, task.Memory/4) }

// Once is work that each process does one time.
type Once struct{ Do func(*Attempt) error }

// Once does the work unless this engine has done it.
func (a *Attempt) Once(o *Once) error {
	if a.engine.once[o] {
		return nil
	}
	err := o.Do(a)
	a.engine.once[o] = err == nil
	return err
}
