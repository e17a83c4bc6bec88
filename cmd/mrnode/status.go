package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/diagnosis"
	"mrnode/node/words"
)

// statusView is a job in JSON, with what a listing leaves out.
type statusView struct {
	jobView
	Counters map[string]map[string]int64 `json:"counters"`
	Stages   []stageView                 `json:"stages"`
	Running  []attemptView               `json:"running"`
	Failures []failureView               `json:"failures"`
	Omitted  []wire.Omission             `json:"omitted"` // as in the output's manifest
	Nodes    []coverageView              `json:"nodes"`

	Hidden    int                 `json:"hidden_names,omitempty"`
	Diagnosis diagnosis.Diagnosis `json:"diagnosis"`
}

type stageView struct {
	Name    string    `json:"name"`
	After   []string  `json:"after"`
	State   string    `json:"state"`
	Maps    phaseView `json:"maps"`
	Reduces phaseView `json:"reduces"`
}

type attemptView struct {
	Task     string  `json:"task"`
	Attempt  string  `json:"attempt"`
	Node     string  `json:"node"`
	Elapsed  float64 `json:"elapsed_seconds"`
	Fraction float64 `json:"fraction"`
	Status   string  `json:"status,omitempty"`
}

type failureView struct {
	Task    string `json:"task"`
	Attempt string `json:"attempt"`
	Node    string `json:"node"`
	errorView
	At     string `json:"at,omitempty"`
	Input  string `json:"input,omitempty"`
	Detail string `json:"detail,omitempty"`
}

func viewStatus(job wire.JobStatus, found diagnosis.Diagnosis) statusView {
	counters := make(map[string]map[string]int64)
	for _, counter := range job.Counters {
		if counters[counter.Group] == nil {
			counters[counter.Group] = make(map[string]int64)
		}
		counters[counter.Group][counter.Name] = counter.Value
	}
	return statusView{
		jobView:  viewJob(job),
		Counters: counters,
		Stages: each(job.Stages, func(s wire.StageStatus) stageView {
			return stageView{s.Name, append([]string{}, s.After...), string(s.State), viewPhase(s.Maps), viewPhase(s.Reduces)}
		}),
		Running: each(job.Running, func(a wire.AttemptStatus) attemptView {
			return attemptView{
				Task: job.TaskName(a.Job, a.Task), Attempt: a.Attempt.String(), Node: a.Node,
				Elapsed: a.Elapsed.Seconds(), Fraction: a.Fraction, Status: a.Status,
			}
		}),
		Failures: each(job.Failures, func(f wire.FailureStatus) failureView {
			return failureView{
				Task: job.TaskName(f.Job, f.Task), Attempt: f.Attempt.String(), Node: f.Node,
				errorView: errorView{Message: f.Failure.Message, Remedy: f.Failure.Remedy},
				At:        f.Failure.At, Input: f.Failure.Input, Detail: f.Failure.Detail,
			}
		}),
		Omitted: append([]wire.Omission{}, job.Omitted...),
		Nodes:   viewCoverage(job),
		Hidden:  job.Hidden,

		Diagnosis: found,
	}
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status JOB",
		Short:   "Show a job's progress, counters and failures, and what slows it",
		Example: "  mrnode status 42",
		Args:    jobArguments(),
	}
	addJSONFlag(cmd, &asJSON)
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		detail, err := c.Detail(cmd.Context(), id)
		if err != nil {
			return err
		}
		job, found := detail.Status, diagnosis.Of(detail)
		if asJSON {
			return printJSON(viewStatus(job, found))
		}
		var text bytes.Buffer
		writeSummary(&text, job, found)
		writeDetails(&text, job)
		_, err = text.WriteTo(os.Stdout)
		return err
	})
}

