package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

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
		say("%s succeeded in %s; its output is in %s", subject, words.Duration(job.Elapsed), destination)
	}
	announceGaps(job, destination)
}

// announceGaps says what a job that succeeded has left out.
func announceGaps(job wire.JobStatus, destination string) {
	announceCoverage(job)
	if job.Hidden > 0 {
		say("passed over %s", describeHidden(job.Hidden))
	}
	announceSkipped(job, destination)
	if len(job.Omitted) > 0 {
		say("the output is partial, as --set allowed: these tasks failed and were left out")
		writeOmitted(os.Stderr, job)
	}
}

// describeHidden counts the names that were left out of a job's input, and says how to have them read.
func describeHidden(n int) string {
	return hiddenNames(n) + " (beginning with _ or .), which --set hidden=read takes in"
}

func hiddenNames(n int) string { return words.Plural(n, "hidden name") }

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
		counts = append(counts, words.Plural(int(n), "bad record"))
	}
	if n := job.Counter(wire.BuiltinCounters, wire.SkippedGroups); n > 0 {
		counts = append(counts, words.Plural(int(n), "bad key group"))
	}
	return strings.Join(counts, " and ")
}

// lastDetail gives the stack trace or standard error of the failed attempt that ended a job, or else of its latest.
func lastDetail(job wire.JobStatus) string {
	failed := job.LastFailure()
	if failed == nil {
		return ""
	}
	return cmp.Or(failed.Failure.Detail, failed.Failure.Stderr)
}
