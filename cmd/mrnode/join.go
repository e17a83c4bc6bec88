package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/node"
)

func joinCommand() *cobra.Command {
	var flags nodeFlags
	cmd := &cobra.Command{
		Use:   "join [PEER]...",
		Short: "Start a node in the cluster of PEER",
		Long: `Start a node in the cluster of PEER, given as HOST or HOST:PORT. It runs in the
foreground, and is safe to repeat: a node that has joined just restarts.

With --expect N, N empty nodes found a cluster together, so every box can run the
very same command. With no PEER, they are those in $MRNODE_PEERS.

` + nodeHelp,
		Example: `  MRNODE_TOKEN=... mrnode join box1
  mrnode join box1 box2 box3 --expect 3 --token-file /etc/mrnode/token`,
		Args: arguments("[PEER]..."),
		RunE: func(cmd *cobra.Command, peers []string) error {
			if flags.config.Seeds = client.SplitAddrs(cmp.Or(strings.Join(peers, ","), os.Getenv(peersVariable))); len(flags.config.Seeds) == 0 {
				return misuse("", "join needs PEER..., or %s", peersVariable)
			}
			return flags.serve(cmd, func(*node.Node) {
				// The margin itself would mislead here: the leader is yet to give this node a seat.
				writeIndented(os.Stderr, "  ", `It takes three nodes to bear the loss of any one. "mrnode nodes" shows which losses this cluster can bear.`)
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().IntVar(&flags.config.Expect, "expect", 0, "if there is no cluster yet, found one when `N` empty nodes have met")
	return cmd
}
