// Package mrtest runs a job inside a test, on the real engine and with no node.
//
// Tasks run one after another in the test's process, so a debugger and coverage see them. By default there are
// several maps, three reducers and a small sort buffer, which brings out what a job wrongly assumes of them.
// Every run fails if a partitioner splits a group; [CheckCombiners] tests the other rule that a job can break.
//
// The process moves to a temporary working directory for each run, so tests that use this package cannot be parallel.
package mrtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/mr"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Setup is what "mrnode run" would be told.
type Setup struct {
	Input  string            // the content of one input file
	Inputs map[string]string // the same for each named input
	Files  []File            // more input files, whose names may matter

	Set   []string          // parameters and settings, each as NAME=VALUE; those for nodes and scheduling have no effect
	Cache map[string]string // the content of files in the tasks' directory, as with --file, by name

	Reducers  int   // 3 by default
	MapOnly   bool  // as with --reducers 0
	SplitSize int64 // by default a quarter of the input
}

// File is an input file. If its name says that it is compressed, so must its content be.
type File struct {
	Name, Content string
	Input         string // the name of the input that it belongs to, if that has one
}

// Run runs a job over the text of one input file, and returns the lines of all parts, one part after another.
// It fails the test if the job fails.
func Run[K, V any](tb testing.TB, job mr.Results[K, V], input string) []string {
	tb.Helper()
	return RunWith(tb, job, Setup{Input: input}).Lines()
}

// RunWith runs a job, and fails the test if the job fails.
func RunWith[K, V any](tb testing.TB, job mr.Results[K, V], s Setup) *Output {
	tb.Helper()
	tb.Chdir(tb.TempDir()) // which refuses a parallel test
	out, err := Try(job, s)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

// Try runs a job that may fail. The error says what "mrnode run" would: the task, the record or key, and the cause.
func Try[K, V any](job mr.Results[K, V], s Setup) (*Output, error) {
	return run(job, s, engine.CombineAsUsual)
}

func run[K, V any](job mr.Results[K, V], s Setup, combining engine.Combining) (_ *Output, err error) {
	files := s.files()
	plan, err := s.plan(files)
	if err != nil {
		return nil, err
	}
	leave, err := enterDirectory(s.Cache)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, leave()) }()
	e := engine.New(engine.Definition[K, V](job))
	defer e.Close()
	e.Audit = &engine.Audit{Combining: combining}
	outcome := memhost.Run(keepingPartsWhole(e.Run), plan, files...)
	if outcome.Ending != wire.Succeeded {
		return nil, failure(outcome)
	}
	if err := e.Audit.SplitGroup(); err != nil {
		return nil, err
	}
	return outputOf(outcome)
}

func (s Setup) files() (files []memhost.File) {
	if s.Input != "" || len(s.Inputs)+len(s.Files) == 0 {
		files = append(files, memhost.File{Name: "input", Text: s.Input})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Inputs)) {
		files = append(files, memhost.File{Name: cmp.Or(name, "input"), Text: s.Inputs[name], Input: name})
	}
	for _, f := range s.Files {
		files = append(files, memhost.File{Name: f.Name, Text: f.Content, Input: f.Input})
	}
	return files
}

func (s Setup) plan(files []memhost.File) (memhost.Plan, error) {
	if s.Reducers < 0 || s.Reducers > wire.MaxReducers || s.SplitSize < 0 {
		return memhost.Plan{}, fmt.Errorf("a job cannot have %d reducers and splits of %d bytes", s.Reducers, s.SplitSize)
	}
	spec := wire.JobSpec{Settings: wire.DefaultSettings()}
	for _, text := range s.Set {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return memhost.Plan{}, fmt.Errorf("the setting %q is not written as NAME=VALUE", text)
		}
		if err := spec.Set(name, value); err != nil {
			return memhost.Plan{}, err
		}
	}
	var size int64
	for _, f := range files {
		size += int64(len(f.Text))
	}
	set := spec.Settings
	buffer := cmp.Or(set.SortBuffer, 64<<10)
	return memhost.Plan{
		SplitSize: cmp.Or(s.SplitSize, size/4+1), Reducers: cmp.Or(s.Reducers, 3), MapOnly: s.MapOnly,
		SortBuffer: buffer, MergeFactor: set.MergeFactor, Memory: cmp.Or(set.TaskMemory, buffer+64<<20),
		Format: set.Format, Params: spec.Params, SkipRecords: set.SkipRecords,
	}, nil
}

// keepingPartsWhole gives each part of an earlier stage one map, since a split size that suits a tiny input
// could cut what that grows to into thousands.
func keepingPartsWhole(run taskwire.Engine) taskwire.Engine {
	var stages []wire.Stage
	return func(task taskwire.Task, host taskwire.Host) taskwire.Result {
		result := run(task, host)
		if task.Describe {
			stages = result.Blueprint.Stages
		}
		for i := range result.Divisions {
			if !task.Describe && stages[task.Stage].Sources[i].Earlier {
				result.Divisions[i].WholeFiles = true
			}
		}
		return result
	}
}

// enterDirectory moves to a new directory that has those files.
func enterDirectory(files map[string]string) (leave func() error, err error) {
	before, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "mrtest-")
	if err != nil {
		return nil, err
	}
	leave = func() error { return errors.Join(os.Chdir(before), os.RemoveAll(dir)) }
	for name, content := range files {
		if !filepath.IsLocal(name) {
			return nil, errors.Join(fmt.Errorf("the file %q would not be within the tasks' directory", name), leave())
		}
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	if err = errors.Join(err, os.Chdir(dir)); err != nil {
		return nil, errors.Join(err, leave())
	}
	return leave, nil
}

func failure(o memhost.Outcome) error {
	text := o.Failure.Message
	if o.Failure.At != "" {
		text = o.Failure.At + ": " + text
	}
	if kind := o.Task.Kind; kind == wire.MapTask || kind == wire.ReduceTask {
		text = fmt.Sprintf("%s/%v failed: %s", o.Stage.Title(), o.Task, text)
	}
	for _, more := range []string{o.Failure.Remedy, o.Failure.Detail} {
		if more != "" {
			text += "\n" + more
		}
	}
	return errors.New(text)
}
