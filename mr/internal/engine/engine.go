// Package engine runs the plan, map and reduce tasks of a job whose types are already erased.
package engine

import (
	"slices"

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
	phase                phase // that they were last used for
	heap                 heap
}

// phase is tasks that use memory alike.
type phase struct {
	stage int
	kind  wire.TaskKind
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
	e.enter(task)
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

// enter frees what earlier tasks have left, and for which this one's memory has no room.
func (e *Engine) enter(task taskwire.Task) {
	if next := (phase{task.Stage, task.Attempt.Task.Kind}); next != e.phase {
		e.phase = next
		e.secondRegion.Release()
	}
	if task.MapOnly {
		e.region.Release()
	}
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
