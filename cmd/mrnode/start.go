package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/node"
)

func startCommand() *cobra.Command {
	flags := nodeFlags{config: node.Config{Found: true}}
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start the first node of a cluster, or restart any node",
		Long: `Start the first node of a cluster, or restart any node. It runs in the foreground.

A new cluster gets a new token unless one is given. Whoever holds the token can
run code on every node.

` + nodeHelp,
		Example: `  mrnode start --allow /var/log
  mrnode start --allow /mnt/nfs --allow-write /mnt/nfs/out`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.serve(cmd, func(n *node.Node) { flags.invite(n) })
		},
	}
	flags.add(cmd)
	return cmd
}

// invite prints the line that joins the next node. The token stays out of anything that may be a log.
func (f *nodeFlags) invite(n *node.Node) {
	join := "mrnode join " + n.Addr() + fleetWideFlags(f.config)
	if isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "  To add a node, run this on it:\n    MRNODE_TOKEN=%s %s\n", n.Token().Reveal(), join)
		return
	}
	command := "mrnode token"
	if dir := f.dir.target().NamedDir(); dir != "" {
		command += " --dir " + shellWord(dir)
	}
	fmt.Fprintf(os.Stderr, "  To add a node, run this on it, with the token that \"%s\" prints here:\n    MRNODE_TOKEN=... %s\n", command, join)
}

// fleetWideFlags spells the flags that the next node should have too: a job over each: is refused if one node may not read its files.
func fleetWideFlags(config node.Config) string {
	var flags strings.Builder
	for _, path := range config.Allow {
		flags.WriteString(" --allow " + shellWord(path))
	}
	for _, path := range config.AllowWrite {
		flags.WriteString(" --allow-write " + shellWord(path))
	}
	if config.Patience != node.DefaultPatience {
		flags.WriteString(" --patience " + config.Patience.String())
	}
	return flags.String()
}
