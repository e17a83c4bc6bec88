package driver

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"mrnode/mr"
	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
)

// Driver runs rounds, one at a time. It is not safe for concurrent use: work that can go side by side is the stages of one job.
type Driver struct {
	// Params declares the loop's own parameters, before its first round. Each job is given those of the
	// user's parameters that it declares itself. One that neither the loop nor any job declares is refused.
	Params *mr.Params

	link  *link
	start driverwire.Start
	jobs  []*Job

	checked bool     // what can be before the first round
	taken   []string // the parameters that jobs have declared
	read    []bool   // for each of the user's inputs, whether a round has
}

func newDriver(link *link, start driverwire.Start, jobs []*Job) *Driver {
	return &Driver{Params: (*mr.Params)(engine.NewParams(start.Params)), link: link, start: start, jobs: jobs, read: make([]bool, len(start.Inputs))}
}

// Inputs gives all that the user named with -i, under the names that the user gave.
func (d *Driver) Inputs() Input {
	var all Input
	for i, name := range d.start.Inputs {
		all.sources = append(all.sources, driverwire.Input{Name: name, Given: i})
	}
	return all
}

// Input gives what the user named with -i NAME=PATH, or for an empty name with a plain -i. A round that is given one that is missing is refused.
func (d *Driver) Input(name string) Input {
	in := d.Inputs()
	if in.sources = slices.DeleteFunc(in.sources, func(source driverwire.Input) bool { return source.Name != name }); len(in.sources) == 0 {
		in.err = wire.Errorf(wire.Misused, "the program needs -i %s", wire.Location{Name: name, Path: "PATH"}.Spelling())
	}
	return in
}

// Run runs a job and waits for it, unless the same round finished before the command was last stopped.
// Its output is kept for later rounds. A job that fails is an error. If ctx ends, the job is killed.
func (d *Driver) Run(ctx context.Context, job *Job, options ...Option) (Result, error) {
	return d.run(ctx, job, false, options)
}

// Advance is [Driver.Run] on the output of the round before, which it then removes. So a loop keeps two outputs at most.
func (d *Driver) Advance(ctx context.Context, job *Job, before Result, options ...Option) (Result, error) {
	result, err := d.Run(ctx, job, append([]Option{before}, options...)...)
	if err != nil {
		return result, err
	}
	return result, d.Remove(ctx, before)
}

// Finish is [Driver.Run] for the last round, whose output goes where the user asked: to -o, or else to standard output.
func (d *Driver) Finish(ctx context.Context, job *Job, options ...Option) (Result, error) {
	return d.run(ctx, job, true, options)
}

// Remove deletes a round's output before the loop ends. The round stays finished, with its counters.
func (d *Driver) Remove(ctx context.Context, r Result) error {
	if err := r.check(); err != nil {
		return err
	}
	_, err := d.link.call(ctx, driverwire.Request{Remove: r.round})
	return err
}

// Open gives a round's output as "mrnode cat" prints it. A loop that is started again opens it again, so do not remove it.
func (d *Driver) Open(ctx context.Context, r Result) (io.ReadCloser, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	reply, err := d.link.call(ctx, driverwire.Request{Save: r.round})
	if err != nil {
		return nil, err
	}
	defer os.Remove(reply.Path)
	return os.Open(reply.Path)
}

func (d *Driver) run(ctx context.Context, job *Job, last bool, options []Option) (Result, error) {
	p := plan{Round: driverwire.Round{Job: job.name, Last: last}}
	for _, option := range options {
		option.addTo(&p)
	}
	if err := cmp.Or(d.checkStart(), p.err); err != nil {
		return Result{}, err
	}
	if !slices.Contains(d.jobs, job) {
		return Result{}, wire.Errorf(wire.Invalid, "the job %q was not given to driver.Main, so no node could run it", job.name).Fix("Add it there.")
	}
	for _, input := range p.Inputs {
		if input.Round == "" {
			d.read[input.Given] = true
		}
	}
	// Of two with one name, the program takes the first and mrnode the last.
	slices.Reverse(p.params)
	params := slices.Concat(p.params, d.start.Params)
	described := job.describe(params)
	if described.Failure != nil {
		return Result{}, wire.Errorf(wire.Invalid, "the job %q cannot run: %s", job.name, described.Failure.Message).Fix("%s", described.Failure.Remedy)
	}
	d.taken = union(d.taken, described.Blueprint.Params)
	for i, param := range slices.Backward(params) {
		if i < len(p.params) || slices.Contains(described.Blueprint.Params, param.Name) {
			p.Set = append(p.Set, param.Name+"="+param.Value)
		}
	}
	if last {
		if err := d.checkUse(); err != nil {
			return Result{}, err
		}
	}
	reply, err := d.link.call(ctx, driverwire.Request{Run: &p.Round})
	return Result{round: reply.Round, status: reply.Status}, err
}

// checkStart refuses a misspelt parameter before any work is done, as far as it can be known.
func (d *Driver) checkStart() error {
	if d.checked {
		return d.misuse()
	}
	known := true
	for i, job := range d.jobs {
		if slices.ContainsFunc(d.jobs[:i], func(other *Job) bool { return other.name == job.name }) {
			return wire.Errorf(wire.Invalid, "the driver has two jobs named %q", job.name).Fix("Give each a name of its own.")
		}
		described := job.describe(d.start.Params) // which may fail for want of what its round will set
		d.taken, known = union(d.taken, described.Blueprint.Params), known && described.Failure == nil
	}
	if known {
		if err := d.checkNames(); err != nil {
			return err
		}
	}
	d.checked = true
	return d.misuse()
}

// checkUse refuses whatever the user gave that has had no effect.
func (d *Driver) checkUse() error {
	if err := cmp.Or(d.checkStart(), d.checkNames()); err != nil {
		return err
	}
	if i := slices.Index(d.read, false); i >= 0 {
		return wire.Errorf(wire.Misused, "the program does not read -i %s", wire.Location{Name: d.start.Inputs[i], Path: "PATH"}.Spelling())
	}
	return nil
}

func (d *Driver) checkNames() error {
	shape := wire.SingleStage()
	shape.Params = union(d.taken, (*engine.Params)(d.Params).Declared())
	if err := shape.Check(&wire.JobSpec{Params: d.start.Params, Inputs: []wire.Location{{}}}); err != nil {
		return err
	}
	return nil
}

// misuse gives why the loop refuses its parameters, if it does.
func (d *Driver) misuse() error {
	if err := (*engine.Params)(d.Params).Misuse(); err != nil {
		return err
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
