package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set JOB NAME=VALUE...",
		Short: "Change a job's pool, priority or other settings while it runs",
		Long: `Change settings of a job that has not succeeded. All the changes are made, or none.

These can change, and have these defaults:
` + settingsHelp(jobSettings(true)),
		Example: `  mrnode set 42 priority=high
  mrnode set 42 pool=batch max-slots=4`,
		Args: cobra.MatchAll(jobArguments("NAME=VALUE..."), func(cmd *cobra.Command, args []string) error {
			return cmp.Or(refuseFlagsOfRun(cmd.Root(), args[1:]), client.CheckChanges(args[1:]...))
		}),
	}
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		changes := cmd.Flags().Args()[1:]
		if _, err := c.Set(cmd.Context(), id, changes...); err != nil {
			return err
		}
		say("job %v now has %s", id, strings.Join(changes, " "))
		return nil
	})
}

// refuseFlagsOfRun explains a change to what only a flag of run decides, as missing=skip for a job that awaits a node.
func refuseFlagsOfRun(root *cobra.Command, changes []string) error {
	run, _, err := root.Find([]string{"run"})
	if err != nil {
		return err
	}
	for _, change := range changes {
		name, _, _ := strings.Cut(change, "=")
		if _, isSetting := wire.FindSetting(name); !isSetting && run.Flags().Lookup(name) != nil {
			return misuse("Kill the job, and run it again with --"+name+".", "%s cannot change once a job is submitted", name)
		}
	}
	return nil
}

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause JOB",
		Short:   "Start no more of a job's tasks",
		Long:    `Start no more of a job's tasks. Those that are running go on to their end. It is "mrnode set JOB paused=true".`,
		Example: "  mrnode pause 42",
		Args:    jobArguments(),
	}
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		job, err := c.Set(cmd.Context(), id, "paused=true")
		if err != nil {
			return err
		}
		say(`job %v is paused, with %s still running; "mrnode resume %v" lets it go on`, id, words.Plural(len(job.Running), "task"), id)
		return nil
	})
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume JOB",
		Short:   "Let a paused job go on",
		Long:    `Let a paused job go on. It is "mrnode set JOB paused=false". For a job that failed or was killed, use "mrnode retry".`,
		Example: "  mrnode resume 42",
		Args:    jobArguments(),
	}
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		job, err := c.Set(cmd.Context(), id, "paused=false")
		if err != nil {
			return err
		}
		if job.State.Ended() {
			return jobError(job, "job "+id.String(), clusterAdvice(job))
		}
		say("job %v goes on", id)
		return nil
	})
}
