package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/debugger"
	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/runner"
	"mrnode/node/taskproc"
)

type replayFlags struct {
	task    string
	program string
	files   []string
	output  string
	wait    bool
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay JOB [TASK]",
		Short: "Run one task of a job again on this machine",
		Long: `Run one map or reduce again on this machine, by default the one that failed the
job. It gets the same input, files, arguments and parameters, and what it prints
is shown. Nothing in the cluster changes. The exit status is 0 if it succeeds.

The job must be running, or have failed or been killed within its setting keep.
A pipeline's task is STAGE/TASK, as status shows it.`,
		Example: `  mrnode replay 42
  mrnode replay 42 map-7 --program ./wordcount --debug
  mrnode replay 42 rank/reduce-0 -o part
  mrnode replay 43 --file mapper.py`,
		Args: taskArguments(&f.task),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.program, "program", "", "run `PKG|BINARY` in place of the job's program; a package is built unoptimised, with symbols")
	flags.StringArrayVar(&f.files, "file", nil, "use `PATH[#NAME]` in place of the job's file of that name (repeatable)")
	flags.StringVarP(&f.output, "output", "o", "", "keep the part that the task writes, and its side outputs, in the new directory `DIR`")
	flags.BoolVar(&f.wait, "debug", false, "print the task's process ID, and wait for a debugger before it begins")
	return withJob(cmd, f.run)
}

func (f *replayFlags) run(cmd *cobra.Command, c *client.Client, id wire.JobID) (err error) {
	ctx := cmd.Context()
	if err := f.checkOutput(); err != nil {
		return err
	}
	order, err := c.ReplayOrder(ctx, id, f.task)
	if err != nil {
		return err
	}
	if err := f.equip(cmd, &order.Job); err != nil {
		return err
	}
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dir.Remove()) }()

	stdout, stderr := newTaskOutput(ctx, os.Stdout), newTaskOutput(ctx, os.Stderr)
	replay := runner.Replay{
		Order: order, Dir: dir.Path, Peers: c.Peers(), Chunks: c.Chunks(), Log: quietLog(os.Stderr),
		Watcher: taskproc.Watcher{Stdout: stdout, Stderr: stderr},
	}
	if f.wait {
		replay.Watcher.Hold = holdOnce(f.program == "" && order.Job.Spec.Script == nil)
	}
	if f.output != "" {
		replay.Keep = f.keep
	}
	announceReplay(order)
	outcome, err := replay.Run(ctx)
	stdout.finish()
	stderr.finishLine()
	if err != nil && outcome.Ending != wire.Succeeded {
		return fmt.Errorf("cannot replay %s: %w", order.Name, err)
	} else if err != nil {
		return err
	}
	return f.conclude(order, outcome)
}

func (f *replayFlags) checkOutput() error {
	if f.output == "" {
		return nil
	}
	if !isPlainPath(f.output) {
		return misuse("", "replay can only keep a part in a directory on this machine, not in %s", f.output)
	}
	return files.CheckOutput(f.output)
}

// equip gives the job a program for this machine, and the user's files.
func (f *replayFlags) equip(cmd *cobra.Command, job *wire.Job) error {
	if err := client.Substitute(&job.Payload, client.ParseFiles(f.files, nil)); err != nil {
		return err
	}
	switch spec := &job.Spec; {
	case f.program != "" && spec.Script != nil:
		return misuse("--file replaces a script that it brought along.", "job %v runs commands, so it has no program to replace", job.Root)
	case f.program == "" && !spec.RunsOn(client.ThisPlatform):
		return wire.Errorf(wire.Invalid, "job %v was built for %s, and this machine is %s", job.Root, strings.Join(spec.Platforms, " and "), client.ThisPlatform).
			Fix("Name its Go package, or a binary for this machine, with --program.")
	case f.program == "":
		return nil
	}
	program, err := client.FindProgram(cmd.Context(), f.program)
	if err != nil {
		return err
	}
	program.Notice, program.Debug = notices(cmd), true
	binary, err := program.Binary(cmd.Context(), client.ThisPlatform)
	job.Spec.Platforms, job.Payload.Programs = []string{client.ThisPlatform}, []wire.Blob{{Size: int64(len(binary)), Inline: binary}}
	return err
}

