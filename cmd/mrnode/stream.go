package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/stream"
	"mrnode/mr/wire"
)

// exitNotLaunched is Hadoop's status for a job whose output exists or whose input is missing.
const exitNotLaunched = 5

// streamFlags are those that Hadoop does not have.
type streamFlags struct {
	place    placeFlags
	on       labelsFlag
	missing  missingFlag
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
	cmd.Flags().Var(&flags.on, "on", "run only on nodes with this label (repeatable)")
	cmd.Flags().Var(&flags.missing, "missing", "what to do about a node that is away while its each: files are still to be read")
	cmd.Flags().StringArrayVar(&flags.settings, "set", nil, "change one of mrnode's settings, as `NAME=VALUE`, whatever the properties say (repeatable)")
	return cmd
}

func (f *streamFlags) run(cmd *cobra.Command, args []string) error {
	ownFlag := func(args []string) (int, error) { return takeFlag(cmd, args) }
	parsed, err := stream.Parse(args, stream.Caller{Locate: parseLocation, OwnFlag: ownFlag})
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
		fmt.Println(printable(property))
	}
	if parsed.Background && f.place.embedded() {
		say("-background needs a cluster, so this command stays until the job ends")
	} else if parsed.Background {
		f.place.detach = true
	}
	if output := job.Spec.Output; output.Scheme == wire.Client {
		// Hadoop makes missing parents. If that fails, launching says why.
		_ = os.MkdirAll(filepath.Dir(filepath.Clean(output.Path)), 0o777)
	}
	status, err := f.place.launch(cmd, job)
	writeHadoopCounters(os.Stderr, stream.Counters(status))
	// What is on the nodes is looked at only when the job is planned.
	unplanned := status.State == wire.JobFailed && status.Maps.Total+status.Reduces.Total == 0
	if outputExists(err) || inputMissing(err) || unplanned && (wire.HasCode(err, wire.NotFound) || wire.HasCode(err, wire.Conflict)) {
		return exitError{err, exitNotLaunched}
	}
	return err
}

func (f *streamFlags) job(parsed stream.Submission) (client.Job, error) {
	job := client.Job{Spec: parsed.Spec}
	job.Spec.On, job.Spec.Missing = f.on, wire.Missing(f.missing)
	for i, text := range append(parsed.Files, parsed.Archives...) {
		file := client.ParseFile(text)
		file.Executable, file.Archive = true, i >= len(parsed.Files) // YARN gives all of them the run bit
		job.Files = append(job.Files, file)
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
			fmt.Fprintf(w, "\t%s\n", printable(counter.Group))
		}
		fmt.Fprintf(w, "\t\t%s=%d\n", printable(counter.Name), counter.Value)
	}
}
