package raftfsm

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

var update = flag.Bool("update", false, "rewrite the stories' expected output")

// TestStories runs each file of testdata. A line is a command, and the indented line after it is
// the job that it concerned. Every command is also applied a second time, and to a copy restored
// from a snapshot, and neither may make a difference.
func TestStories(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no stories")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			story, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			told := tell(t, string(story))
			if *update {
				if err := os.WriteFile(file, []byte(told), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if told != string(story) {
				t.Errorf("the story went otherwise (-update rewrites it):\n%s", told)
			}
		})
	}
}

func tell(t *testing.T, story string) string {
	var told strings.Builder
	state := &State{}
	for line := range strings.Lines(story) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		told.WriteString(line)
		if line == "\n" || line[0] == '#' {
			continue
		}
		words := strings.Fields(line)
		entry := Entry{Commands: []Command{parseCommand(t, words[0], words[1:])}}
		restored, err := unseal[*State](seal(state.Clone()))
		if err != nil {
			t.Fatal(err)
		}
		frozen, before := state.Clone(), seal(state)
		results, _ := state.Apply(1, entry)
		restored.Apply(1, entry)
		restored.Apply(1, entry)
		if !bytes.Equal(seal(restored), seal(state)) {
			t.Errorf("%q: a restored state that applied it twice differs", line)
		}
		if !bytes.Equal(seal(frozen), before) {
			t.Errorf("%q changed a clone made before it", line)
		}
		if refusal := results[0].Refusal; refusal != nil {
			fmt.Fprintf(&told, "  refused: %s\n", refusal.Message)
		} else {
			job := state.Job(max(results[0].Job, wire.JobID(max(1, options(words).number("job")))))
			shown := show(job)
			if job != nil && len(state.Pipeline(job)) > 1 {
				shown = showPipeline(state, job)
			}
			fmt.Fprintf(&told, "  %s%s\n", shown, showDatasets(state))
		}
	}
	return told.String()
}

// options are the words of a command, as NAME=VALUE.
type options []string

func (o options) text(name string) string {
	for _, word := range o {
		if value, found := strings.CutPrefix(word, name+"="); found {
			return value
		}
	}
	return ""
}

func (o options) number(name string) int {
	n, _ := strconv.Atoi(o.text(name))
	return n
}

var endings = map[string]wire.Ending{
	"succeeded": wire.Succeeded, "failed": wire.Failed, "hopeless": wire.Hopeless,
	"faulted": wire.Faulted, "killed": wire.Killed, "interrupted": wire.Interrupted,
}

