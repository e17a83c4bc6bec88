package raftfsm

import (
	"strings"
	"testing"

	"mrnode/mr/wire"
)

// wordy runs a job whose parts and failures each take just under a third of what a manifest may list.
type wordy struct {
	State
	attempts uint64
}

var aThird = strings.Repeat("x", maxListed/3-1024)

func newWordy(blueprint wire.Blueprint) *wordy {
	w := &wordy{}
	spec := wire.JobSpec{Inputs: []wire.Location{{}}, Settings: wire.DefaultSettings()}
	spec.Settings.Attempts, spec.Settings.TolerateMaps = 1, 100
	w.Apply(1, Entry{Commands: []Command{{Reserve: &spec}, {Submit: &Submit{Job: 1, Blueprint: blueprint}}}})
	return w
}

func (w *wordy) ends(job wire.JobID, kind wire.TaskKind, index int, o wire.Outcome) {
	w.attempts++
	o.Attempt = wire.Attempt{ID: wire.AttemptID{Seq: w.attempts}, Job: job, Task: wire.TaskID{Kind: kind, Index: index}, Epoch: w.Job(job).Epoch}
	w.Apply(1, Entry{Commands: []Command{{Outcome: &o}}})
}

func writes(name string) wire.Outcome {
	return wire.Outcome{Parts: []wire.Part{{Name: name, Upload: aThird}}}
}

func TestAJobFailsBeforeItsManifestOutgrowsAMessage(t *testing.T) {
	fails := wire.Outcome{Ending: wire.Failed, Failure: &wire.Failure{Message: aThird}}
	for name, fourth := range map[string]wire.Outcome{"a part": writes("part"), "an omission": fails} {
		w := newWordy(wire.SingleStage())
		w.ends(1, wire.PlanTask, 0, wire.Outcome{Plan: &wire.Plan{Maps: 5}})
		for index, o := range []wire.Outcome{writes("part"), fails, writes("part"), fourth} {
			if !w.Job(1).Active() {
				t.Fatalf("it ended after %d maps", index)
			}
			w.ends(1, wire.MapTask, index, o)
		}
		if state := w.Job(1).State; state != wire.JobFailed {
			t.Errorf("with %s too many, it is %s", name, state)
		}
	}
}

func TestVoidedPartsTakeNoRoomInAManifest(t *testing.T) {
	w := newWordy(wire.SingleStage())
	w.ends(1, wire.PlanTask, 0, wire.Outcome{Plan: &wire.Plan{Maps: 1, Reducers: 2}})
	extra := writes("_side/m")
	for digest := range wire.Digest(2) {
		w.Apply(1, Entry{Commands: []Command{{Lose: &Lose{Failure: wire.FetchFailure{Output: wire.MapOutput{Job: 1, Digest: digest}}}}}})
		extra.Digest = digest + 1
		w.ends(1, wire.MapTask, 0, extra)
		w.ends(1, wire.ReduceTask, 0, writes("part"))
	}
	w.ends(1, wire.ReduceTask, 1, writes("part"))
	if job := w.Job(1); job.State != wire.JobSucceeded || job.Epoch != 1 || len(job.Parts) != 3 {
		t.Errorf("it is %s in epoch %d, with %d parts", job.State, job.Epoch, len(job.Parts))
	}
}

func TestOnlyTheExtrasOfEarlierStagesTakeRoomInAManifest(t *testing.T) {
	blueprint := wire.SingleStage()
	blueprint.Stages = append(blueprint.Stages, wire.Stage{Index: 1, Sources: []wire.Source{{Earlier: true}}})
	w := newWordy(blueprint)
	w.ends(2, wire.PlanTask, 0, wire.Outcome{Plan: &wire.Plan{Maps: 2}})
	w.ends(2, wire.MapTask, 0, writes("part"))
	w.ends(2, wire.MapTask, 1, writes("_side/m"))
	w.ends(2, wire.PublishTask, 0, wire.Outcome{Contents: &wire.Contents{}})
	w.ends(1, wire.PlanTask, 0, wire.Outcome{Plan: &wire.Plan{Maps: 3}})
	for index := range 3 {
		w.ends(1, wire.MapTask, index, writes("part"))
	}
	job := w.Job(1)
	if done := job.Steps[wire.MapTask].Done; done != 2 || job.Error == nil || !strings.Contains(job.Error.Message, "limit of 48 MiB") {
		t.Errorf("after %d maps it is %s: %v", done, job.State, job.Error)
	}
}
