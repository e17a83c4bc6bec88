package main

import (
	"slices"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/stdin"
	"mrnode/mr/client"
	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// jobFlags describe a job, whatever it runs on.
type jobFlags struct {
	request   client.Request
	splitSize sizeFlag
	nodes     selectionFlags
	pool      string
}

func (f *jobFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.request.Inputs, "input", "i", nil, "a file, directory or quoted glob, as `PATH`, each:PATH, shared:PATH, mr:NAME or s3://BUCKET/KEY, after NAME= if the program names its inputs (repeatable; default: standard input)")
	flags.StringVarP(&f.request.Output, "output", "o", "", "a new directory, as `PATH`, shared:PATH, mr:NAME or s3://BUCKET/PREFIX (default: standard output)")
	flags.IntVar(&f.request.Reducers, "reducers", 0, "run `N` reducers, each of which writes one part; with 0 the maps write the output (default: to suit the input and the nodes)")
	flags.Var(&f.splitSize, "split-size", "how much input one map reads (default: to suit the input and the nodes)")
	f.nodes.add(cmd)
	flags.StringArrayVar(&f.request.Files, "file", nil, "put the file or directory `PATH[#NAME]` in every task's directory (repeatable)")
	flags.StringArrayVar(&f.request.Archives, "archive", nil, "unpack the zip or tar file `PATH[#NAME]` into a directory of that name beside every task (repeatable)")
	flags.StringArrayVar(&f.request.Set, "set", nil, "change a setting or a parameter of the program, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&f.pool, "pool", "", "use the share of the pool `NAME` (default: the one named after you)")
	flags.StringVar(&f.request.Key, "key", "", "make the submission safe to repeat: a job that has this `KEY` is followed, not run again")
}

// job gives the job that the flags describe, without its program. Any error is one of usage.
func (f *jobFlags) job(cmd *cobra.Command) (client.Job, error) {
	request, given := f.request, cmd.Flags().Changed
	switch {
	case given("key") && request.Key == "":
		return client.Job{}, misuse("Give any text that names this submission.", "--key is empty")
	case given("output") && request.Output == "":
		return client.Job{}, misuse("Name a new directory. For standard output, leave out -o.", "--output is empty")
	}
	if len(request.Inputs) == 0 && stdin.HasData() {
		request.Inputs = []string{client.StandardInput}
	}
	if given("pool") {
		request.Set = append(slices.Clip(request.Set), "pool="+f.pool)
	}
	request.MapOnly = given("reducers") && request.Reducers == 0
	request.SplitSize = int64(f.splitSize)
	job, err := request.Job()
	f.nodes.describe(&job.Spec)
	return job, err
}

// selectionFlags say which nodes a job runs on, and what it does without one.
type selectionFlags struct {
	on      labelsFlag
	missing missingFlag
}

func (f *selectionFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.on, "on", "run only on nodes with this label, or with name=NAME on that one (repeatable)")
	cmd.Flags().Var(&f.missing, "missing", "what to do about a node that is away while its each: files are still to be read")
}

func (f *selectionFlags) describe(spec *wire.JobSpec) {
	spec.On, spec.Missing = f.on, wire.Missing(f.missing)
}

// checkNamedInputs gives both readings of a NAME=PATH that names nothing here, since date=2025/ may have been meant as a path.
func checkNamedInputs(spec wire.JobSpec) error {
	for _, input := range spec.Inputs {
		if input.Name == "" || input.Scheme != wire.Client || stdin.Is(input) {
			continue
		}
		if _, err := files.Paths(files.OS{}, input.Path, files.NewSieve(spec.Settings)); err != nil && err.Error() == files.NoMatch(input.Path).Error() {
			return wire.Errorf(wire.NotFound, "there is neither %q nor, for an input named %q, %q", input.Spelling(), input.Name, input.Path).
				Fix("Check the path. -i takes NAME=PATH for a named input unless the whole of it is a path here.")
		}
	}
	return nil
}
