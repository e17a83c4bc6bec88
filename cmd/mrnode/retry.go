package main

import (
	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

func retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry JOB",
		Short: "Resume a failed or killed job, keeping its finished work",
		Long: `Resume a failed or killed job, keeping its finished work. It returns at once.

The job runs the program that it was submitted with. Finished work is kept for as
long as the job's "keep" setting says.`,
		Example: "  mrnode retry 42 && mrnode wait 42",
		Args:    jobArguments(),
	}
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		job, err := c.Retry(cmd.Context(), id)
		if err != nil {
			return err
		}
		say(`job %v is %s with %s maps and %s reduces done; "mrnode wait %v" follows it`,
			id, job.State, formatCount(job.Maps), formatCount(job.Reduces), id)
		return nil
	})
}
