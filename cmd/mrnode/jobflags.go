package main

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// jobFlags describe a job, whatever it runs on.
type jobFlags struct {
	inputs    []string
	output    string
	reducers  int
	splitSize sizeFlag
	on        labelsFlag
	missing   missingFlag
	files     []string
	archives  []string
	settings  []string
	key       string
}

func (f *jobFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.inputs, "input", "i", nil, "a file, directory or quoted glob, as `PATH`, each:PATH, shared:PATH, mr:NAME or s3://BUCKET/KEY (repeatable)")
	flags.StringVarP(&f.output, "output", "o", "", "a new directory, as `PATH`, shared:PATH, mr:NAME or s3://BUCKET/PREFIX (default: standard output)")
	flags.IntVar(&f.reducers, "reducers", 0, "run `N` reducers, each of which writes one part; with 0 the maps write the output (default: to suit the input and the nodes)")
	flags.Var(&f.splitSize, "split-size", "how much input one map reads (default: to suit the input and the nodes)")
	flags.Var(&f.on, "on", "run only on nodes with this label (repeatable)")
	flags.Var(&f.missing, "missing", "what to do about a node that is away while its each: files are still to be read")
	flags.StringArrayVar(&f.files, "file", nil, "put the file or directory `PATH[#NAME]` in every task's directory (repeatable)")
	flags.StringArrayVar(&f.archives, "archive", nil, "unpack the zip or tar file `PATH[#NAME]` into a directory of that name beside every task (repeatable)")
	flags.StringArrayVar(&f.settings, "set", nil, "change a setting, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&f.key, "key", "", "make the submission safe to repeat: a job that has this `KEY` is followed, not run again")
}

// job gives the job that the flags describe, without its program. Any error is one of usage.
func (f *jobFlags) job(cmd *cobra.Command) (client.Job, error) {
	spec, err := f.spec(cmd)
	job := client.Job{Spec: spec, Files: each(f.files, client.ParseFile)}
	for _, text := range f.archives {
		archive := client.ParseFile(text)
		archive.Archive = true
		job.Files = append(job.Files, archive)
	}
	return job, err
}

func (f *jobFlags) spec(cmd *cobra.Command) (spec wire.JobSpec, err error) {
	spec = wire.JobSpec{Key: f.key, On: f.on, Missing: wire.Missing(f.missing), Reducers: f.reducers, SplitSize: int64(f.splitSize), Settings: wire.DefaultSettings()}
	given := cmd.Flags().Changed
	spec.MapOnly = given("reducers") && f.reducers == 0
	switch {
	case len(f.inputs) == 0:
		return spec, misuse("Name a file, directory or glob with -i.", "the job has no input")
	case given("key") && f.key == "":
		return spec, misuse("Give any text that names this submission.", "--key is empty")
	case f.reducers < 0 || f.reducers > wire.MaxReducers:
		return spec, misuse(fmt.Sprintf("Give 0 to %d.", wire.MaxReducers), "--reducers cannot be %d", f.reducers)
	case given("output"):
		if spec.Output, err = parseLocation(f.output); err != nil {
			return spec, err
		}
		if spec.Output.Scheme == wire.Each {
			return spec, misuse("each: names only inputs: a job's output is in one place.", "%s cannot be an output", f.output)
		}
	}
	for _, text := range f.inputs {
		input, err := parseLocation(text)
		if err != nil {
			return spec, err
		}
		spec.Inputs = append(spec.Inputs, input)
	}
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return spec, misuse("Give a name and a value, such as attempts=2.", "--set cannot be %q", setting)
		}
		if err := spec.Settings.Set(name, value); err != nil {
			return spec, usageError{err}
		}
	}
	return spec, nil
}

// otherKinds matches locations that must not be mistaken for paths on this machine.
var otherKinds = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

func parseLocation(text string) (wire.Location, error) {
	const kinds = "Give a path on this machine, shared:PATH for a file system that the nodes share, mr:NAME for a dataset, or s3://BUCKET/PREFIX."
	shared, isShared := strings.CutPrefix(text, "shared:")
	switch kind := otherKinds.FindString(text); {
	case text == "":
		return wire.Location{}, misuse(kinds, "an input or output is empty")
	case text == "-":
		return wire.Location{}, misuse("Inputs are files. For standard output, leave out -o.", `"-" is not supported as an input or output`)
	case kind == wire.S3.Prefix():
		return parseS3(text)
	case strings.HasPrefix(text, wire.Stored.Prefix()):
		name, err := parseDataset(text)
		return wire.Location{Scheme: wire.Stored, Path: name}, err
	case kind != "":
		return wire.Location{}, misuse(kinds, "%s locations are not supported: %s", kind, text)
	case strings.HasPrefix(text, wire.Each.Prefix()):
		return parseEach(text)
	case isShared && !path.IsAbs(shared):
		return wire.Location{}, misuse("Give it as the nodes see it, such as shared:/mnt/nfs/logs.", "%s is not an absolute path", text)
	case isShared:
		return wire.Location{Scheme: wire.Shared, Path: path.Clean(shared)}, nil
	}
	return wire.Location{Scheme: wire.Client, Path: text}, nil
}

// parseS3 leaves the key as it is: to S3, doubled slashes and dots are part of a name.
func parseS3(text string) (wire.Location, error) {
	place := strings.TrimPrefix(text, wire.S3.Prefix())
	if bucket, _, _ := strings.Cut(place, "/"); bucket == "" || strings.Contains(bucket, "@") {
		// The text is not shown, since what comes before an @ would be a secret.
		return wire.Location{}, misuse("Write it as s3://BUCKET/PREFIX. The credentials are the nodes' own.", "an s3:// location must begin with a bucket's name")
	}
	return wire.Location{Scheme: wire.S3, Path: place}, nil
}

func parseEach(text string) (wire.Location, error) {
	own := strings.TrimPrefix(text, wire.Each.Prefix())
	if !path.IsAbs(own) {
		return wire.Location{}, misuse("Give it as the nodes see it, such as 'each:/var/log/app/*.log'.", "%s is not an absolute path", text)
	}
	return wire.Location{Scheme: wire.Each, Path: path.Clean(own)}, nil
}

func settingsHelp() string {
	var text strings.Builder
	rows := newTable(&text)
	for _, setting := range wire.AllSettings {
		rows.row("  "+setting.Name+"="+setting.Default, setting.Help)
	}
	rows.Flush()
	return strings.TrimRight(text.String(), "\n")
}
