package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/files"
	"mrnode/mr/wire"
)

func waitCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "wait JOB",
		Short: "Wait for a job to end, and bring its output back",
		Long: `Wait for a job to end. The exit status is 0 if it succeeded.

An output that the job left in the cluster is brought back to where "mrnode run"
was told to put it, after which the cluster deletes its copy.`,
		Example: `  mrnode wait 42
  mrnode wait 42 -o results`,
		Args: jobArguments(),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "bring the output to the new directory `DIR` instead")
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		if output != "" {
			if err := checkRedirect(cmd.Context(), c, id, output); err != nil {
				return err
			}
		}
		_, err := follow(cmd.Context(), c, showProgress(cmd), id, delivery{dir: output, required: output != ""})
		return err
	})
}

// checkRedirect refuses at once, not after hours of waiting, an output that could not be brought to dir.
func checkRedirect(ctx context.Context, c *client.Client, id wire.JobID, dir string) error {
	if !isPlainPath(dir) {
		return misuse("", "wait can only bring an output to a directory on this machine, not to %s", dir)
	}
	job, err := c.Status(ctx, id)
	if err != nil {
		return err
	}
	if job.Output.Scheme != wire.Client {
		return wire.Errorf(wire.Invalid, "job %v writes to %v, so it has no output to bring back", id, job.Output).Fix("Leave out -o.")
	}
	if job.State.Ended() {
		return nil
	}
	return files.CheckOutput(dir)
}

// delivery is what a command wants of an output that waits in the cluster.
type delivery struct {
	dir      string // in place of the job's own destination
	required bool   // to find it already collected is a failure
}

// follow waits for a cluster's job and delivers its output. An interrupt leaves the job running.
func follow(ctx context.Context, c *client.Client, display *progress, id wire.JobID, want delivery) (wire.JobStatus, error) {
	job, err := c.Wait(ctx, id, display.job)
	display.clear()
	if err != nil && ctx.Err() != nil {
		return job, wire.Errorf(wire.Unavailable, "detached from job %v, which goes on", id).
			Fix(`"mrnode wait %v" follows it again, and "mrnode kill %v" stops it.`, id, id)
	}
	if err != nil {
		return job, err
	}
	return job, conclude(ctx, c, display, job, want)
}

// conclude delivers the output of a cluster's job that has ended, or says why there is none.
func conclude(ctx context.Context, c *client.Client, display *progress, job wire.JobStatus, want delivery) error {
	id, subject := job.ID, "job "+job.ID.String()
	if job.State != wire.JobSucceeded {
		return quotingError{jobError(job, subject, clusterAdvice(job)), lastDetail(job)}
	}
	destination := cmp.Or(want.dir, job.Output.String())
	switch {
	case job.Uncollected:
		if err := collect(ctx, c, display, id, destination); err != nil {
			return err
		}
	case want.required:
		return wire.Errorf(wire.NotFound, "job %v succeeded, but its output was already collected or discarded", id).
			Fix("For another copy, run the job again, with a new --key if it had one.")
	case job.Output.Scheme == wire.Client:
		say("job %v succeeded, and its output was already collected or discarded", id)
		announceGaps(job, destination)
		return nil
	}
	announce(job, subject, destination)
	return nil
}

// collect brings an output back to dir, or to standard output if dir is empty.
func collect(ctx context.Context, c *client.Client, display *progress, id wire.JobID, dir string) (err error) {
	bar := display.transfer("fetch")
	if dir == "" {
		if info, err := os.Stdout.Stat(); err != nil || !info.Mode().IsRegular() {
			bar = nil // the output, or what a pipeline makes of it, may be going to the same terminal
		}
		err = toStdout(ctx, func(w io.Writer) error { return c.Stream(ctx, id, w, bar) })
	} else {
		err = c.Fetch(ctx, id, dir, bar)
	}
	display.clear()
	if err == nil {
		return nil
	}
	advice := fmt.Sprintf(`The cluster keeps the output: "mrnode wait %v -o DIR" brings it back, and "mrnode kill --discard %v" deletes it.`, id, id)
	if errors.Is(err, syscall.EPIPE) {
		say("job %v succeeded, but not all of its output was read", id)
		writeIndented(os.Stderr, "  ", advice)
		return nil
	}
	return wire.Errorf(wire.AsError(err).Code, "job %v succeeded, but its output was not brought back: %v", id, err).Fix("%s", advice)
}
