package main

import (
	"context"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

func killCommand() *cobra.Command {
	var discard bool
	var task string
	cmd := &cobra.Command{
		Use:   "kill JOB [TASK]",
		Short: "Stop a job, or the running attempts of one task",
		Long: `Stop a job. Its finished work is kept for a while, for "mrnode retry".
JOB is an ID, or a key or a whole name that no other job has.

With TASK, stop only that task's running attempts. The task runs again, and the
kill does not count as a failure. A pipeline's task is STAGE/TASK, as status shows it.`,
		Example: `  mrnode kill 42
  mrnode kill 42 map-7
  mrnode kill 42 rank/reduce-0
  mrnode kill --discard 42`,
		Args: cobra.MatchAll(taskArguments(&task), func(*cobra.Command, []string) error {
			if discard && task != "" {
				return misuse("Leave out one or the other.", "--discard is for a whole job, not for %s", task)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&discard, "discard", false, "also delete its finished work, and any output that nobody has collected")
	return withJobNamed(byWholeName, cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		if task == "" {
			return killJob(cmd.Context(), c, id, discard)
		}
		if err := c.KillTask(cmd.Context(), id, task); err != nil {
			return err
		}
		say("stopped any running attempts of %v in job %v", task, id)
		return nil
	})
}

func killJob(ctx context.Context, c *client.Client, id wire.JobID, discard bool) error {
	kill := c.Kill
	if discard {
		kill = c.Discard
	}
	job, err := kill(ctx, id)
	switch {
	case err != nil:
		return err
	case !job.State.Ended():
		return wire.Errorf(wire.Conflict, "job %v is publishing its output, so it is too late to kill it", id).
			Fix(`"mrnode wait %v" follows it to its end.`, id)
	case discard:
		say("job %v: %s, and the cluster gives up what it kept of it", id, job.State)
	case job.State == wire.JobKilled:
		say("job %v is killed", id)
	default:
		say("job %v had already %s", id, job.State)
	}
	return nil
}
