package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

func drainCommand() *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's work, data and seat away, so that it can be stopped",
		Long: `Move a node's work, data and seat away, and return once it is safe to stop.

NODE is a name or an ID. It takes no new work until the drain is undone.`,
		Example: `  mrnode drain box3
  mrnode drain --undo box3`,
		Args: arguments("NODE"),
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "let the node take work again")
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		ctx, name := cmd.Context(), args[0]
		if undo {
			if err := c.Undrain(ctx, name); err != nil {
				return err
			}
			say("%s takes work again", name)
			return nil
		}
		began, draining, told := time.Now(), false, false
		err := c.Drain(ctx, name, func(n wire.NodeStatus) {
			draining = true
			if !told && time.Since(began) > waitDelay {
				told = true
				say("%s", strings.Join(append([]string{name + " is draining", words.Plural(n.Running, "task") + " running"}, n.Notes...), "; "))
			}
		})
		if err != nil && ctx.Err() != nil && draining {
			return wire.Errorf(wire.Unavailable, "stopped waiting for %s, which goes on draining", name).
				Fix(`"mrnode drain %s" waits again, and "mrnode drain --undo %s" calls it off.`, name, name)
		}
		if err != nil {
			return err
		}
		say("%s is drained, and safe to stop", name)
		return nil
	})
}
