package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/program"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// runFlags describe a job and say where it runs.
type runFlags struct {
	job            jobFlags
	cluster        target
	capacity       capacityFlags
	detach, local  bool
	dryRun, asJSON bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run PROGRAM -i INPUT [flags] [-- program arguments]",
		Short: "Run a job, on a cluster or on this machine alone",
		Long: `Run a job. PROGRAM is a Go package that calls mr.Main, or a binary built from one.

The job runs on the cluster at --addr, else on that of this machine's node. With
neither, or with --local, it runs on a node embedded in this command.

A plain PATH is on this machine: a cluster gets a copy of the input, and the output
is brought back. each:PATH is every node's own files, which are read where they
are. shared:PATH is on a file system that the nodes share. s3://BUCKET/PREFIX is
reached with the AWS_ variables that the nodes were started with. mr:NAME is a
dataset that the cluster keeps. On a cluster, Ctrl-C leaves the job running.

Settings, with their defaults:
` + settingsHelp(),
		Example: `  mrnode run ./cmd/examples/wordcount -i README.md
  mrnode run ./sort -i 'shared:/mnt/logs/*.log' -o shared:/mnt/sorted --detach
  mrnode run ./count -i 'each:/var/log/app/*.log' --on site=north --missing skip
  mrnode run ./grep -i logs -o found -- -pattern timeout`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			if len(args) > 1 {
				return misuse("Quote a glob, give each input its own -i, and put the program's arguments after --.",
					"run takes one PROGRAM, so %q is one too many", args[1])
			}
			return arguments("PROGRAM")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0], args[1:]) },
	}
	flags.job.add(cmd)
	flags.cluster.add(cmd)
	flags.capacity.add(cmd, "the embedded node")
	cmd.Flags().BoolVar(&flags.detach, "detach", false, "print the job's ID and return once the cluster has the job")
	cmd.Flags().BoolVar(&flags.local, "local", false, "use the embedded node even if there is a cluster")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show the nodes, files and bytes that the job would read, and submit nothing")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "with --dry-run, print JSON")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, name string, args []string) error {
	spec, err := f.job.spec(cmd)
	if err != nil {
		return err
	}
	embedded := f.local || !f.cluster.exists()
	if err := f.checkPlace(cmd, spec, embedded); err != nil {
		return err
	}
	if err := client.CheckResources(f.job.files); err != nil {
		return err
	}
	loaded, err := program.Load(cmd.Context(), name)
	if failed, ok := errors.AsType[program.BuildError](err); ok {
		return quotingError{err, failed.Output}
	}
	if err != nil {
		return err
	}
	spec.Name, spec.Platforms, spec.Args = loaded.Name, []string{loaded.Platform}, args
	job := client.Job{Spec: spec, Programs: [][]byte{loaded.Binary}, Files: f.job.files}
	if embedded {
		return f.runEmbedded(cmd, job)
	}
	return f.runOnCluster(cmd, job)
}

// checkPlace refuses flags that would have no effect where the job is to run.
func (f *runFlags) checkPlace(cmd *cobra.Command, spec wire.JobSpec, embedded bool) error {
	const findCluster = `Start one with "mrnode start", or point --addr at one.`
	given := cmd.Flags().Changed
	switch {
	case f.local && (given("addr") || given("dir")):
		return misuse("Leave out one or the other.", "--local runs the job in this command, but --addr or --dir names a cluster")
	case f.local && f.detach:
		return misuse("Leave out one or the other.", "--detach needs a cluster, and --local uses none")
	case given("addr") && len(f.cluster.addrs()) == 0:
		return misuse("Give HOST or HOST:PORT.", "--addr is empty")
	case embedded && f.detach:
		return misuse(findCluster, "--detach needs a cluster")
	case embedded && !f.local && given("on"):
		return misuse(findCluster+" With --local, the job runs here regardless.", "--on needs a cluster")
	case embedded && !f.local && spec.Reads(wire.Each):
		return misuse(findCluster+" With --local, the job reads this machine's files alone.", "each: needs a cluster")
	case embedded && spec.Uses(wire.Stored):
		return misuse(findCluster, "mr: needs a cluster: the embedded node keeps no datasets")
	case f.asJSON && !f.dryRun:
		return misuse(`"mrnode status --json" describes a job.`, "--json is only for --dry-run")
	case !embedded && (given("slots") || given("memory")):
		return misuse("Add --local, or give them to the nodes when they start.", "--slots and --memory are for the embedded node, but this job would run on a cluster")
	}
	return f.capacity.check(cmd)
}

func (f *runFlags) runOnCluster(cmd *cobra.Command, job client.Job) error {
	c, err := f.cluster.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	if f.dryRun {
		return dryRun(cmd.Context(), c, job.Spec, f.asJSON)
	}
	display := showProgress(cmd)
	job.Progress = display.transfer("upload")
	id, err := c.Submit(cmd.Context(), job)
	display.clear()
	if err != nil {
		return submitError(job.Spec, err)
	}
	if f.detach {
		_, err := fmt.Println(id)
		return err
	}
	say("job %v is submitted", id)
	// A repeated --key must not pass off an empty standard output as the result.
	return follow(cmd.Context(), c, display, id, delivery{required: job.Spec.Output.Path == ""})
}

func submitError(spec wire.JobSpec, err error) error {
	return fmt.Errorf("cannot submit %q: %w", spec.Name, err)
}
