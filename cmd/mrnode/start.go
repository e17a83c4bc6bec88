package main

import (
	"fmt"
	"os"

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
		Example: "  mrnode start --allow /mnt/nfs --allow-write /mnt/nfs/out",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.serve(cmd, func(n *node.Node) { invite(n, flags.dir.named()) })
		},
	}
	flags.add(cmd)
	return cmd
}

// invite prints the line that joins the next node. The token stays out of anything that may be a log.
func invite(n *node.Node, dir string) {
	if isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "  To add a node, run this on it:\n    MRNODE_TOKEN=%s mrnode join %s\n", n.Token().Reveal(), n.Addr())
		return
	}
	command := "mrnode token"
	if dir != "" {
		command += " --dir " + printable(dir)
	}
	fmt.Fprintf(os.Stderr, "  To add a node, run this on it, with the token that \"%s\" prints here:\n    MRNODE_TOKEN=... mrnode join %s\n", command, n.Addr())
}
