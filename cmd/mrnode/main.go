// Command mrnode is MapReduce with no master: the node, and the commands that talk to it.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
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
