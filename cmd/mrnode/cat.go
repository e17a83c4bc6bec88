package main

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node"
	"mrnode/node/location"
	"mrnode/node/location/s3store"
)

func catCommand() *cobra.Command {
	var cluster target
	var on labelsFlag
	var local bool
	cmd := &cobra.Command{
		Use:   "cat LOCATION...",
		Short: "Print the files at any location as text",
		Long: `Print the files that a job would read at a location, in order: of an output, its
parts. Compressed files and mrnode's binary format are shown as text, and the
header that the parts of a CSV output repeat is printed once.

A node reads shared:, each: and s3:// for the command, within its --allow paths
and with its own credentials. each: prints every node's files, node by node.
With no cluster, or with --local, the command reads s3:// with its own.`,
		Example: `  mrnode cat mr:counts | head
  mrnode cat results
  mrnode cat each:/etc/app/version --on site=north`,
		Args: arguments("LOCATION..."),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			locations := make([]wire.Location, len(args))
			for i, arg := range args {
				if locations[i], err = client.ParseLocation(arg); err != nil {
					return err
				}
			}
			if len(on) > 0 && !slices.ContainsFunc(locations, func(l wire.Location) bool { return !l.Scheme.InChunks() }) {
				return misuse("Leave it out.", "--on is only for locations that a node reads")
			}
			needsCluster := len(on) > 0 && slices.ContainsFunc(locations, isRemote) ||
				slices.ContainsFunc(locations, func(l wire.Location) bool { return isRemote(l) && l.Scheme != wire.S3 })
			if local && needsCluster {
				return misuse("Leave it out.", "--local is only for plain paths and s3://, without --on")
			}
			read := func(l wire.Location, visit client.Visit) error { return readHere(cmd.Context(), l, visit) }
			if needsCluster || !local && cluster.exists() && slices.ContainsFunc(locations, isRemote) {
				c, err := cluster.connect(cmd)
				if err != nil {
					return err
				}
				defer c.Close()
				read = func(l wire.Location, visit client.Visit) error { return c.Read(cmd.Context(), l, on, visit) }
			}
			return toStdout(cmd.Context(), func(w io.Writer) error { return printFiles(w, locations, read) })
		},
	}
	cluster.add(cmd)
	cmd.Flags().Var(&on, "on", "read only through nodes with this label, or with name=NAME that one (repeatable)")
	cmd.Flags().BoolVar(&local, "local", false, "read s3:// from this machine, even if there is a cluster")
	return cmd
}

func isRemote(l wire.Location) bool { return l.Scheme != wire.Client }

// readHere reads a plain path or S3 with no node.
func readHere(ctx context.Context, l wire.Location, visit client.Visit) error {
	if l.Scheme != wire.S3 {
		return client.ReadLocal(l.Path, visit)
	}
	store := s3store.New(s3store.FromEnvironment(os.Getenv), "local", node.DefaultPatience)
	return location.Access{S3: store}.Read(ctx, l, visit)
}

func printFiles(w io.Writer, locations []wire.Location, read func(wire.Location, client.Visit) error) error {
	out := bufio.NewWriterSize(w, 64<<10)
	printer := client.Printer{W: out}
	for _, l := range locations {
		if err := cmp.Or(read(l, printer.Print), out.Flush()); err != nil {
			return err
		}
	}
	return nil
}
