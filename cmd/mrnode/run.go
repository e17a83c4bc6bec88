package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/driverhost"
	"mrnode/cmd/mrnode/internal/site"
	"mrnode/cmd/mrnode/internal/stdin"
	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
)

// runFlags describe a job and say where it runs.
type runFlags struct {
	job            jobFlags
	shell          shellFlags
	driver         driverFlags
	place          placeFlags
	dryRun, asJSON bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run {PROGRAM | --map CMD} -i INPUT [flags] [-- program arguments]",
		Short: "Run a job, on a cluster or on this machine alone",
		Long: `Run a job of shell commands, or a Go program.

With --map and --reduce, the job is "cat INPUT | MAP | sort | REDUCE", spread over
the nodes. A script that the commands need comes along with --file.

PROGRAM is a Go package that calls mr.Main, or a binary built from one. A package
is built for each platform among the nodes. A program that calls driver.Main runs
job after job: if it is stopped, the same command goes on from the rounds that it
had finished.

The job runs on the cluster at --addr, else on that of this machine's node. With
neither, or with --local, it runs on a node embedded in this command.

A plain PATH is on this machine: a cluster gets a copy of the input, and the output
is brought back. each:PATH is every node's own files, which are read where they
are. shared:PATH is on a file system that the nodes share. s3://BUCKET/PREFIX is
reached with the AWS_ variables that the nodes were started with. mr:NAME is a
dataset that the cluster keeps. With no -i, a pipe or a file on standard input is
the input. On a cluster, Ctrl-C leaves the job running.

Settings, with their defaults:
` + settingsHelp(jobSettings(false)),
		Example: `  mrnode run -i 'each:/var/log/nginx/access.log*' --map "cut -d' ' -f7,9 | grep ' 5..$'" --reduce 'uniq -c'
  mrnode run ./cmd/examples/wordcount -i README.md
  mrnode run ./sort -i 'shared:/mnt/logs/*.log' -o shared:/mnt/sorted --detach
  mrnode run ./count -i 'each:/var/log/app/*.log' --on site=north --missing skip
  mrnode run ./grep -i logs -o found -- -pattern timeout`,
		Args: flags.checkArguments,
		RunE: flags.run,
	}
	flags.job.add(cmd)
	flags.shell.add(cmd)
	flags.place.add(cmd)
	flags.driver.add(cmd)
	cmd.SetFlagErrorFunc(pointToSetting)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show the nodes, files and bytes that the job would read, and submit nothing")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "with --dry-run, print JSON")
	return cmd
}

func (f *runFlags) checkArguments(cmd *cobra.Command, args []string) error {
	if f.shell.given() {
		if len(args) > 0 {
			return misuse("Quote each command and each glob, and give each input its own -i.", "a job of commands takes no PROGRAM or arguments, so %q is one too many", args[0])
		}
		return nil
	}
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	if len(args) > 1 {
		return misuse("Quote a glob, give each input its own -i, and put the program's arguments after --.",
			"run takes one PROGRAM, so %q is one too many", args[1])
	}
	return arguments("PROGRAM, or --map")(cmd, args)
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	job, err := f.describe(cmd)
	if err != nil {
		return err
	}
	var program *client.Program
	if !f.shell.given() {
		if program, err = client.FindProgram(cmd.Context(), args[0]); err != nil {
			return err
		}
		program.Notice, job.Spec.Args = notices(cmd), args[1:]
	}
	return f.place.open(cmd, job.Spec, func(s *session) error { return f.runAt(cmd.Context(), s, job, program) })
}

// describe gives the job without its program, or the mistake in the flags.
func (f *runFlags) describe(cmd *cobra.Command) (client.Job, error) {
	job, err := f.job.job(cmd)
	if err != nil {
		return job, err
	}
	if f.shell.given() {
		if err := f.shell.describe(&job.Spec); err != nil {
			return job, usageError{err}
		}
	}
	if f.asJSON && !f.dryRun {
		return job, misuse(`"mrnode status --json" describes a job.`, "--json is only for --dry-run")
	}
	return job, cmp.Or(f.place.check(cmd, job.Spec), checkNamedInputs(job.Spec), client.CheckFiles(job.Files))
}

// runAt runs a job, which has a program unless it is one of commands.
func (f *runFlags) runAt(ctx context.Context, s *session, job client.Job, program *client.Program) (err error) {
	var driver []byte
	if program != nil {
		if err := s.Equip(ctx, &job, program); err != nil {
			return err
		}
		if driverwire.IsDriver(job.Programs[0]) {
			if driver, err = program.Binary(ctx, client.ThisPlatform); err != nil {
				return err
			}
		}
	}
	if err := f.driver.check(job.Spec.Name, driver != nil, s.detach); err != nil {
		return err
	}
	typed := job.Spec
	return withStdin(ctx, typed, func(inputs []wire.Location) error {
		switch job.Spec.Inputs = inputs; {
		case f.dryRun:
			return s.dryRun(ctx, job.Spec, f.asJSON)
		case driver != nil:
			return s.drive(ctx, driverhost.Driver{Binary: driver, Typed: typed, Job: job, Resume: f.driver.resume, Restart: f.driver.restart})
		}
		status, err := s.launch(ctx, job)
		return blameUnsentFile(err, status, job.Files, "--file")
	})
}

// withStdin calls use with a job's inputs, among which standard input has become a file.
func withStdin(ctx context.Context, spec wire.JobSpec, use func([]wire.Location) error) (err error) {
	if !slices.ContainsFunc(spec.Inputs, stdin.Is) {
		return use(spec.Inputs)
	}
	// What is taken from a pipe cannot be put back, so the likeliest refusal comes first.
	if spec.Output.Scheme == wire.Client && spec.Output.Path != "" && spec.Key == "" {
		if err := files.CheckOutput(spec.Output.Path); err != nil {
			return site.Refuse(spec.Name, err)
		}
	}
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dir.Remove()) }()
	var inputs []wire.Location
	err = untilDone(ctx, func() (err error) {
		inputs, err = stdin.Save(dir.Path, spec.Inputs)
		return err
	})
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	return use(inputs)
}
