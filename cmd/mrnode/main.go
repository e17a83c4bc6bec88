// Command mrnode is MapReduce with no master: the node, and the commands that talk to it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// Exit statuses other than 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	serveScripts()
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	// With this a write to a closed pipe is an error, not sudden death, so cleaning up still happens.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := rootCommand()
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteContextC(ctx)
	interrupted := ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)))
	stop()
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE): // whoever closed the pipe has read enough
	case errors.Is(err, errLogged):
		os.Exit(exitFailed)
	case interrupted:
		os.Exit(report(cmd, errors.New("interrupted")))
	case !parsed:
		os.Exit(report(cmd, usageError{err}))
	default:
		os.Exit(report(cmd, err))
	}
}

// stopSignals are those that ask a command to end. Under nohup, a hangup does not.
func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mrnode",
		Short: "MapReduce with no master",
		Long: `MapReduce with no master. Run a job on this machine, or start a node on each of
several and run it on them all.`,
		Example: `  mrnode run ./cmd/examples/wordcount -i README.md
  mrnode start
  MRNODE_TOKEN=... mrnode join box1`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Jobs", runCommand(), streamCommand(), jobsCommand(), statusCommand(), logsCommand(), waitCommand(), setCommand(), pauseCommand(), resumeCommand(), killCommand(), retryCommand(), replayCommand(), poolsCommand())
	group("Data", putCommand(), getCommand(), catCommand(), lsCommand(), rmCommand())
	group("Nodes", startCommand(), joinCommand(), tokenCommand(), nodesCommand(), uiCommand(), doctorCommand(), drainCommand(), removeCommand(), recoverCommand())
	root.AddCommand(versionCommand())
	addCompletions(root)
	addShellCommands(root)
	return root
}

// errLogged ends a command that has already said why it failed.
var errLogged = errors.New("the log has the reason")

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// misuse makes a usage error. With no remedy, the user is pointed to the command's help.
func misuse(remedy, format string, args ...any) error {
	return usageError{wire.Errorf(wire.Invalid, format, args...).Fix("%s", remedy)}
}

// exitError chooses the exit status of an error, even of one that is of usage.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// quotingError carries another program's output, to be shown between the message and the remedy.
type quotingError struct {
	error
	output string
}

func (e quotingError) Unwrap() error { return e.error }

// report prints a command's error and gives the exit status.
func report(cmd *cobra.Command, err error) int {
	worded, status := wire.AsError(err), exitFailed
	if _, ok := errors.AsType[usageError](err); ok || worded.Code == wire.Misused {
		status = exitUsage
		// Cobra appends its suggestions for a mistyped command as lines of their own.
		if message, suggestions, ok := strings.Cut(worded.Message, "\n\nDid you mean this?"); ok {
			worded.Message = message
			worded.Remedy = "Did you mean " + strings.Join(strings.Fields(suggestions), " or ") + "?"
		}
		if worded.Remedy == "" {
			worded.Remedy = fmt.Sprintf(`"%s --help" shows how to use it.`, cmd.CommandPath())
		}
	}
	if chosen, ok := errors.AsType[exitError](err); ok {
		status = chosen.status
	}
	if _, ok := errors.AsType[refusal](err); ok { // it may end in what the program wrote as it crashed
		first, rest, _ := strings.Cut(worded.Message, "\n")
		worded.Message, err = first, quotingError{err, rest}
	}
	if failed, ok := errors.AsType[client.BuildError](err); ok {
		err = quotingError{err, failed.Output}
	}
	say("%s", worded.Message)
	if quoting, ok := errors.AsType[quotingError](err); ok {
		writeIndented(os.Stderr, "    ", quoting.output)
	}
	writeIndented(os.Stderr, "  ", worded.Remedy)
	return status
}

// say tells the user something, on one line of standard error.
func say(format string, args ...any) { sayTo(os.Stderr, format, args...) }

func sayTo(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, "mrnode:", printable(fmt.Sprintf(format, args...)))
}
