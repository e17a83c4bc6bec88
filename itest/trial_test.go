package itest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"mrnode/itest/fleet"
	"mrnode/mr/wire"
	"mrnode/node/runner"
)

// A trial's input has lines of one length, so that a test knows which map reads which.
const (
	lineSize    = 10
	linesPerMap = 100
)

func inputLine(i int) string { return fmt.Sprintf("%05d k%02d", i, i%37) }

// middleOf gives the number of a line that only that map reads.
func middleOf(mapIndex int) int { return mapIndex*linesPerMap + linesPerMap/2 }

// trial describes a job of the program in jobs/trial.
type trial struct {
	maps, reducers int
	lines          []string // by default a different one for each number
	ids            bool     // spread the lines at random, where the default is to count words
	shared         bool     // use shared: paths
	output         string   // "out" by default
	speculate      bool     // off by default, so that attempts can be counted
	flags, rules   []string
}

// job is a trial whose input has been written.
type job struct {
	trial
	rig       *rig
	id        string
	input     string
	outputDir string
	args      []string // of "run"
}

func (r *rig) prepare(t trial) *job {
	r.Helper()
	if t.output == "" {
		t.output = "out"
	}
	for i := len(t.lines); i < t.maps*linesPerMap; i++ {
		t.lines = append(t.lines, inputLine(i))
	}
	j := &job{trial: t, rig: r, input: filepath.Join(r.shared, t.output+".txt"), outputDir: filepath.Join(r.shared, t.output)}
	r.must(os.WriteFile(j.input, []byte(strings.Join(t.lines, "\n")+"\n"), 0o644))
	scheme := ""
	if t.shared {
		scheme = "shared:"
	}
	j.args = slices.Concat([]string{
		binaries.Path("trial"), "-i", scheme + j.input, "-o", scheme + j.outputDir, "--reducers", strconv.Itoa(t.reducers),
		"--split-size", strconv.Itoa(lineSize * linesPerMap), "--set", fmt.Sprint("speculate=", t.speculate),
	}, t.flags, []string{"--", "-board", r.board, fmt.Sprint("-ids=", t.ids)}, t.rules)
	return j
}

// run gives the command line that runs the job, with more flags.
func (j *job) run(flags ...string) []string { return slices.Concat([]string{"run"}, flags, j.args) }

func (r *rig) submit(t trial) *job {
	r.Helper()
	j := r.prepare(t)
	j.id = strings.TrimSpace(r.mrnode(j.run("--detach")...))
	return j
}

// await waits until the job's status is as wanted, and fails at once if it ends without that.
func (j *job) await(wanted func(fleet.JobInfo) bool) fleet.JobInfo {
	j.rig.Helper()
	info, err := j.rig.CLI().Await(j.rig.ctx, j.id, wanted)
	j.rig.must(err)
	return info
}

func (j *job) awaitDone(maps, reduces int) fleet.JobInfo {
	j.rig.Helper()
	return j.await(func(info fleet.JobInfo) bool { return info.Maps.Done == maps && info.Reduces.Done == reduces })
}

// succeeds waits for the job, and checks that its output and counters are those of one sequential run.
func (j *job) succeeds() fleet.JobInfo {
	j.rig.Helper()
	info := j.await(fleet.JobInfo.Ended)
	j.rig.mrnode("wait", j.id)
	want := j.checkOutput()
	if counted := info.Counters["trial"]; counted["records"] != int64(len(j.lines)) || counted["keys"] != int64(len(want)) {
		j.rig.Errorf("counted %v, want %d records and %d keys", counted, len(j.lines), len(want))
	}
	return info
}

// fails waits for the job, and gives what the user is told.
func (j *job) fails() string {
	j.rig.Helper()
	j.await(fleet.JobInfo.Ended)
	message := j.rig.fails("wait", j.id)
	if _, err := os.Lstat(j.outputDir); err == nil {
		j.rig.Errorf("job %s has an output, though it did not succeed", j.id)
	}
	return message
}

func (j *job) checkOutput() (want []string) {
	j.rig.Helper()
	if want = slices.Sorted(slices.Values(j.lines)); !j.ids {
		want = countWords(j.lines)
	}
	j.rig.sameLines(j.rig.readOutput(j.outputDir).sorted(), want)
	return want
}

// countWords gives the sorted lines of a word count.
func countWords(lines []string) []string {
	counts := map[string]int{}
	for _, line := range lines {
		for word := range strings.FieldsSeq(line) {
			counts[word]++
		}
	}
	var rows []string
	for word, n := range counts {
		rows = append(rows, fmt.Sprintf("%s\t%d", word, n))
	}
	slices.Sort(rows)
	return rows
}