func parseCommand(t *testing.T, verb string, o options) Command {
	run := Run{Job: wire.JobID(max(1, o.number("job"))), Retry: o.number("retry")}
	node := wire.NodeID(o.text("on"))
	output := wire.MapOutput{Job: run.Job, Map: o.number("map"), Digest: wire.Digest(o.number("digest"))}
	switch verb {
	case "reserve":
		spec := wire.JobSpec{Key: o.text("key"), Settings: wire.DefaultSettings()}
		if path := o.text("output"); path != "" {
			spec.Output = wire.Location{Scheme: wire.Shared, Path: path}
		}
		if name := o.text("dataset"); name != "" {
			spec.Output = wire.Location{Scheme: wire.Stored, Path: name}
		}
		if scheme, path, found := strings.Cut(o.text("input"), ":"); found {
			spec.Inputs = []wire.Location{{Scheme: map[string]wire.Scheme{"each": wire.Each, "mr": wire.Stored}[scheme], Path: path}}
		}
		if spec.Inputs == nil && o.text("dataset") == "" {
			spec.Inputs = []wire.Location{{Path: "in"}}
		}
		if name, value, found := strings.Cut(o.text("set"), ":"); found {
			if err := spec.Settings.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
		return Command{Reserve: &spec}
	case "admit":
		return Command{Admit: &Profile{ID: node, Name: string(node)}}
	case "skip":
		return Command{Skip: &Skip{Run: run, Node: string(node)}}
	case "finish-put":
		return Command{FinishPut: &FinishPut{ID: run.Job}}
	case "rm":
		return Command{RemoveDataset: &run.Job}
	case "submit":
		return Command{Submit: &Submit{Job: run.Job, Blueprint: blueprint(o.text("stages"))}}
	case "set":
		name, value, _ := strings.Cut(o.text("to"), ":")
		return Command{Set: &Set{Job: run.Job, Changes: []wire.Param{{Name: name, Value: value}}}}
	case "abandon":
		return Command{Abandon: &run.Job}
	case "kill":
		return Command{Stop: &Stop{Run: run}}
	case "unpublishable":
		return Command{Stop: &Stop{Run: run, Error: wire.Errorf(wire.Denied, "no node may publish it"), Sealed: true}}
	case "retry":
		return Command{Retry: &run}
	case "release":
		return Command{Release: &run}
	case "lose":
		return Command{Lose: &Lose{Failure: wire.FetchFailure{Output: output, Holder: node}}}
	case "hold":
		return Command{Hold: &Hold{Output: output, Node: node}}
	}
	task, err := wire.ParseTaskID(verb)
	ending, known := endings[o[0]]
	if err != nil || !known {
		t.Fatalf("unknown command %s %s", verb, o)
	}
	id := wire.AttemptID{Seq: uint64(o.number("attempt"))}
	outcome := wire.Outcome{
		Attempt: wire.Attempt{ID: id, Job: run.Job, Task: task, Retry: run.Retry, Epoch: o.number("epoch")},
		Node:    node, Ending: ending, Digest: output.Digest, Parts: []wire.Part{{Attempt: id}},
		Plan:    &wire.Plan{Maps: o.number("maps"), Reducers: o.number("reducers")},
		Failure: &wire.Failure{Message: "boom", At: "a.txt, offset 7"},
	}
	outcome.Listing, outcome.Contents, outcome.Mirror = &wire.Listing{Files: 1}, &wire.Contents{}, wire.NodeID(o.text("mirror"))
	for first, node := range o.text("places") { // a letter for each map
		outcome.Plan.Places = append(outcome.Plan.Places, wire.Place{First: first, Node: string(node)})
	}
	if n := o.number("count"); n != 0 {
		outcome.Counters = []wire.Counter{{Name: "n", Value: int64(n)}}
	}
	if n := o.number("skipped"); n != 0 {
		outcome.Counters = []wire.Counter{{Group: wire.BuiltinCounters, Name: wire.SkippedRecords, Value: int64(n)}}
	}
	for name := range strings.FieldsFuncSeq(o.text("extras"), func(r rune) bool { return r == ',' }) {
		outcome.Parts = append(outcome.Parts, wire.Part{Name: name})
	}
	if task.Kind == wire.MapTask && output.Digest != 0 {
		outcome.Parts = outcome.Parts[1:]
	}
	outcome.Rivals = o.number("rivals")
	return Command{Outcome: &outcome}
}

// blueprint reads stages between commas, each with a letter for each source: i for the input, or an earlier stage's digit.
func blueprint(text string) (b wire.Blueprint) {
	for i, sources := range strings.Split(cmp.Or(text, "i"), ",") {
		stage := wire.Stage{Index: i}
		for _, source := range sources {
			stage.Sources = append(stage.Sources, wire.Source{Earlier: source != 'i', Stage: max(0, strings.IndexRune("0123456789", source))})
		}
		b.Stages = append(b.Stages, stage)
	}
	return b
}

func show(job *Job) string {
	if job == nil {
		return "no such job"
	}
	words := []string{fmt.Sprintf("job %d %s", job.ID, job.State)}
	add := func(shown bool, format string, args ...any) {
		if shown {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	kind, runs := job.Step()
	add(runs, "next %s", kind)
	add(job.Epoch > 0, "epoch %d", job.Epoch)
	for i, task := range job.Steps[wire.MapTask].Tasks {
		add(task.Digest != 0, "map-%d is %d on %v", i, task.Digest, task.Holders)
	}
	for i, task := range job.Steps[wire.ReduceTask].Tasks {
		add(task.Parts != nil, "reduce-%d by %d", i, task.Winner.Seq)
	}
	for _, counter := range job.Counters {
		add(true, "count %d", counter.Value)
	}
	for _, omission := range job.Omitted {
		add(true, "without %s", omission.Task)
	}
	for _, covered := range job.Coverage {
		add(covered.Skipped, "without %s", covered.Node)
		add(job.NeedsNode(covered.Node), "needs %s", covered.Node)
	}
	for _, part := range job.Parts {
		add(part.IsExtra(), "with %s", part.Name)
	}
	add(job.Revision > 0, "revision %d", job.Revision)
	add(job.KilledAttempts > 0, "%d killed", job.KilledAttempts)
	add(job.Uncollected, "uncollected")
	add(!job.HoldsWork(), "holds no work")
	add(job.Error != nil, "%v", job.Error)
	return strings.Join(words, "; ")
}

func showPipeline(state *State, job *Job) string {
	var stages []string
	for _, stage := range state.Pipeline(job) {
		stages = append(stages, show(stage))
	}
	return strings.Join(stages, " | ")
}

func showDatasets(state *State) string {
	text := ""
	for _, dataset := range state.Datasets {
		text += fmt.Sprintf("; mr:%s is %d", dataset.Name, dataset.ID)
	}
	if kept := state.Retention().Datasets; len(kept) > 0 {
		text += fmt.Sprintf("; chunks of %v kept", kept)
	}
	return text
}
