package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/node/dashboard"
)

func uiCommand() *cobra.Command {
	var address string
	var expose bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a dashboard of the cluster and its jobs",
		Long: `Serve a dashboard of the cluster and its jobs, until interrupted.

It prints a link with a key that is new each time. Whoever has the link can read the jobs'
logs and kill jobs. The dashboard talks to any node, and carries on when that one dies.`,
		Example: `  mrnode ui
  mrnode ui --addr box1,box2 --listen 127.0.0.1:8080`,
		Args: cobra.MatchAll(arguments(), func(*cobra.Command, []string) error { return dashboard.CheckAddress(address, expose) }),
	}
	cmd.Flags().StringVar(&address, "listen", dashboard.DefaultAddress, "`HOST:PORT` to serve on; port 0 picks a free one")
	cmd.Flags().BoolVar(&expose, "expose", false, "allow a --listen beyond loopback, where the key and the pages travel unencrypted")
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		// A wrong address or token fails here. Once the cluster has answered, the client waits out its outages.
		if _, err := c.Nodes(cmd.Context()); err != nil {
			return err
		}
		server, err := dashboard.Listen(c, address, expose)
		if err != nil {
			return err
		}
		fmt.Println(server.Link())
		say("the dashboard is at that link until you press Ctrl-C")
		return server.Serve(cmd.Context())
	})
}
