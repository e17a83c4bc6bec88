package runner

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
)

type tree map[string]string

// large is a line that is too long to come back in a report.
var large = strings.Repeat("x", taskwire.MaxHeld+1) + "\n"

// finish runs the job to its end.
func (f *fixture) finish() wire.Outcome {
	f.Helper()
	return f.run(f.seal(), wire.Succeeded, "")
}

// output gives the files of the job's output but for its manifest.
func (f *fixture) output() tree {
	f.Helper()
	got, out := tree{}, os.DirFS(f.data+"/out")
	must(f, fs.WalkDir(out, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == wire.ManifestName {
			return err
		}
		content, err := fs.ReadFile(out, name)
		got[name] = string(content)
		return err
	}))
	return got
}

func (f *fixture) wantOutput(want tree) {
	f.Helper()
	if got := f.output(); !maps.Equal(got, want) {
		f.Errorf("the output is %.60q, want %.60q", got, want)
	}
}

func TestMapsWriteThePartsWhetherOrNotTheyMayReachTheOutput(t *testing.T) {
	for _, allowed := range []bool{true, false} {
		t.Run(map[bool]string{true: "allowed", false: "not allowed"}[allowed], func(t *testing.T) {
			pad := func(text string) string { return text + "sh " + strings.Repeat(" ", 3*len(large)-len(text)) + "\n" }
			f := setUp(t, pad("z\na\nextra _logs/skip/m small\n"), pad(large+"extra _side/m "+large), pad(""), pad("nopart\n"+large))
			f.job.Spec.MapOnly, f.job.Spec.SplitSize = true, int64(len(pad("")))
			f.plan()
			writable := f.runner.access.Load().AllowWrite
			if !allowed {
				f.runner.access.Load().AllowWrite = nil
			}
			for i := range f.job.Plan.Maps {
				a := f.assign(wire.MapTask, i)
				a.Mirrors = []wire.NodeID{"unreachable"}
				f.parts = append(f.parts, f.run(a, wire.Succeeded, "").Parts...)
			}
			for _, part := range f.parts {
				tiny := part.Size <= taskwire.MaxHeld
				if part.Chunked != (tiny || !allowed) || (len(part.Blob.Chunks) > 0) != (!tiny && !allowed) {
					t.Errorf("%s is in the wrong place", part.Name)
				}
			}
			if f.job.Plan.Reducers != 0 || len(f.runner.config.Store.Held()) > 0 {
				t.Errorf("planned %+v, and holds %v", f.job.Plan, f.runner.config.Store.Held())
			}
			f.runner.access.Load().AllowWrite = writable
			publish := f.assign(wire.PublishTask, 0)
			publish.Manifest = &wire.Manifest{Parts: f.parts}
			f.run(publish, wire.Succeeded, "")
			f.wantOutput(tree{"part-00000": "z\na\n", "part-00001": large, "part-00002": "", "_logs/skip/m": "small", "_side/m": strings.TrimSpace(large)})
			f.wantData("in", "out")
		})
	}
}

func TestAnExtraStaysInADirectoryThatReadersPassOver(t *testing.T) {
	names := []string{"_x/../../escape", "_SUCCESS/x", "_flat", "_x//y"}
	f := setUp(t)
	f.job.Spec.SplitSize = 40
	for i, name := range names {
		line := "extra " + name + " "
		must(t, os.WriteFile(f.data+"/in/"+wire.PartName(i), []byte(line+strings.Repeat("x", 39-len(line))+"\n"), 0o666))
	}
	f.plan()
	for i := range names {
		f.run(f.assign(wire.MapTask, i), wire.Hopeless, "cannot name a file of an output")
	}
}

func TestADatasetKeepsItsExtrasApart(t *testing.T) {
	f := setUp(t, "a\nextra _side/m tiny\nextra _side/n "+large)
	f.job.Spec.Output, f.job.Spec.MapOnly = wire.Location{Scheme: wire.Stored, Path: "d"}, true
	dataset := wire.Dataset{Name: "d", ID: 1, Contents: *f.finish().Contents}
	index, err := blob.LoadIndex(t.Context(), f.runner.config.Chunks, dataset)
	must(t, err)
	var names []string
	var all bytes.Buffer
	for _, pack := range index.WithManifest() {
		names = append(names, pack.Files[0].Name)
		must(t, blob.Copy(t.Context(), f.runner.config.Chunks, blob.DatasetOwner(1), pack.Data, &all))
	}
	if !slices.Equal(names, []string{"part-00000", "_side/m", "_side/n", "_SUCCESS"}) || !strings.HasPrefix(all.String(), "a\ntiny"+strings.TrimSpace(large)+"{") {
		t.Errorf("the dataset has %q, with %.40q", names, all.String())
	}

	f.job.ID, f.job.Root, f.job.Datasets = 2, 2, []wire.Dataset{dataset}
	f.job.Spec.Inputs, f.job.Spec.Output = []wire.Location{f.job.Spec.Output}, wire.Location{Scheme: wire.Shared, Path: f.data + "/out"}
	f.finish()
	f.wantOutput(tree{"part-00000": "a\n"})
}
