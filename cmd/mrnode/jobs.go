package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// jobView is a job in JSON. Its keys stay as they are when the messages behind it change.
type jobView struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	State       string     `json:"state"`
	User        string     `json:"user"`
	Pool        string     `json:"pool"`
	Priority    string     `json:"priority"`
	MaxSlots    int        `json:"max_slots,omitempty"`
	Paused      bool       `json:"paused"`
	Inputs      []string   `json:"inputs"`
	Output      string     `json:"output"` // empty for standard output
	Submitted   time.Time  `json:"submitted"`
	Elapsed     float64    `json:"elapsed_seconds"`
	Maps        phaseView  `json:"maps"`
	Reduces     phaseView  `json:"reduces"`
	Waiting     string     `json:"waiting,omitempty"`
	Backlog     string     `json:"backlog,omitempty"`
	Awaited     []string   `json:"awaited,omitempty"`
	Error       *errorView `json:"error,omitempty"`
	Retryable   bool       `json:"retryable"`
	Uncollected bool       `json:"uncollected"`
}

type phaseView struct {
	Total    int     `json:"total"`
	Running  int     `json:"running"`
	Done     int     `json:"done"`
	Fraction float64 `json:"fraction"`
}

type errorView struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

func viewJob(job wire.JobStatus) jobView {
	view := jobView{
		ID: job.ID.String(), Name: job.Name, State: string(job.State),
		User: job.User, Pool: poolOf(job), Priority: wire.PriorityName(job.Settings.Priority), MaxSlots: job.Settings.MaxSlots, Paused: isPaused(job),
		Inputs: each(job.Inputs, wire.Location.Spelling), Output: job.Output.String(),
		Submitted: job.Submitted.UTC(), Elapsed: job.Elapsed.Seconds(),
		Maps: viewPhase(job.Maps), Reduces: viewPhase(job.Reduces),
		Waiting: job.Waiting, Backlog: job.Backlog, Awaited: job.Awaited, Retryable: job.Retryable, Uncollected: job.Uncollected,
	}
	if job.Error != nil {
		view.Error = &errorView{Message: job.Error.Message, Remedy: job.Error.Remedy}
	}
	return view
}

func viewPhase(p wire.PhaseStatus) phaseView {
	return phaseView{Total: p.Total, Running: p.Running, Done: p.Done, Fraction: p.Fraction}
}

func jobsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "jobs",
		Short:   "List the jobs, oldest first",
		Example: "  mrnode jobs --json",
		Args:    arguments(),
	}
	addJSONFlag(cmd, &asJSON)
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		jobs, err := c.Jobs(cmd.Context())
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(each(jobs, viewJob))
		}
		return writeJobs(os.Stdout, jobs)
	})
}

func writeJobs(w io.Writer, jobs []wire.JobStatus) error {
	var rows table
	rows.row("JOB", "NAME", "STATE", "POOL", "PRIORITY", "MAPS", "REDUCES", "SUBMITTED", "TIME", "NOTE")
	for _, job := range jobs {
		note := cmp.Or(job.Waiting, job.Backlog)
		switch {
		case job.Uncollected:
			note = "output not collected"
		case job.Retryable:
			note = "can be retried"
		}
		rows.row(job.ID.String(), job.Name, stateOf(job), poolOf(job), wire.PriorityName(job.Settings.Priority),
			formatCount(job.Maps), formatReduces(job.Maps, job.Reduces),
			job.Submitted.Local().Format(time.DateTime), words.Duration(job.Elapsed), note)
	}
	return rows.writeTo(w)
}

func formatCount(p wire.PhaseStatus) string { return fmt.Sprintf("%d/%d", p.Done, p.Total) }

// isMapOnly reports whether a job or a stage was planned with no reduces.
func isMapOnly(maps, reduces wire.PhaseStatus) bool { return maps.Total > 0 && reduces.Total == 0 }

func formatReduces(maps, reduces wire.PhaseStatus) string {
	if isMapOnly(maps, reduces) {
		return "-"
	}
	return formatCount(reduces)
}

// poolOf gives the pool that a job is in, or once it has ended the one that it asked for.
func poolOf(job wire.JobStatus) string { return cmp.Or(job.Pool, job.Settings.Pool, job.User) }

func isPaused(job wire.JobStatus) bool { return job.Settings.Paused && !job.State.Ended() }

func stateOf(job wire.JobStatus) string {
	if isPaused(job) {
		return "paused"
	}
	return string(job.State)
}