func (f *replayFlags) keep(parts []wire.Part, write func(wire.Part, io.Writer) error) error {
	if len(parts) == 0 {
		return nil
	}
	return files.MakeTree(f.output, func(add files.AddFile) error {
		for _, part := range parts {
			r, w := io.Pipe()
			go func() { w.CloseWithError(write(part, w)) }()
			if err := cmp.Or(add(part.Name, r), r.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

// holdOnce gives what holds a replay's first process for a debugger. Any others only hunt for a bad record.
func holdOnce(replaceable bool) func(pid int, exited <-chan struct{}) {
	var once sync.Once
	return func(pid int, exited <-chan struct{}) {
		once.Do(func() {
			say("the task is process %d, and begins when a debugger has attached or you press Enter", pid)
			writeIndented(os.Stderr, "  ", debugger.Advice(pid, replaceable))
			debugger.Await(pid, exited)
		})
	}
}

func announceReplay(order rpc.ReplayOrder) {
	history := ""
	if order.Failed != nil {
		history = ", which failed on " + order.Failed.Node
	}
	say("replaying %s of job %v%s", order.Name, order.Job.Root, history)
}

// conclude tells how the task ended, and how that compares with the cluster's attempt.
func (f *replayFlags) conclude(order rpc.ReplayOrder, outcome wire.Outcome) error {
	if outcome.Ending == wire.Succeeded {
		f.announceSuccess(order, outcome)
		return nil
	}
	failure := cmp.Or(outcome.Failure, new(wire.Failure))
	place := ""
	if at := cmp.Or(failure.At, failure.Input); at != "" {
		place = " (" + at + ")"
	}
	if outcome.Ending == wire.Killed { // which tells of a task that hangs where it does
		return wire.Errorf(wire.Unavailable, "task %s was interrupted%s", order.Name, place)
	}
	comparison := ""
	if before := order.Failed; before != nil && before.Failure.Message == failure.Message && before.Failure.At == failure.At {
		comparison = fmt.Sprintf("That is how it failed on %s.", before.Node)
	} else if before != nil {
		comparison = fmt.Sprintf("On %s it failed otherwise: %s", before.Node, describeFailure(before.Failure))
	}
	err := wire.Errorf(wire.Invalid, "task %s failed%s: %s", order.Name, place, failure.Message).
		Fix("%s", strings.TrimSpace(failure.Remedy+" "+comparison))
	if strings.Contains(failure.Stderr, lastLine(failure.Detail)) {
		return err // the detail is what it printed, which has been shown
	}
	return quotingError{err, failure.Detail}
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func describeFailure(failure wire.Failure) string {
	if failure.At == "" {
		return failure.Message
	}
	return failure.Message + " (" + failure.At + ")"
}

func (f *replayFlags) announceSuccess(order rpc.ReplayOrder, outcome wire.Outcome) {
	if order.Failed == nil {
		say("task %s succeeded", order.Name)
	} else {
		say("task %s succeeds now; on %s it failed: %s", order.Name, order.Failed.Node, describeFailure(order.Failed.Failure))
	}
	if what := describeSkipped(wire.JobStatus{Counters: outcome.Counters}); what != "" {
		say("it skipped %s, as --set allowed", what)
	}
	if f.output == "" {
		return
	}
	if !slices.ContainsFunc(outcome.Parts, func(part wire.Part) bool { return !part.IsExtra() }) {
		say("it wrote no part: only reduces do, and the maps of a stage that has none")
	}
	if len(outcome.Parts) > 0 {
		say("what it wrote is in %s", f.output)
	}
}