func writeSummary(w io.Writer, job wire.JobStatus, found diagnosis.Diagnosis) {
	var rows table
	defer fmt.Fprint(w, &rows)
	rows.row("Job", fmt.Sprintf("%v (%s)", job.ID, job.Name))
	rows.row("State", stateOf(job))
	if job.Waiting != "" {
		rows.row("Waiting", job.Waiting)
	}
	if job.Backlog != "" {
		rows.row("Backlog", job.Backlog)
	}
	if len(job.Awaited) > 0 {
		rows.row("Awaited", strings.Join(job.Awaited, ", "))
	}
	if job.Error != nil {
		rows.row("Cause", job.Error.Message)
		if job.Error.Remedy != "" {
			rows.row("Remedy", job.Error.Remedy)
		}
	}
	rows.row("User", job.User)
	rows.row("Pool", poolOf(job))
	rows.row("Priority", wire.PriorityName(job.Settings.Priority))
	if job.Settings.MaxSlots > 0 {
		rows.row("Limit", words.Plural(job.Settings.MaxSlots, "task")+" at once")
	}
	rows.row("Submitted", job.Submitted.Local().Format(time.DateTime))
	rows.row("Time", words.Duration(job.Elapsed))
	for _, input := range job.Inputs {
		rows.row("Input", input.Spelling())
	}
	rows.row("Output", cmp.Or(job.Output.String(), "standard output"))
	phase := func(p wire.PhaseStatus) string {
		return fmt.Sprintf("%s done, %d running (%s)", formatCount(p), p.Running, words.Percent(p.Fraction))
	}
	rows.row("Maps", phase(job.Maps))
	if !isMapOnly(job.Maps, job.Reduces) {
		rows.row("Reduces", phase(job.Reduces))
	}
	if found.Left != nil {
		rows.row("Time left", found.Left.Message)
	}
	for _, finding := range found.Findings() {
		rows.row(finding.Topic, finding.Message)
	}
	if job.Hidden > 0 {
		rows.row("Unread", describeHidden(job.Hidden))
	}
	if what := describeSkipped(job); what != "" {
		rows.row("Skipped", what+", for "+wire.SkipDir+" in the output")
	}
	switch {
	case isPaused(job):
		rows.row("Next", fmt.Sprintf(`"mrnode resume %v" lets it go on`, job.ID))
	case job.Uncollected:
		rows.row("Next", fmt.Sprintf(`"mrnode wait %v" brings the output back`, job.ID))
	case job.Retryable:
		rows.row("Next", fmt.Sprintf(`"mrnode retry %v" resumes it with the work that is done`, job.ID))
	}
}

func writeDetails(w io.Writer, job wire.JobStatus) {
	writeSection(w, job.Stages, []string{"STAGE", "STATE", "MAPS", "REDUCES", "AFTER"}, func(s wire.StageStatus) []string {
		return []string{s.Name, string(s.State), formatCount(s.Maps), formatReduces(s.Maps, s.Reduces), strings.Join(s.After, ", ")}
	})
	writeCoverage(w, job)
	writeSection(w, job.Running, []string{"RUNNING", "NODE", "TIME", "DONE", "STATUS"}, func(a wire.AttemptStatus) []string {
		return []string{job.TaskName(a.Job, a.Task), a.Node, words.Duration(a.Elapsed), words.Percent(a.Fraction), a.Status}
	})
	writeSection(w, job.Counters, []string{"GROUP", "COUNTER", "VALUE"}, func(c wire.Counter) []string {
		return []string{c.Group, c.Name, humanize.Comma(c.Value)}
	})
	writeOmitted(w, job)
	writeSection(w, job.Failures, []string{"FAILED", "NODE", "AT", "CAUSE"}, func(f wire.FailureStatus) []string {
		return []string{job.TaskName(f.Job, f.Task), f.Node, cmp.Or(f.Failure.At, f.Failure.Input, "-"), f.Failure.Message}
	})
	if detail := lastDetail(job); detail != "" {
		fmt.Fprintln(w, "\nFrom the last failure:")
		writeIndented(w, "  ", detail)
	}
}

func writeOmitted(w io.Writer, job wire.JobStatus) {
	writeSection(w, job.Omitted, []string{"LEFT OUT", "INPUT", "CAUSE"}, func(o wire.Omission) []string {
		return []string{o.Task, o.Input, o.Cause}
	})
}
