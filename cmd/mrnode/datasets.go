package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// datasetArguments checks the arguments that are named. Those that pick chooses must be datasets, and the rest plain paths.
func datasetArguments(pick func(i, count int) bool, names ...string) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(names...), func(cmd *cobra.Command, args []string) error {
		for i, arg := range args {
			if pick(i, len(args)) {
				if _, err := client.ParseDataset(arg); err != nil {
					return err
				}
			} else if !isPlainPath(arg) {
				return misuse("", "%s needs a path on this machine, not %q", cmd.Name(), arg)
			}
		}
		return nil
	})
}

func firstArgument(i, _ int) bool { return i == 0 }

func lastArgument(i, count int) bool { return i == count-1 }

func everyArgument(_, _ int) bool { return true }

// datasetName is [client.ParseDataset] for an argument that has been checked.
func datasetName(arg string) string { return strings.TrimPrefix(arg, wire.Stored.Prefix()) }

func putCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put PATH... mr:NAME",
		Short: "Store files in the cluster as a new dataset",
		Long: `Store files in the cluster as a new dataset, in three copies.

A PATH is a file, a directory or a quoted glob, as for "mrnode run -i": names that
begin with _ or . are left out unless they are named outright. Files keep their
paths from the deepest directory that holds them all. The dataset appears only
once all its copies are on disk, and never changes.`,
		Example: `  mrnode put logs mr:logs
  mrnode put '2026-*/access.log.gz' mr:access/2026`,
		Args: datasetArguments(lastArgument, "PATH", "mr:NAME..."),
	}
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		display, target := showProgress(cmd), args[len(args)-1]
		contents, err := c.Put(cmd.Context(), datasetName(target), args[:len(args)-1], display.transfer("upload"))
		display.clear()
		if err != nil {
			return fmt.Errorf("cannot put %s: %w", target, err)
		}
		say("%s holds %s (%s)", target, words.Plural(contents.Files, "file"), words.Size(contents.Bytes))
		if copies, err := c.Copies(cmd.Context()); err == nil && copies < wire.Copies {
			say("it is on only %s, which is all that take data now; it gets %d copies as nodes join or return", words.Plural(copies, "node"), wire.Copies)
		}
		return nil
	})
}

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get mr:NAME DIR",
		Short:   "Copy a dataset to a new directory",
		Long:    "Copy a dataset to a new directory, which appears only once all of it is checked and on disk.",
		Example: "  mrnode get mr:counts counts",
		Args:    datasetArguments(firstArgument, "mr:NAME", "DIR"),
	}
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		display := showProgress(cmd)
		defer display.clear()
		return c.Get(cmd.Context(), datasetName(args[0]), args[1], display.transfer("fetch"))
	})
}

func rmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm mr:NAME...",
		Short:   "Remove datasets",
		Long:    "Remove datasets. A name is free at once; the space is, when the last job that reads the dataset has ended.",
		Example: "  mrnode rm mr:logs",
		Args:    datasetArguments(everyArgument, "mr:NAME..."),
	}
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		for _, arg := range args {
			if err := c.RemoveDataset(cmd.Context(), datasetName(arg)); err != nil {
				return err
			}
		}
		return nil
	})
}

type datasetView struct {
	Name    string    `json:"name"`
	Files   int       `json:"files"`
	Bytes   int64     `json:"bytes"`
	Created time.Time `json:"created"`
}

type fileView struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

func lsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls [mr:NAME]",
		Short: "List the datasets, or the files of one",
		Example: `  mrnode ls
  mrnode ls mr:logs --json`,
		Args: datasetArguments(everyArgument, "[mr:NAME]"),
	}
	addJSONFlag(cmd, &asJSON)
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) > 0 {
			list, err := c.DatasetFiles(cmd.Context(), datasetName(args[0]))
			if err != nil {
				return err
			}
			views := each(list, func(f wire.PackedFile) fileView { return fileView{f.Name, f.Size} })
			return printList(views, asJSON, []string{"FILE", "BYTES"}, func(f fileView) []string { return []string{f.Name, humanize.Comma(f.Bytes)} })
		}
		datasets, err := c.Datasets(cmd.Context())
		if err != nil {
			return err
		}
		views := each(datasets, func(d wire.Dataset) datasetView {
			return datasetView{d.Name, d.Files, d.Bytes, time.Unix(0, d.Created).UTC()}
		})
		return printList(views, asJSON, []string{"DATASET", "FILES", "SIZE", "CREATED"}, func(d datasetView) []string {
			return []string{wire.Stored.Prefix() + d.Name, humanize.Comma(int64(d.Files)), words.Size(d.Bytes), d.Created.Local().Format(time.DateTime)}
		})
	})
}
