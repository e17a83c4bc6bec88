package wire

import (
	"fmt"
	"slices"
	"strings"
)

// Blueprint is what a job's program says of itself before the job starts.
type Blueprint struct {
	Stages []Stage  `msgpack:"stages"`           // each after those that it reads; the last writes the job's output
	Params []string `msgpack:"params"`           // the names that it takes from "--set"
	Misuse *Error   `msgpack:"misuse,omitempty"` // why it refuses the value of one, or lacks it
}

// Stage is one map and reduce step.
type Stage struct {
	Index    int      `msgpack:"index"`
	Name     string   `msgpack:"name,omitempty"`
	Sources  []Source `msgpack:"sources"`
	MapOnly  bool     `msgpack:"map_only,omitempty"`
	Reducers int      `msgpack:"reducers,omitempty"` // 0 leaves it to [JobSpec.Reducers]
	Sides    []string `msgpack:"sides,omitempty"`    // the side outputs that it may write
}

// Source is what one of a stage's map functions reads.
type Source struct {
	Input   string `msgpack:"input,omitempty"`   // the job's inputs with this [Location.Name]
	Earlier bool   `msgpack:"earlier,omitempty"` // or else the output of
	Stage   int    `msgpack:"stage,omitempty"`   // this stage
}

// Limits on a program's shape.
const (
	maxStages  = 64
	maxSources = 32 // of one stage
	MaxSides   = 32 // of one stage
)

// SingleStage is the blueprint of a program that maps and reduces its input once.
func SingleStage() Blueprint { return Blueprint{Stages: []Stage{{Sources: []Source{{}}}}} }

// Title names a stage for users.
func (s Stage) Title() string {
	if s.Name != "" {
		return s.Name
	}
	return fmt.Sprintf("stage-%d", s.Index+1)
}

// StageOutput is where a stage that is not the last leaves its pairs. No user's dataset can have such a name.
func StageOutput(index int) Location {
	return Location{Scheme: Stored, Path: fmt.Sprintf("/stage-%d", index)}
}

// Check reports why a program of this shape cannot run a job.
func (b Blueprint) Check(spec *JobSpec) *Error {
	if err := b.checkGraph(); err != nil {
		return err
	}
	if err := b.checkParams(spec.Params); err != nil {
		return err
	}
	if b.Misuse != nil {
		return Errorf(Misused, "%s", b.Misuse.Message).Fix("%s", b.Misuse.Remedy)
	}
	for _, stage := range b.Stages {
		if len(stage.Sides) > 0 && spec.Output == (Location{}) {
			return Errorf(Misused, "the program has the side output %q, which cannot go to standard output", stage.Sides[0]).Fix("Name a directory with -o.")
		}
	}
	return b.checkInputs(spec.Inputs)
}

func (b Blueprint) checkGraph() *Error {
	if len(b.Stages) == 0 || len(b.Stages) > maxStages {
		return Errorf(Invalid, "the program has %d stages, and a job may have 1 to %d", len(b.Stages), maxStages).Fix("Run the rounds of a long loop as jobs of their own.")
	}
	read := make([]bool, len(b.Stages))
	for i, stage := range b.Stages {
		if stage.Index != i || len(stage.Sources) == 0 || len(stage.Sources) > maxSources || len(stage.Sides) > MaxSides || stage.Reducers < 0 || stage.Reducers > MaxReducers {
			return Errorf(Invalid, "%s cannot have %d inputs, %d side outputs and %d reducers", stage.Title(), len(stage.Sources), len(stage.Sides), stage.Reducers).
				Fix("A stage may have %d inputs, %d side outputs and %d reducers.", maxSources, MaxSides, MaxReducers)
		}
		for _, source := range stage.Sources {
			if source.Earlier && (source.Stage < 0 || source.Stage >= i) {
				return Errorf(Invalid, "%s reads a stage that does not come before it", stage.Title())
			}
			if source.Earlier {
				read[source.Stage] = true
			}
		}
	}
	if unread := slices.Index(read, false); unread < len(read)-1 {
		return Errorf(Invalid, "nothing reads the output of %s", b.Stages[unread].Title())
	}
	return nil
}

func (b Blueprint) checkParams(params []Param) *Error {
	for _, param := range params {
		if !slices.Contains(b.Params, param.Name) {
			return unknownSetting(param.Name, b.Params)
		}
	}
	return nil
}

func (b Blueprint) checkInputs(inputs []Location) *Error {
	var wanted, usage []string
	for _, stage := range b.Stages {
		for _, source := range stage.Sources {
			if !source.Earlier && !slices.Contains(wanted, source.Input) {
				wanted, usage = append(wanted, source.Input), append(usage, "-i "+Location{Name: source.Input, Path: "PATH"}.Spelling())
			}
		}
	}
	remedy := "It takes " + strings.Join(usage, " ") + "."
	for _, input := range inputs {
		if !slices.Contains(wanted, input.Name) {
			return Errorf(Misused, "the program does not read -i %s", input.Spelling()).Fix("%s", remedy)
		}
	}
	for i, name := range wanted {
		if !slices.ContainsFunc(inputs, func(l Location) bool { return l.Name == name }) {
			return Errorf(Misused, "the program needs %s", usage[i]).Fix("%s", remedy)
		}
	}
	return nil
}

// Feed is one location as one of a stage's sources reads it. Two sources may read the same.
type Feed struct {
	Source   int // in [Stage.Sources]
	Input    int // in [JobSpec.Inputs], or -1 for an earlier stage's output
	Location Location
}

// Feeds lists what the job's own stage reads, in the order of its sources.
func (j *Job) Feeds() []Feed {
	var feeds []Feed
	for s, source := range j.Stage.Sources {
		if source.Earlier {
			feeds = append(feeds, Feed{Source: s, Input: -1, Location: StageOutput(source.Stage)})
			continue
		}
		for i, input := range j.Spec.Inputs {
			if input.Name == source.Input {
				feeds = append(feeds, Feed{Source: s, Input: i, Location: input})
			}
		}
	}
	return feeds
}

// Last reports whether the job's stage writes the output that its user asked for.
func (j *Job) Last() bool { return j.Root == j.ID }

// MapOnly reports whether the job's stage has no reduces, so that its maps write its parts.
func (j *Job) MapOnly() bool { return j.Stage.MapOnly || j.Spec.MapOnly && j.Last() }
