// Package driver is for a program that runs job after job, deciding by each one's counters or output what comes next:
//
//	var (
//		load   = driver.Define("load", loadGraph())
//		step   = driver.Define("step", mr.WithParams(spreadRank))
//		report = driver.Define("report", listRanks())
//	)
//
//	func main() { driver.Main(rank, load, step, report) }
//
//	func rank(ctx context.Context, d *driver.Driver) error {
//		ranks, err := d.Run(ctx, load, d.Inputs())
//		for moved := int64(1); err == nil && moved > 0; moved = ranks.Counter("rank", "moved") {
//			ranks, err = d.Advance(ctx, step, ranks)
//		}
//		if err == nil {
//			_, err = d.Finish(ctx, report, ranks)
//		}
//		return err
//	}
//
// "mrnode run" runs it as it does any program, on a cluster or on one machine. The loop runs where the
// command was typed, and the same program runs the jobs' tasks on the nodes.
//
// If the command is killed and typed again, the loop starts from its top, and each round that had finished
// returns at once with its counters. A round is known by its job, inputs, settings and files, so the loop
// should decide by its parameters and its rounds' results alone, and not by the time or by chance.
package driver

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"mrnode/mr"
	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
	"mrnode/mr/wire/taskwire"
)

// Job is one of a driver's jobs, which may run any number of times.
type Job struct {
	name     string
	serve    func()
	describe func([]wire.Param) taskwire.Result
}

// Define names a job. The name has letters, digits, hyphens and underscores. A job whose output a
// later round reads as typed pairs writes mrnode's binary format.
//
// A function that was given to [mr.WithParams] is also called where the loop runs, to learn which parameters it takes.
func Define[K, V any](name string, results mr.Results[K, V]) *Job {
	return &Job{
		name:  name,
		serve: func() { mr.Main(results) },
		describe: func(params []wire.Param) taskwire.Result {
			e := engine.New(engine.Definition[K, V](results))
			defer e.Close()
			return e.Run(taskwire.Task{Describe: true, Params: params}, nil)
		},
	}
}

// assigned is the job whose tasks this process is to run, if a node started it.
// It is taken from the arguments before main can see it there.
var assigned = func() string {
	last := len(os.Args) - 1
	name, ok := strings.CutPrefix(os.Args[last], driverwire.JobArgument)
	if !ok {
		return ""
	}
	os.Args = os.Args[:last]
	return name
}()

// Main runs loop if the mrnode command started this process, or the tasks of one of jobs if a node did, and then exits.
// When loop returns nil, all that its rounds left behind is deleted. When it returns an error, finished rounds are kept.
// Its context ends if the command goes away. Run by hand, Main says how to run it and exits with status 2.
func Main(loop func(ctx context.Context, d *Driver) error, jobs ...*Job) {
	if i := slices.IndexFunc(jobs, func(job *Job) bool { return job.name == assigned }); i >= 0 && assigned != "" {
		jobs[i].serve()
	}
	if os.Getenv(driverwire.EnvDriver) == "" {
		fmt.Fprintf(os.Stderr, "This program drives MapReduce jobs. Run it with mrnode:\n\n"+
			"    mrnode run %q -i INPUT [-o OUTPUT] [-- ARGUMENTS]\n", os.Args[0])
		os.Exit(2)
	}
	ctx, link, start, err := openLink()
	if err != nil {
		fmt.Fprintln(os.Stderr, "driver:", err)
		os.Exit(1)
	}
	d := newDriver(link, start, jobs)
	if err = loop(ctx, d); err == nil {
		err = d.checkUse()
	}
	if err != nil {
		_ = link.send(driverwire.Request{Fail: wire.AsError(err)}) // if the command has gone, there is nobody to tell
		os.Exit(1)
	}
	os.Exit(0)
}
