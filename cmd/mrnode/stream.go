package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/site"
	"mrnode/mr/client"
	"mrnode/mr/stream"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// exitNotLaunched is Hadoop's status for a job whose output exists or whose input is missing.
const exitNotLaunched = 5

// streamFlags are those that Hadoop does not have.
type streamFlags struct {
	place    placeFlags
	nodes    selectionFlags
	settings []string
}

func streamCommand() *cobra.Command {
	var flags streamFlags
	cmd := &cobra.Command{
		Use:   "stream [GENERIC FLAGS] -input PATH -output DIR [-mapper CMD] [-reducer CMD]",
		Short: "Run a job with Hadoop Streaming's flags",
		Long: `Run a job as "hadoop jar hadoop-streaming.jar" would, and get the same part files.
Commands get no shell. Paths, and where the job runs, are as for "mrnode run".

Generic flags, which come first:
  -D NAME=VALUE          set a property, by its old name or its new one
  -conf FILE             read properties from XML
  -files A,B#NAME        put files in every task's directory
  -archives A,B#NAME     unpack archives there

Streaming flags:
  -input PATH...         files, directories and globs, also joined by commas
  -output DIR            a new directory
  -mapper CMD
  -combiner CMD
  -reducer CMD           or aggregate, or NONE
  -numReduceTasks N      1 by default; with 0 the maps write the output
  -file PATH...          as -files
  -cmdenv NAME=VALUE     set a variable for the commands
  -jobconf NAME=VALUE    as -D
  -inputformat CLASS     KeyValueTextInputFormat or org.apache.hadoop.mapred.lib.NLineInputFormat
  -partitioner CLASS     org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -lazyOutput            make no file for an empty part
  -background            as --detach
  -verbose               list the properties

The exit status is 5 if the output exists or an input is missing, and 1 for any other failure.`,
		Example: `  mrnode stream -files map.py,reduce.py -input logs -output out -mapper map.py -reducer reduce.py
  mrnode stream -D mapreduce.job.reduces=8 -input 'shared:/mnt/logs/{01,02}' -output shared:/mnt/out -mapper 'cut -f 3' -reducer 'uniq -c'`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := flags.run(cmd, args)
			if _, chosen := errors.AsType[exitError](err); err == nil || chosen {
				return err
			}
			return exitError{err, exitFailed}
		},
	}
	flags.place.add(cmd)
	flags.nodes.add(cmd)
	cmd.Flags().StringArrayVar(&flags.settings, "set", nil, "change one of mrnode's settings, as `NAME=VALUE`, whatever the properties say (repeatable)")
	return cmd
}

func (f *streamFlags) run(cmd *cobra.Command, args []string) error {
	ownFlag := func(args []string) (int, error) { return takeFlag(cmd, args) }
	parsed, err := stream.Parse(args, stream.Caller{Locate: client.ParseLocation, OwnFlag: ownFlag})
	switch {
	case errors.Is(err, stream.ErrHelp):
		return cmd.Help()
	case wire.HasCode(err, wire.NotFound), wire.HasCode(err, wire.Conflict), wire.HasCode(err, wire.Denied):
		return exitError{err, exitNotLaunched}
	case err != nil:
		return usageError{err}
	}
	job, err := f.job(parsed)
	if err != nil {
		return err
	}
	for _, note := range parsed.Notes {
		say("%s", note)
	}
	for _, property := range parsed.Listing {
		fmt.Println(words.Printable(property))
	}
	if parsed.Background && f.place.embedded() {
		say("-background needs a cluster, so this command stays until the job ends")
	} else if parsed.Background {
		f.place.detach = true
	}
	if err := f.place.check(cmd, job.Spec); err != nil {
		return err
	}
	if output := job.Spec.Output; output.Scheme == wire.Client {
		// Hadoop makes missing parents. If that fails, launching says why.
		_ = os.MkdirAll(filepath.Dir(filepath.Clean(output.Path)), 0o777)
	}
	return f.place.open(cmd, job.Spec, func(s *session) error { return launchStreaming(cmd.Context(), s, job) })
}

// launchStreaming is [session.launch] with Hadoop's counters and exit statuses.
func launchStreaming(ctx context.Context, s *session, job client.Job) error {
	status, err := s.launch(ctx, job)
	writeHadoopCounters(os.Stderr, stream.Counters(status))
	_, refused := errors.AsType[site.Refusal](err)
	// What is on the nodes is looked at only when the job is planned.
	unplanned := status.State == wire.JobFailed && status.Maps.Total+status.Reduces.Total == 0
	if (refused || unplanned) && (wire.HasCode(err, wire.NotFound) || wire.HasCode(err, wire.Conflict)) {
		return exitError{err, exitNotLaunched}
	}
	return blameUnsentFile(err, status, job.Files, "-file")
}

func (f *streamFlags) job(parsed stream.Submission) (client.Job, error) {
	job := client.Job{Spec: parsed.Spec, Files: client.ParseFiles(parsed.Files, parsed.Archives)}
	f.nodes.describe(&job.Spec)
	for i := range job.Files {
		job.Files[i].Executable = true // as YARN has it
	}
	for _, setting := range f.settings {
		name, value, _ := strings.Cut(setting, "=")
		if err := job.Spec.Settings.Set(name, value); err != nil {
			return job, err
		}
	}
	return job, client.CheckFiles(job.Files)
}

// takeFlag parses the flag with which args begin, if cmd has it, and says how many words that took.
func takeFlag(cmd *cobra.Command, args []string) (int, error) {
	if args[0] == "-h" {
		return 0, stream.ErrHelp
	}
	name, _, hasValue := strings.Cut(args[0], "=")
	name, long := strings.CutPrefix(name, "--")
	flag := cmd.Flags().Lookup(name)
	if !long || flag == nil {
		return 0, nil
	}
	if hasValue || flag.NoOptDefVal != "" || len(args) == 1 {
		return 1, cmd.Flags().Parse(args[:1])
	}
	return 2, cmd.Flags().Parse(args[:2])
}

func writeHadoopCounters(w io.Writer, counters []wire.Counter) {
	for i, counter := range counters {
		if i == 0 {
			fmt.Fprintf(w, "Counters: %d\n", len(counters))
		}
		if i == 0 || counter.Group != counters[i-1].Group {
			fmt.Fprintf(w, "\t%s\n", words.Printable(counter.Group))
		}
		fmt.Fprintf(w, "\t\t%s=%d\n", words.Printable(counter.Name), counter.Value)
	}
}