func (r *rig) sameLines(got, want []string) {
	r.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			r.Fatalf("line %d of %d is %q, want %q of %d", i, len(got), got[i], want[i], len(want))
		}
	}
	if len(got) != len(want) {
		r.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

// output is an output directory that agrees with its manifest.
type output struct {
	Job   string
	Parts []struct {
		Name, XXH3 string
		Size       int
	}
	Omitted  []struct{ Task, Input, Cause string }
	contents []string // by part
}

func (r *rig) readOutput(dir string) (o output) {
	r.Helper()
	manifest, err := os.ReadFile(filepath.Join(dir, "_SUCCESS"))
	r.must(err)
	r.must(json.Unmarshal(manifest, &o))
	for _, part := range o.Parts {
		data, err := os.ReadFile(filepath.Join(dir, part.Name))
		r.must(err)
		if len(data) != part.Size || fmt.Sprintf("%016x", xxh3.Hash(data)) != part.XXH3 {
			r.Errorf("%s is not as the manifest says: %+v", part.Name, part)
		}
		o.contents = append(o.contents, string(data))
	}
	if entries, _ := os.ReadDir(dir); len(entries) != len(o.Parts)+1 {
		r.Errorf("%s holds %v, and its manifest lists %+v", dir, entries, o.Parts)
	}
	return o
}

func (o output) lines() []string  { return splitLines(strings.Join(o.contents, "")) }
func (o output) sorted() []string { return slices.Sorted(slices.Values(o.lines())) }

func splitLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func (r *rig) open(gate string) {
	r.Helper()
	r.must(fleet.Board(r.board).Open(gate))
}

// events gives the journal's entries whose kind, task and node match the globs.
func (r *rig) events(kind, task, node string) []fleet.Entry {
	return fleet.Board(r.board).Entries(kind, task, node)
}

// awaitEvents waits until there are that many such events.
func (r *rig) awaitEvents(count int, kind, task, node string) (found []fleet.Entry) {
	r.Helper()
	r.await(func() error {
		found = r.events(kind, task, node)
		return unless(len(found) >= count, "want %d of %q by %s on %s, got %v", count, kind, task, node, found)
	})
	return found
}

// started checks how many attempts of some tasks have started.
func (r *rig) started(task string, want int) {
	r.Helper()
	if got := r.events("start", task, "*"); len(got) != want {
		r.Errorf("want %d attempts of %s, got %v", want, task, got)
	}
}

func (r *rig) awaitGone(events ...fleet.Entry) {
	r.Helper()
	for _, e := range events {
		r.await(func() error { return unless(!fleet.Alive(e.PID), "the process of %v is still running", e) })
	}
}

// awaitClean waits until no job has a process, a file on a running node, or anything staged.
func (r *rig) awaitClean() {
	r.Helper()
	r.awaitGone(r.events("*", "*", "*")...)
	r.await(func() error {
		left, _ := filepath.Glob(filepath.Join(r.shared, "[._]*"))
		for _, n := range r.others() {
			for _, pattern := range []string{"chunks/[0-9]*", "shuffle/*", "work/[0-9]*"} {
				found, _ := filepath.Glob(filepath.Join(n.Dir, pattern))
				left = append(left, found...)
			}
		}
		return unless(len(left) == 0, "left behind: %v", left)
	})
}

// awaitEmpty is awaitClean, and also sits out the time for which nodes keep a program that the next job might use.
func (r *rig) awaitEmpty() {
	r.Helper()
	r.awaitClean()
	r.await(func() error {
		var left []string
		for _, n := range r.others() {
			left = append(left, fleet.Files(filepath.Join(n.Dir, "chunks"), filepath.Join(n.Dir, "work"))...)
		}
		return unless(len(left) == 0, "left behind: %v", left)
	})
}

// awaitEnded waits until a task's attempts on its node have ended, whether or not a leader knows.
func (j *job) awaitEnded(e fleet.Entry) {
	j.rig.Helper()
	j.rig.await(func() error {
		running, err := runner.Running(j.rig.Node(e.Node).Dir)
		if err != nil {
			return err
		}
		same := func(a wire.Attempt) bool { return a.Job.String() == j.id && a.Task.String() == e.Task }
		return unless(!slices.ContainsFunc(running, same), "%s still runs on %s", e.Task, e.Node)
	})
}

// works checks that the cluster runs a job.
func (r *rig) works(output string) *job {
	r.Helper()
	j := r.submit(trial{maps: 4, reducers: 2, output: output})
	j.succeeds()
	return j
}
