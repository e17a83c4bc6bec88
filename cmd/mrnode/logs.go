package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/words"
)

// followInterval is how often "logs -f" asks the nodes for more.
const followInterval = 500 * time.Millisecond

const allAttempts = "all"

type logsFlags struct {
	task, attempt                        string
	follow, stdout, stderr, list, asJSON bool
}

func logsCommand() *cobra.Command {
	var f logsFlags
	cmd := &cobra.Command{
		Use:   "logs JOB [TASK]",
		Short: "Print what a job's tasks printed",
		Long: `Print what a task's attempt wrote to standard output and standard error, each to
the same. That is its latest attempt that failed, or else the one that succeeded,
or else its latest. With no TASK, print every attempt of the job that printed
something, and begin each line with its task, attempt and node.

A node keeps the first and last 512 KiB of each. Of a failed attempt, the last
lines can be had even when its node is gone.`,
		Example: `  mrnode logs 42
  mrnode logs -f 42 map-7
  mrnode logs 42 rank/reduce-0 --stderr | grep -i warning
  mrnode logs 42 map-7 --list
  mrnode logs 42 map-7 --attempt 0.2.17`,
		Args: cobra.MatchAll(taskArguments(&f.task), func(*cobra.Command, []string) error { return f.check() }),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on printing until the job ends, or with TASK its running attempt")
	flags.StringVar(&f.attempt, "attempt", "", "print the attempt with this `ID`, as --list shows it, or all")
	flags.BoolVar(&f.stdout, "stdout", false, "print only standard output")
	flags.BoolVar(&f.stderr, "stderr", false, "print only standard error, and to standard output")
	flags.BoolVar(&f.list, "list", false, "list the attempts instead")
	flags.BoolVar(&f.asJSON, "json", false, "list the attempts as JSON")
	return withJob(cmd, func(cmd *cobra.Command, c *client.Client, id wire.JobID) error {
		if f.list || f.asJSON {
			return f.listAttempts(cmd.Context(), c, id)
		}
		return f.print(cmd.Context(), c, id)
	})
}

func (f *logsFlags) check() error {
	switch {
	case f.stdout && f.stderr:
		return misuse("With neither, both are printed.", "--stdout and --stderr exclude each other")
	case (f.list || f.asJSON) && (f.follow || f.stdout || f.stderr || f.attempt != ""):
		return misuse("", "a list of attempts takes no --follow, --attempt, --stdout or --stderr")
	}
	return nil
}

func (f *logsFlags) print(ctx context.Context, c *client.Client, id wire.JobID) error {
	printer := newLogPrinter(ctx, c, f)
	defer printer.finish()
	for first := true; ; first = false {
		logs, err := c.Logs(ctx, id, f.task)
		if err != nil {
			return err
		}
		chosen := f.choose(logs.Attempts)
		if len(chosen) == 0 && first && f.isOneNamed() {
			return wire.Errorf(wire.NotFound, "nothing is known of an attempt %q of %s", f.attempt, f.subject(id)).
				Fix("--list shows those that are running, failed lately or printed something.")
		}
		printer.tellAway(logs.Away)
		last := !f.follow || logs.Job.State.Ended() || f.isOneNamed() && (len(chosen) == 0 || chosen[0].State != client.LogRunning)
		for _, log := range chosen {
			if err := printer.print(ctx, log, last); err != nil {
				return err
			}
		}
		if last {
			if !printer.printed {
				say("%s has printed nothing that is kept", f.subject(id))
			}
			return nil
		}
		select {
		case <-time.After(followInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *logsFlags) isOneNamed() bool { return f.attempt != "" && f.attempt != allAttempts }

func (f *logsFlags) isMany() bool { return f.attempt == allAttempts || f.attempt == "" && f.task == "" }

func (f *logsFlags) subject(id wire.JobID) string {
	subject := "job " + id.String()
	if f.task != "" {
		subject = f.task + " of " + subject
	}
	return subject
}

// choose picks the attempts to print. If it picks a task's by default, it keeps to that one from then on.
func (f *logsFlags) choose(attempts []client.Log) []client.Log {
	if f.isMany() {
		return attempts
	}
	if f.attempt == "" && len(attempts) > 0 {
		preferred := []client.LogState{client.LogRunning, client.LogSucceeded, client.LogFailed} // the last most
		if f.follow {
			preferred = append(preferred[1:], client.LogRunning)
		}
		log := slices.MaxFunc(attempts, func(a, b client.Log) int {
			return cmp.Or(cmp.Compare(slices.Index(preferred, a.State), slices.Index(preferred, b.State)), a.Attempt.ID.Compare(b.Attempt.ID))
		})
		if f.attempt = log.Attempt.ID.String(); len(attempts) > 1 || !slices.Contains(preferred, log.State) {
			say("this is attempt %s (%s, on %s); --list shows all that are known", f.attempt, log.State, log.Node)
		}
	}
	return slices.DeleteFunc(attempts, func(log client.Log) bool { return log.Attempt.ID.String() != f.attempt })
}

func (f *logsFlags) streams() []rpc.Stream {
	switch {
	case f.stdout:
		return []rpc.Stream{rpc.Stdout}
	case f.stderr:
		return []rpc.Stream{rpc.Stderr}
	}
	return []rpc.Stream{rpc.Stdout, rpc.Stderr}
}

// logView is an attempt's logs in JSON.
type logView struct {
	Task    string          `json:"task"`
	Attempt string          `json:"attempt"`
	Node    string          `json:"node"`
	State   client.LogState `json:"state"`
	Stdout  int64           `json:"stdout_bytes"`
	Stderr  int64           `json:"stderr_bytes"`
	Remnant bool            `json:"last_lines_only"`
}

func (f *logsFlags) listAttempts(ctx context.Context, c *client.Client, id wire.JobID) error {
	logs, err := c.Logs(ctx, id, f.task)
	if err != nil {
		return err
	}
	sayAway(logs.Away)
	if f.asJSON {
		return printJSON(each(logs.Attempts, func(l client.Log) logView {
			return logView{l.Task, l.Attempt.ID.String(), l.Node, l.State, l.Stdout, l.Stderr, l.Remnant}
		}))
	}
	var rows table
	rows.row("TASK", "ATTEMPT", "NODE", "STATE", "STDOUT", "STDERR", "")
	for _, l := range logs.Attempts {
		note := ""
		if l.Remnant {
			note = "last lines only"
		}
		rows.row(l.Task, l.Attempt.ID.String(), l.Node, string(l.State), words.Size(l.Stdout), words.Size(l.Stderr), note)
	}
	return rows.writeTo(os.Stdout)
}

func sayAway(nodes []string) {
	if len(nodes) > 0 {
		say("cannot reach %s, so what was printed there is missing, but for the last lines of failures", strings.Join(nodes, ", "))
	}
}
