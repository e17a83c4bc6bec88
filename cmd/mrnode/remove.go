package main

import (
	"github.com/spf13/cobra"

	"mrnode/mr/client"
)

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NODE",
		Short: "Forget a dead node",
		Long: `Forget a dead node that will not come back. NODE is a name or an ID.

To retire a node that runs, drain it and stop it first.`,
		Example: "  mrnode remove box3",
		Args:    arguments("NODE"),
	}
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		if err := c.Remove(cmd.Context(), args[0]); err != nil {
			return err
		}
		say("%s is removed", args[0])
		return nil
	})
}
