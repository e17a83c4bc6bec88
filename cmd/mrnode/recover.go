package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mrnode/mr/wire"
	"mrnode/node"
	"mrnode/node/words"
)

const recoveryRisks = `Recovery makes this node the only member of its cluster, and cannot be undone.
What may be lost:
  - jobs and results that the cluster accepted but that had not reached this node
  - programs, uploaded input and uncollected output with no copy on this node
A command that was never acknowledged may still take effect. The other nodes are
refused from then on, until they join again with an empty --dir.`

func recoverCommand() *cobra.Command {
	var dir dirFlag
	var yes bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild a cluster from one survivor, when the majority is gone for good",
		Long: `Rebuild a cluster from one survivor, when the majority is gone for good. Stop the
survivor first, and run this on its machine. If the other nodes can come back,
start them instead: nothing is lost that way.

` + recoveryRisks,
		Example: "  mrnode recover && mrnode start",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := dir.path()
			if err != nil {
				return err
			}
			if _, _, err := dir.target().OwnNode(); err != nil { // no use asking, if there is no node
				return err
			}
			fmt.Fprintln(os.Stderr, recoveryRisks)
			if !yes {
				if err := confirm(cmd.Context()); err != nil {
					return err
				}
			}
			recovery, err := node.Recover(path, quietLog(os.Stderr))
			if err != nil {
				return err
			}
			reportRecovery(recovery)
			return nil
		},
	}
	dir.add(cmd)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation")
	return cmd
}

func confirm(ctx context.Context) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return misuse("Run it on a terminal, or give --yes.", "recover needs your confirmation")
	}
	fmt.Fprint(os.Stderr, `Type "yes" to go on: `)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
		answers <- strings.TrimSpace(answer)
	}()
	select {
	case answer := <-answers:
		if !strings.EqualFold(answer, "yes") {
			return wire.Errorf(wire.Invalid, "not confirmed, so nothing was changed")
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func reportRecovery(r node.Recovery) {
	say("%s is now the only member of its cluster, in epoch %d", r.Name, r.Epoch)
	lines := []string{"It knows of no job: submit again any that you need."}
	if r.Jobs > 0 {
		lines[0] = fmt.Sprintf("It knows of %s, up to job %v: submit again any that came later.", words.Plural(r.Jobs, "job"), r.LastJob)
	}
	lines = append(lines, `Start it with "mrnode start" and its usual flags.`)
	if len(r.Dropped) > 0 {
		lines = append(lines, fmt.Sprintf(`To bring back %s, empty the node's --dir and run "mrnode join".`, english.WordSeries(r.Dropped, "or")))
	}
	writeIndented(os.Stderr, "  ", strings.Join(lines, "\n"))
}
