package main

import "github.com/spf13/cobra"

func poolsCommand() *cobra.Command {
	return &cobra.Command{Use: "pools", Short: "Show and change how the cluster is shared"}
}
