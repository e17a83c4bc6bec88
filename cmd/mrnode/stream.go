package main

import "github.com/spf13/cobra"

func streamCommand() *cobra.Command {
	return &cobra.Command{Use: "stream", Short: "Run a job with Hadoop Streaming's flags"}
}
