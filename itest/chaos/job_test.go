//go:build linux

package chaos

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// The size of every job here.
const (
	mapTasks = 18
	reducers = 10
)

// job is a run of the trial program, and the checks of its result.
type job struct {
	client.Job
	t       *testing.T
	ctx     context.Context
	cluster *lab.Cluster
	input   lab.Input
	board   fleet.Board
	random  bool // it spreads the lines by a random key, and does not count words
	id      wire.JobID
}

func newInput(t *testing.T, c *lab.Cluster, linesPerMap int) lab.Input {
	input, err := c.NewInput(mapTasks, linesPerMap)
	must(t, err)
	return input
}

func newJob(t *testing.T, c *lab.Cluster, input lab.Input, rules ...string) *job {
	board, err := fleet.NewBoard(c.Dir)
	must(t, err)
	args := append([]string{"-board", string(board)}, rules...)
	return &job{Job: c.Trial(input, reducers, args...), t: t, ctx: limited(t), cluster: c, input: input, board: board}
}

func (j *job) randomize() *job {
	j.random, j.Spec.Args = true, slices.Insert(j.Spec.Args, 0, "-ids")
	return j
}

func (j *job) uploadInput() *job {
	j.Spec.Inputs[0].Scheme = wire.Client
	return j
}

func (j *job) shareOutput() *job {
	j.Spec.Output = wire.Location{Scheme: wire.Shared, Path: filepath.Join(j.cluster.Shared.Dir, "output-"+rand.Text())}
	return j
}

func (j *job) submit() *job { return j.submitThrough(j.cluster.Client) }

func (j *job) submitThrough(c *client.Client) *job {
	j.t.Helper()
	var err error
	j.id, err = c.Submit(j.ctx, j.Job)
	must(j.t, err)
	return j
}

// begun gives how many different tasks have begun, and the latest attempt to begin.
func (j *job) begun() (tasks int, latest fleet.Entry) {
	seen := map[string]bool{}
	for _, latest = range j.board.Starts() {
		seen[latest.Task] = true
	}
	return len(seen), latest
}

func (j *job) awaitBegun(tasks int) {
	j.t.Helper()
	must(j.t, fleet.Until(j.ctx, func() error {
		if begun, _ := j.begun(); begun < tasks {
			return fmt.Errorf("%d tasks of job %s have begun, not %d", begun, j.id, tasks)
		}
		return nil
	}))
}

func (j *job) wait() wire.JobStatus {
	j.t.Helper()
	var last wire.JobStatus
	status, err := j.cluster.Client.Wait(j.ctx, j.id, func(s wire.JobStatus) { last = s })
	if err != nil {
		j.t.Fatalf("wait for job %s: %v; it was last %+v", j.id, err, last)
	}
	return status
}

// result is all of a job that no fault may change.
type result struct {
	output   []byte
	counters []wire.Counter
}

// finish waits for the job to succeed, and checks its result against a sequential run.
func (j *job) finish() result {
	j.t.Helper()
	status := j.wait()
	if status.State != wire.JobSucceeded {
		j.t.Fatalf("job %s is %s: %v\nfailures: %+v", j.id, status.State, status.Error, status.Failures)
	}
	var output bytes.Buffer
	if path := j.Spec.Output.Path; path != "" {
		must(j.t, client.Cat(path, &output))
		if entries, _ := os.ReadDir(path); len(entries) != reducers+1 {
			j.t.Errorf("the output should hold %d parts and a manifest, and holds %v", reducers, entries)
		}
		must(j.t, os.RemoveAll(path))
	} else {
		must(j.t, j.cluster.Client.Stream(j.ctx, j.id, &output, nil))
	}

	got, want := slices.Sorted(strings.Lines(output.String())), j.sequential()
	if !slices.Equal(got, want) {
		j.t.Errorf("job %s wrote %d lines (%d different) that are not the %d of a sequential run", j.id, len(got), len(slices.Compact(got)), len(want))
	}
	for name, value := range map[string]int{"records": bytes.Count(j.input.Text, []byte("\n")), "keys": len(want)} {
		if counter := (wire.Counter{Group: "trial", Name: name, Value: int64(value)}); !slices.Contains(status.Counters, counter) {
			j.t.Errorf("job %s should have the counter %v, and has %v", j.id, counter, status.Counters)
		}
	}
	// Only these depend on who ran what.
	circumstances := []string{"local-input-bytes", "fetched-input-bytes", "local-maps", "remote-maps", wire.FailedAttempts, wire.KilledAttempts}
	return result{output.Bytes(), slices.DeleteFunc(status.Counters, func(c wire.Counter) bool { return slices.Contains(circumstances, c.Name) })}
}

// sequential gives the lines that the job must write, sorted.
func (j *job) sequential() []string {
	if j.random {
		return slices.Sorted(strings.Lines(string(j.input.Text)))
	}
	return countWords(string(j.input.Text))
}

func countWords(text string) []string {
	counts := map[string]int{}
	for word := range strings.FieldsSeq(text) {
		counts[word]++
	}
	return tabulate(counts)
}

// tabulate gives a sorted line for each key and its number.
func tabulate(numbers map[string]int) (lines []string) {
	for key, number := range numbers {
		lines = append(lines, fmt.Sprintf("%s\t%d\n", key, number))
	}
	slices.Sort(lines)
	return lines
}

// awaitRest waits until every node is back at work and nothing is left of any job. No node may have exited.
func awaitRest(t *testing.T, c *lab.Cluster) {
	t.Helper()
	must(t, rest(t, c))
}

func rest(t *testing.T, c *lab.Cluster) error {
	t.Helper()
	ctx := limited(t)
	return fleet.Until(ctx, func() error {
		requireRunning(t, c.Hosts...)
		status, err := c.Client.Nodes(ctx)
		if err != nil {
			return err
		}
		unwell := func(n wire.NodeStatus) bool {
			return n.State != wire.NodeAlive || n.Running > 0 || notes(n, "takes no work")
		}
		if status.Headless != nil || len(status.Nodes) != len(c.Hosts) || slices.ContainsFunc(status.Nodes, unwell) {
			return fmt.Errorf("the cluster has not healed: %+v", status)
		}
		for _, h := range c.Hosts {
			for _, dir := range []string{"shuffle", "chunks", "work"} {
				if left := fleet.Files(filepath.Join(h.Dir, dir)); len(left) > 0 {
					return fmt.Errorf("%s still keeps %v", h.Name, left)
				}
			}
		}
		// Staged output has a hidden name.
		if left, _ := filepath.Glob(filepath.Join(c.Shared.Dir, "[._]*")); len(left) > 0 {
			return fmt.Errorf("the shared disk still has %v", left)
		}
		return nil
	})
}

func requireRunning(t *testing.T, hosts ...*lab.Host) {
	t.Helper()
	for _, h := range hosts {
		if !h.Running() {
			t.Fatal(exited(h))
		}
	}
}

func exited(h *lab.Host) string {
	log := h.Log()
	return fmt.Sprintf("%s has exited by itself:\n%s", h.Name, log[max(0, len(log)-3000):])
}

func notes(n wire.NodeStatus, text string) bool {
	return slices.ContainsFunc(n.Notes, func(note string) bool { return strings.Contains(note, text) })
}
