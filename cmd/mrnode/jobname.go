package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// naming is how little of a job's name is enough for a command.
type naming bool

const (
	byPrefix    naming = false
	byWholeName naming = true // for a command that destroys work
)

// maxCandidates is how many jobs a refusal offers.
const maxCandidates = 5

// isNumber reports whether text stands for a job's ID. A number is never a prefix or a name:
// once the cluster had forgotten job 12, "12" would come to mean job 120.
func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// findJob gives the job that text names: by its ID, else its key or name, else the start of its name.
func findJob(ctx context.Context, c *client.Client, text string, how naming) (wire.JobID, error) {
	if isNumber(text) {
		return wire.ParseJobID(text)
	}
	jobs, err := c.Jobs(ctx)
	if err != nil {
		return 0, err
	}
	return pickJob(jobs, text, how)
}

func pickJob(jobs []wire.JobStatus, text string, how naming) (wire.JobID, error) {
	those := func(match func(wire.JobStatus) bool) []wire.JobStatus {
		return slices.DeleteFunc(slices.Clone(jobs), func(job wire.JobStatus) bool { return !match(job) })
	}
	// A key does not outrank a name, or one user's key could divert what another types.
	found := those(func(job wire.JobStatus) bool { return job.Key == text || job.Name == text })
	whole := len(found) > 0
	if !whole {
		found = those(func(job wire.JobStatus) bool { return strings.HasPrefix(job.Name, text) })
	}
	switch {
	case len(found) == 0:
		return 0, wire.Errorf(wire.NotFound, "no job has the name or key %.100q", text).Fix(`"mrnode jobs" lists the jobs.`)
	case len(found) > 1:
		return 0, wire.Errorf(wire.Conflict, "%.100q could mean any of %d jobs", text, len(found)).Fix("Give an ID: %s.", candidates(found))
	case !whole && how == byWholeName:
		return 0, wire.Errorf(wire.NotFound, "%.100q is only the start of a name, which is not enough to stop a job", text).
			Fix("Give the ID or the whole name: %s.", candidates(found))
	}
	return found[0].ID, nil
}

// candidates lists the newest of some jobs, newest first.
func candidates(jobs []wire.JobStatus) string {
	list := each(jobs[max(0, len(jobs)-maxCandidates):], func(job wire.JobStatus) string {
		return fmt.Sprintf("%v (%s, %s)", job.ID, words.Printable(job.Name), stateOf(job))
	})
	slices.Reverse(list)
	if len(jobs) > maxCandidates {
		list = append(list, `or an older one in "mrnode jobs"`)
	}
	return strings.Join(list, ", ")
}

// jobArguments checks arguments that are a job, then those that are named.
func jobArguments(more ...string) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(append([]string{"JOB"}, more...)...), func(_ *cobra.Command, args []string) (err error) {
		if isNumber(args[0]) {
			_, err = wire.ParseJobID(args[0])
		}
		return err
	})
}

// taskArguments checks the arguments JOB [TASK], and sets task if there is one.
func taskArguments(task *string) cobra.PositionalArgs {
	return cobra.MatchAll(jobArguments("[TASK]"), func(_ *cobra.Command, args []string) (err error) {
		if len(args) > 1 {
			*task = args[1]
			_, _, err = client.ParseTask(*task)
		}
		return err
	})
}
