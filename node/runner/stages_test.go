package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

// runStage runs a stage that is not the last, and hands its output and its extras on as the log would.
func (f *fixture) runStage(stage wire.Stage) {
	f.Helper()
	root, earlier := f.job, f.parts
	f.job.ID, f.job.Stage, f.job.Spec.Output, f.parts = root.ID+1+wire.JobID(stage.Index), stage, wire.StageOutput(stage.Index), nil
	publish := f.seal()
	output := wire.Dataset{Name: f.job.Spec.Output.Path, ID: f.job.ID, Contents: *f.run(publish, wire.Succeeded, "").Contents}
	f.job, f.parts = root, slices.Concat(earlier, slices.DeleteFunc(publish.Manifest.Parts, func(p wire.Part) bool { return !p.IsExtra() }))
	f.job.Datasets = append(f.job.Datasets, output)
}

func TestStagesPassOnTheirOutputAndTheirExtras(t *testing.T) {
	for name, embedded := range map[string]bool{"cluster": false, "embedded": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, func(c *Config) { c.Embedded = embedded })
			lines := "a\n" + large + "extra _side/early " + large
			f.job.Spec.Inputs = []wire.Location{{Name: "none"}, {Name: "lines"}}
			f.setUpload(wire.Pack{Data: f.upload(wire.ForInput, []byte(lines)), Files: []wire.PackedFile{{Input: 1, Name: "l", Size: int64(len(lines))}}})
			f.job.Spec.Reducers = 1

			f.runStage(wire.Stage{Index: 0, Sources: []wire.Source{{Input: "lines"}}, Reducers: 3})
			f.runStage(wire.Stage{Index: 1, Sources: []wire.Source{{Input: "none"}}, MapOnly: true})
			f.runStage(wire.Stage{Index: 2, Sources: []wire.Source{{Earlier: true, Stage: 1}}})
			first := wire.Source{Earlier: true}
			f.job.Stage = wire.Stage{Index: 3, Sources: []wire.Source{first, {Earlier: true, Stage: 2}, first}}
			f.finish()
			f.wantOutput(tree{"part-00000": "a\n" + large + "a\n" + large, "_side/early": strings.TrimSpace(large)})
			if files := f.job.Datasets[0].Files; !embedded && files != 3 {
				t.Errorf("the first stage made %d parts", files)
			}

			stages := filepath.Join(f.runner.config.Dir, "stages")
			must(t, f.runner.Sweep(wire.Retention{Next: 5, Datasets: []wire.JobID{2}}))
			if left, _ := os.ReadDir(stages); embedded != (len(left) == 1) {
				t.Errorf("kept %v", left)
			}
		})
	}
}

func TestEachSourceIsDividedInItsOwnWay(t *testing.T) {
	for name, c := range map[string]struct {
		params []wire.Param
		want   []string
	}{
		"own ranges": {[]wire.Param{{Name: "own"}}, []string{"0:0+13 ", "0:13+3 0:0+4 ", "1:0+12 ", "1:12+4 1:0+4 "}},
		"one each":   {[]wire.Param{{Name: "own"}, {Name: "one"}}, []string{"0:0+13 ", "0:13+3 0:0+4 ", "1:0+6 ", "1:6+6 ", "1:12+4 ", "1:0+0 ", "1:0+4 "}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, strings.Repeat("x", 16), "", "yyyy")
			f.job.Stage.Sources = make([]wire.Source, 2)
			f.job.Spec.Params, f.job.Spec.MapOnly, f.job.Spec.SplitSize = c.params, true, 13
			f.finish()
			want := tree{}
			for i, pieces := range c.want {
				want[wire.PartName(i)] = pieces
			}
			f.wantOutput(want)
		})
	}
}
