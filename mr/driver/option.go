package driver

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
)

// Option is something that a round is given: an [Input], an earlier round's [Result], [Set] or [File].
type Option interface{ addTo(*plan) }

// plan is a round while it is put together.
type plan struct {
	driverwire.Round
	params []wire.Param
	err    error
}

type optionFunc func(*plan)

func (f optionFunc) addTo(p *plan) { f(p) }

// Set gives a round a parameter, or changes a setting for it, over what the user gave. The value is written as by [fmt.Sprint], which loses no digit of a float.
func Set[T any](name string, value T) Option {
	return optionFunc(func(p *plan) { p.params = append(p.params, wire.Param{Name: name, Value: fmt.Sprint(value)}) })
}

// File puts a file or directory of this machine into the directory of each of a round's tasks, under a name.
func File(path, name string) Option {
	return optionFunc(func(p *plan) {
		path, err := filepath.Abs(path)
		p.Files, p.err = append(p.Files, path+"#"+name), cmp.Or(p.err, err)
	})
}

// Input is data for a round to read.
type Input struct {
	sources []driverwire.Input
	err     error
}

// As gives the input under the name by which a job with several inputs asks for it. An empty name is that of a job's only input.
func (in Input) As(name string) Input {
	in.sources = slices.Clone(in.sources)
	for i := range in.sources {
		in.sources[i].Name = name
	}
	return in
}

func (in Input) addTo(p *plan) {
	p.Inputs, p.err = append(p.Inputs, in.sources...), cmp.Or(p.err, in.err)
}

// Result is a round that has succeeded. As an [Option], it is that round's output, as an input with no name.
type Result struct {
	round  string // empty if it has no output to read
	status wire.JobStatus
}

// Counter gives the value of one of the round's counters. One that nothing added to is 0.
func (r Result) Counter(group, name string) int64 { return r.status.Counter(group, name) }

// As gives the round's output under the name by which a job with several inputs asks for it.
func (r Result) As(name string) Input {
	return Input{sources: []driverwire.Input{{Name: name, Round: r.round}}, err: r.check()}
}

func (r Result) addTo(p *plan) { r.As("").addTo(p) }

func (r Result) check() error {
	if r.round == "" {
		return wire.Errorf(wire.Invalid, "the driver uses the output of a round that failed, or of its last").Fix("Use only what Run or Advance gave without an error.")
	}
	return nil
}
