package client

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// JobID numbers a cluster's jobs.
type JobID = wire.JobID

// Status describes a job: its State, the progress of its Maps and Reduces, each Counter by name, and more.
type Status = wire.JobStatus

// Request describes a job in the terms of "mrnode run". Only Inputs is needed.
type Request struct {
	Program string   // a Go package or a binary that calls mr.Main; by default this executable, for which see [InTask]
	Args    []string // for the program

	Inputs []string // each as after -i: a location, or NAME=LOCATION
	Output string   // as after -o; by default the output goes to Stdout

	Set      []string // settings and the program's parameters, each as NAME=VALUE
	Files    []string // for each task's directory, as PATH or PATH#NAME
	Archives []string // the same, but unpacked

	Reducers  int               // by default to suit the input and the nodes
	MapOnly   bool              // the maps write the output, as with --reducers 0
	SplitSize int64             // bytes of input for one map; by default to suit the input and the nodes
	On        map[string]string // only nodes with these labels run the job
	Missing   wire.Missing      // what to do about a node that is away while its each: files are still to be read
	Key       string            // if the cluster remembers a job with this key, that is the job, and nothing is submitted

	Progress func(Status) // is called a few times a second while the job is waited for
	Stdout   io.Writer    // by default [os.Stdout]
}

// InTask reports whether a node started this process to run tasks. A program that submits itself then calls mr.Main.
func InTask() bool { return os.Getenv(taskwire.EnvTask) != "" }

// Run submits a job, waits for it and brings its output back, as [Client.Start] and [Client.Finish] do.
func (c *Client) Run(ctx context.Context, r Request) (Status, error) {
	id, err := c.Start(ctx, r)
	if err != nil {
		return Status{}, err
	}
	return c.Finish(ctx, id, r.Progress, r.Stdout)
}

// Start builds and uploads a job, and returns once the cluster has it safe. The job then needs no client.
func (c *Client) Start(ctx context.Context, r Request) (JobID, error) {
	job, err := c.prepare(ctx, r)
	if err != nil {
		return 0, err
	}
	return c.Submit(ctx, job)
}

// Finish waits for a job, and brings back an output that it left in the cluster: to its directory on this
// machine, or if it has none to stdout, by default [os.Stdout]. A job that fails or is killed is an error,
// which comes with its status. If ctx ends first, the job goes on.
func (c *Client) Finish(ctx context.Context, job JobID, progress func(Status), stdout io.Writer) (Status, error) {
	status, err := c.Wait(ctx, job, progress)
	switch {
	case err != nil:
	case status.State != wire.JobSucceeded:
		err = status.Failure("job " + job.String())
	case status.Uncollected && status.Output.Path != "":
		err = c.Fetch(ctx, job, status.Output.Path, nil)
	case status.Output == wire.Location{} && stdout != nil:
		err = c.Stream(ctx, job, stdout, nil)
	case status.Output == wire.Location{}:
		err = c.Stream(ctx, job, os.Stdout, nil)
	}
	status.Uncollected = status.Uncollected && err != nil
	return status, err
}

// Job parses the request, and leaves out its program. Any error has the code [wire.Misused].
func (r Request) Job() (job Job, err error) {
	job.Spec = wire.JobSpec{
		Key: r.Key, Args: r.Args, Missing: r.Missing, Reducers: r.Reducers, MapOnly: r.MapOnly, SplitSize: r.SplitSize,
		Settings: wire.DefaultSettings(),
	}
	switch {
	case len(r.Inputs) == 0:
		return job, wire.Errorf(wire.Misused, "the job has no input").Fix("Name a file, directory or glob with -i.")
	case r.Reducers < 0 || r.Reducers > wire.MaxReducers:
		return job, wire.Errorf(wire.Misused, "--reducers cannot be %d", r.Reducers).Fix("Give 0 to %d.", wire.MaxReducers)
	case r.Output != "":
		if job.Spec.Output, err = parseOutput(r.Output); err != nil {
			return job, err
		}
	}
	for _, text := range r.Inputs {
		input, err := parseInput(text)
		if err != nil {
			return job, err
		}
		job.Spec.Inputs = append(job.Spec.Inputs, input)
	}
	for _, key := range slices.Sorted(maps.Keys(r.On)) {
		job.Spec.On = append(job.Spec.On, wire.Label{Key: key, Value: r.On[key]})
	}
	job.Files = ParseFiles(r.Files, r.Archives)
	return job, ApplySettings(&job.Spec, r.Set)
}

// prepare gives the request's job with its program.
func (c *Client) prepare(ctx context.Context, r Request) (Job, error) {
	job, err := r.Job()
	if err != nil {
		return job, err
	}
	self, _ := os.Executable() // without it, the missing program is reported
	program, err := FindProgram(ctx, cmp.Or(r.Program, self))
	if err != nil {
		return job, err
	}
	return job, c.Equip(ctx, &job, program)
}

// Equip gives a job its program: a binary as it is, and a package built for each platform among the
// nodes that the job selects, whether they are up or not.
func (c *Client) Equip(ctx context.Context, job *Job, program *Program) error {
	if !program.isPackage() {
		return program.Equip(ctx, job)
	}
	cluster, err := c.leadersView(ctx)
	if err != nil {
		return err
	}
	var platforms []string
	for _, n := range selectNodes(cluster.Nodes, job.Spec.On) {
		if n.Platform != "" {
			platforms = append(platforms, n.Platform)
		}
	}
	slices.Sort(platforms)
	return program.Equip(ctx, job, slices.Compact(platforms)...)
}
