// Package shell runs jobs whose mappers and reducers are commands. A [Job] is what every such job has in common,
// and a front end fills one in: [Spec] is that of "mrnode run --map".
package shell

import (
	"iter"

	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Job is a job of commands. Its functions run on one goroutine. The strings that they are given are valid during
// the call, and those that they return need be valid only until their next.
type Job struct {
	Input engine.Input
	// Open gives the lines that a mapper is to see. Without it, they are those of the file.
	Open func(engine.Source) Records
	// PerFile starts a mapper for each piece of a file, and not one for all of a task's.
	PerFile bool
	// Raw starts a mapper for each file, and gives it the bytes as they are stored. The file is then the record.
	Raw bool

	Map, Combine, Reduce Step
	MapOnly              bool // the job has no reducer, not even the one that passes pairs on

	// Shuffle has a Width of [run.Variable], or of 0 if every value is empty: repeated keys are then only counted.
	// Its Combiner and Presorts follow from Combine.
	Shuffle engine.Shuffle
	// Line appends a pair as a line for a command that combines or reduces, without its LF.
	Line func(dst []byte, key, value string) []byte
	// Output appends a pair as a line of a part, without its LF, if no command reduces.
	Output func(dst []byte, key, value string) []byte

	// Env gives a command's variables, as NAME=value. The piece is nil unless it is all that the command reads.
	Env func(task taskwire.Task, piece *taskwire.Piece) []string

	Reporter        string // see [command.Options]
	LoneCR          bool   // a line of a command's output also ends at CRLF or CR
	LazyOutput      bool   // a task that writes no line has no part
	MuteEmptyReduce bool   // the output and counters of a reducer that has no input are dropped
}

// Records are the lines for a mapper that one piece of input gives.
type Records interface {
	engine.Reader
	Next() (line string, ok bool)
}

// Step is a mapper, combiner or reducer. With no Command, Fold or Tally, it passes on what it is given.
type Step struct {
	Command command.Command

	// Cut makes a pair of a line that a mapper or combiner has written.
	Cut func(line string) (key, value string, err error)
	// Rewrite, if set, appends what stands in the part for a line that a reducer, or the mapper of a map-only task, has written.
	Rewrite func(dst []byte, line string) []byte

	// Fold combines or reduces a key's values within this process.
	Fold func(key string, values iter.Seq[string], emit func(value string)) error
	// Tally reduces a key to one value, given how many it has.
	Tally func(count int64) string
}

// Engine gives an engine for the job's tasks, which must be closed unless it lasts as long as the process.
func (j *Job) Engine() *engine.Engine {
	stage := engine.Stage{Inputs: []engine.Input{j.Input}, Map: j.mapToPairs, MapOnly: j.mapToPart, Shuffle: j.Shuffle}
	if !j.MapOnly {
		stage.Reduce = j.reduce
	}
	stage.Presorts = !j.Combine.Command.IsZero()
	if j.Combine.Fold != nil {
		stage.Combiner = j.foldingCombiner
	}
	return engine.ForStage(stage)
}

func (j *Job) foldingCombiner(_ *engine.Attempt, g *engine.Group) func(*run.Writer) error {
	var to *run.Writer
	values, emit := valuesOf(g), func(value string) {
		to.Add(0, value)
		g.Combined(1)
	}
	return func(w *run.Writer) error {
		to = w
		return j.Combine.Fold(g.Key, values, emit)
	}
}

// valuesOf gives the values of whichever key g is at.
func valuesOf(g *engine.Group) iter.Seq[string] {
	return func(yield func(string) bool) {
		g.Open()
		for value, ok := g.Text(); ok && yield(value); value, ok = g.Text() {
			g.Tick()
		}
	}
}

// Dispatch gives an engine that opens the script of its first task, and runs all of them with that.
// A task process serves a single job.
func Dispatch(open func(wire.Script) (taskwire.Engine, error)) taskwire.Engine {
	var opened taskwire.Engine
	return func(task taskwire.Task, host taskwire.Host) taskwire.Result {
		if task.Script == nil {
			return engine.Failed(wire.Errorf(wire.Invalid, "mrnode itself is not a job's program").Fix("Give a program that calls mr.Main, or --map."))
		}
		if opened == nil {
			var err error
			if opened, err = open(*task.Script); err != nil {
				return engine.Failed(err)
			}
		}
		return opened(task, host)
	}
}
