package engine

import (
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Stage is one map and reduce step, over encoded keys and values. Its functions run on the engine's goroutine.
// An error that they return is judged by its [wire.Code], unless it is a [Blame] that says otherwise.
type Stage struct {
	Name     string
	Inputs   []Input
	Reducers int // 0 leaves it to the job
	Sides    []Side
	Suffix   string // of the names of its parts, before that of their compression

	// Map does all of a map's work, or maps a sample. It may emit at any time.
	Map func(a *Attempt, in *Feed, out *sorter.Sorter) error
	// MapOnly takes the place of Map in a task that writes a part. If the stage has a reducer too, that part has no suffix.
	MapOnly func(a *Attempt, in *Feed, out *Output) error
	// Reduce does all of a reduce's work. It is nil in a stage that is map-only.
	Reduce func(a *Attempt, in *Group, out *Output) error

	Shuffle
}

// Side is an output beside a stage's parts.
type Side struct {
	Name, Suffix string
	// Start begins a task's file, and returns the function that writes a pair, whatever their types are.
	Start func(*Attempt, *Output) any
}

// Input is what one of a stage's map functions reads, and how that is divided.
type Input struct {
	Source   wire.Source
	Division taskwire.Division
	FindEnd  EndFinder // nil unless Division.Framing calls for one
	// FindStarts, for Division.Own, is given a whole file, and lists the rising offsets within it at which a map may start.
	FindStarts func(Source) ([]int64, error)
}

// Shuffle says how pairs get from maps to reduces. Only Width must be set.
type Shuffle struct {
	Width       run.Width // of the values
	Order       run.Order // of the keys; nil is that of their bytes
	DescribeKey func(key string) string

	// GroupPrefix gives the leading bytes that a group's keys, and no others, begin with. They alone are hashed.
	GroupPrefix func(key string) string
	// SameGroup, in place of GroupPrefix, tells whether two keys belong together. Those that do must be neighbours in Order.
	SameGroup func(a, b string) bool
	// OrderGroups says that the tables of Order answer as SameGroup does, which spares decoding each key again.
	OrderGroups bool
	// StemSize has keys cut and shuffled as package stem does. It needs an Order and groups, and no combiner or sorted values.
	StemSize func(key string) int

	// Partition takes the place of the hash. TotalOrder takes that of both, and splits no group.
	Partition  func(key string, reducers int) int
	TotalOrder bool

	SortValues bool
	ValueOrder run.Order // of texts, or of words as 8 bytes big-endian; nil is that of those bytes

	// Fold joins the values of a key as they are emitted.
	Fold func(a, b uint64) uint64
	// Combiner is called once in each merge or sorter, and returns the function to call for each key.
	Combiner func(*Attempt, *Group) func(w *run.Writer) error
	// Presorts leaves half of the sort buffer for [Attempt.Presort].
	Presorts bool
}

// sameGroup gives nil if each key is a group of its own.
func (s *Shuffle) sameGroup() func(a, b string) bool {
	if prefix := s.GroupPrefix; prefix != nil {
		return func(a, b string) bool { return prefix(a) == prefix(b) }
	}
	return s.SameGroup
}

// program is the stages of a job, each after those that it reads.
type program struct {
	stages []Stage
	params []string
	misuse *wire.Error // why it cannot run with its parameters
}

func (p *program) blueprint() wire.Blueprint {
	b := wire.Blueprint{Params: p.params, Misuse: p.misuse}
	for i, s := range p.stages {
		stage := wire.Stage{Index: i, Name: s.Name, MapOnly: s.Reduce == nil, Reducers: s.Reducers}
		for _, side := range s.Sides {
			stage.Sides = append(stage.Sides, side.Name)
		}
		for _, input := range s.Inputs {
			stage.Sources = append(stage.Sources, input.Source)
		}
		b.Stages = append(b.Stages, stage)
	}
	return b
}

// errChanged is for a task that does not fit the program, which the job was planned by.
func errChanged(format string, args ...any) error {
	return wire.Errorf(wire.Invalid, format, args...).Fix("Make the program define the same job every time it starts.")
}
