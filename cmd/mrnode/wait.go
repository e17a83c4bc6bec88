package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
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
	if location, err := parseLocation(dir); err != nil || location.Scheme != wire.Client {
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

// toStdout runs write on standard output, and returns when ctx ends even if a reader such as a pager has stopped reading.
func toStdout(ctx context.Context, write func(io.Writer) error) error {
	return untilDone(ctx, func() error { return write(os.Stdout) })
}

// untilDone runs work that cannot be cut short, and leaves it behind if ctx ends first.
func untilDone(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// jobError words the end of a job that did not succeed. The advice follows the job's own remedy.
func jobError(job wire.JobStatus, subject, advice string) error {
	failure := job.Failure(subject)
	return failure.Fix("%s", strings.TrimSpace(failure.Remedy+" "+advice))
}

func clusterAdvice(job wire.JobStatus) string {
	var advice []string
	if lastDetail(job) != "" {
		advice = append(advice, fmt.Sprintf(`"mrnode status %v" shows more.`, job.ID))
	}
	if failed := job.LastFailure(); job.State == wire.JobFailed && job.Retryable && failed != nil && failed.Task.Kind.Replayable() {
		advice = append(advice, fmt.Sprintf(`"mrnode replay %v" runs that task on this machine.`, job.ID))
	}
	if job.Retryable {
		advice = append(advice, fmt.Sprintf(`"mrnode retry %v" resumes the job.`, job.ID))
	}
	return strings.Join(advice, " ")
}

// announce tells of a success. When the output went to standard output, that is word enough, unless some is missing.
func announce(job wire.JobStatus, subject, destination string) {
	if destination != "" {
		say("%s succeeded in %s; its output is in %s", subject, formatDuration(job.Elapsed), destination)
	}
	announceGaps(job, destination)
}

// announceGaps says what a job that succeeded has left out.
func announceGaps(job wire.JobStatus, destination string) {
	announceCoverage(job)
	announceSkipped(job, destination)
	if len(job.Omitted) > 0 {
		say("the output is partial, as --set allowed: these tasks failed and were left out")
		writeOmitted(os.Stderr, job)
	}
}

func announceSkipped(job wire.JobStatus, destination string) {
	what := describeSkipped(job)
	switch {
	case what == "":
	case destination != "":
		say("the output is partial, as --set allowed: skipped %s, listed in %s/%s", what, strings.TrimRight(destination, "/"), wire.SkipDir)
	default:
		say("the output is partial, as --set allowed: skipped %s, listed on standard error", what)
	}
}

// describeSkipped counts what a job has skipped, or is empty.
func describeSkipped(job wire.JobStatus) string {
	var counts []string
	if n := job.Counter(wire.BuiltinCounters, wire.SkippedRecords); n > 0 {
		counts = append(counts, plural(int(n), "bad record"))
	}
	if n := job.Counter(wire.BuiltinCounters, wire.SkippedGroups); n > 0 {
		counts = append(counts, plural(int(n), "bad key group"))
	}
	return strings.Join(counts, " and ")
}
