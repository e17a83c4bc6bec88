package main

import (
	"github.com/spf13/cobra"

	"mrnode/mr/client"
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
		Long: `Run a job. PROGRAM is a Go package that calls mr.Main, or a binary built from one.
A package is built for each platform among the nodes. A program that calls
driver.Main runs job after job: if it is stopped, the same command goes on from the
rounds that it had finished.

The job runs on the cluster at --addr, else on that of this machine's node. With
neither, or with --local, it runs on a node embedded in this command.

A plain PATH is on this machine: a cluster gets a copy of the input, and the output
is brought back. each:PATH is every node's own files, which are read where they
are. shared:PATH is on a file system that the nodes share. s3://BUCKET/PREFIX is
reached with the AWS_ variables that the nodes were started with. mr:NAME is a
dataset that the cluster keeps. With no -i, a pipe or a file on standard input is
the input. On a cluster, Ctrl-C leaves the job running.

Settings, with their defaults:
` + settingsHelp(func(wire.Setting) bool { return true }),
		Example: `  mrnode run ./cmd/examples/wordcount -i README.md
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
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show the nodes, files and bytes that the job would read, and submit nothing")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "with --dry-run, print JSON")
	return cmd
}

func (f *runFlags) checkArguments(cmd *cobra.Command, args []string) error {
	if f.shell.given(cmd) {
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
	job, err := f.job.job(cmd)
	if err != nil {
		return err
	}
	if f.shell.given(cmd) {
		if err := f.shell.describe(cmd, &job.Spec); err != nil {
			return usageError{err}
		}
	}
	if f.asJSON && !f.dryRun {
		return misuse(`"mrnode status --json" describes a job.`, "--json is only for --dry-run")
	}
	if err := f.place.check(cmd, job.Spec); err != nil {
		return err
	}
	if err := checkNamedInputs(job.Spec.Inputs); err != nil {
		return err
	}
	if err := client.CheckFiles(job.Files); err != nil {
		return err
	}
	var driver []byte
	if job.Spec.Script == nil {
		job.Spec.Args = args[1:]
		if driver, err = f.equip(cmd, &job, args[0]); err != nil {
			return err
		}
	}
	if err := f.driver.check(job.Spec.Name, driver != nil, f.place.detach); err != nil {
		return err
	}
	typed := job.Spec
	return withStdin(cmd.Context(), typed, func(spec wire.JobSpec) (err error) {
		switch job.Spec = spec; {
		case f.dryRun:
			return f.place.dryRun(cmd, job.Spec, f.asJSON)
		case driver != nil:
			return f.place.drive(&drive{cmd: cmd, flags: f.driver, typed: typed, job: job, binary: driver})
		}
		_, err = f.place.launch(cmd, job)
		return err
	})
}

// equip gives a job its program. If that is a driver, it also returns the executable for this machine.
func (f *runFlags) equip(cmd *cobra.Command, job *client.Job, name string) (driver []byte, err error) {
	program, err := f.place.equip(cmd, job, name)
	if err != nil || !driverwire.IsDriver(job.Programs[0]) {
		return nil, err
	}
	return program.Binary(cmd.Context(), client.ThisPlatform)
}
