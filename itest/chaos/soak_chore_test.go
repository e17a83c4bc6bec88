//go:build linux

package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mrnode/itest/fleet"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// Lines of a soak's tally.
const (
	jobsRun     = "jobs"
	preemptions = "jobs that were preempted"
)

// chore is a piece of a user's work: usually one job, from writing its input to checking its output.
type chore struct {
	*soak
	ctx        context.Context
	name, pool string
	random     *rand.Rand
	named      int      // how many names it has made
	commands   []string // for the report of a failure
	wentWrong  bool
	undo       []func(context.Context) error
}

func (c *chore) newName() string {
	c.named++
	return fmt.Sprint(c.name, "-", c.named)
}

func (c *chore) newPath(dir string) string {
	path := filepath.Join(dir, c.newName())
	c.removeLater(path)
	return path
}

func (c *chore) removeLater(path string) {
	c.undo = append(c.undo, func(context.Context) error { return os.RemoveAll(path) })
}

func (c *chore) newDataset() string {
	name := c.newName()
	c.undo = append(c.undo, func(ctx context.Context) error {
		if err := c.Client.RemoveDataset(ctx, name); !wire.HasCode(err, wire.NotFound) { // its job may not have succeeded
			return err
		}
		return nil
	})
	return name
}

// tidy removes what the chore has made, and nothing that the cluster should remove by itself.
func (c *chore) tidy() (err error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), timeLimit)
	defer cancel()
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo(ctx))
	}
	return err
}

// newOrders gives a few thousand lines of "customer amount", or now and then a hundred thousand.
func (c *chore) newOrders() []string {
	lines := make([]string, 1000+c.random.IntN(10_000))
	if c.random.IntN(20) == 0 {
		lines = make([]string, 100_000)
	}
	customers := 1 + c.random.IntN(2000)
	for i := range lines {
		lines[i] = fmt.Sprintf("c%04d %d\n", c.random.IntN(customers), c.random.IntN(100_000))
	}
	return lines
}

// place deals the lines, in order, into files at one of the kinds of location, and gives it as for -i.
func (c *chore) place(lines []string) (location string, err error) {
	write := func(dirs ...string) (err error) {
		for i, dir := range dirs {
			text := strings.Join(lines[i*len(lines)/len(dirs):(i+1)*len(lines)/len(dirs)], "")
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".txt")), []byte(text), 0o644))
		}
		return err
	}
	scheme := []string{"", "shared:", "mr:", "each:"}[c.random.IntN(4)]
	c.tally.add("inputs: "+scheme+"PATH", 1)
	switch scheme {
	case "each:":
		name, dirs := c.newName(), []string(nil)
		for _, h := range c.Hosts {
			dirs = append(dirs, filepath.Join(ownFiles(h), name))
			c.removeLater(dirs[len(dirs)-1])
		}
		return scheme + filepath.Join(ownDir, name), write(dirs...)
	case "shared:":
		dir := c.newPath(c.Shared.Dir)
		return scheme + dir, write(dir, dir, dir)
	}
	dir := c.newPath(c.Dir)
	if err := write(dir, dir); err != nil || scheme == "" {
		return dir, err
	}
	name := c.newDataset()
	_, err = c.Client.Put(c.ctx, name, []string{dir}, nil)
	return scheme + name, err
}

// newOutput gives a place for -o. The empty one leaves the output in the cluster, to be printed.
func (c *chore) newOutput(mayPrint bool) string {
	switch n := c.random.IntN(4); {
	case n == 0 && mayPrint:
		return ""
	case n == 1:
		return "shared:" + c.newPath(c.Shared.Dir)
	case n == 2:
		return "mr:" + c.newDataset()
	}
	return c.newPath(c.Dir)
}

// exists reports whether there is something at an output.
func (c *chore) exists(output string) bool {
	if name, stored := strings.CutPrefix(output, "mr:"); stored {
		datasets, _ := c.Client.Datasets(c.ctx) // an outage shows in the chore's next call
		return slices.ContainsFunc(datasets, func(d wire.Dataset) bool { return d.Name == name })
	}
	_, err := os.Lstat(strings.TrimPrefix(output, "shared:"))
	return err == nil
}

// submission is a job that the cluster has.
type submission struct {
	id     wire.JobID
	output string
}

// run submits a job over those lines, with settings picked at random before args.
func (c *chore) run(lines []string, args ...string) (submission, error) {
	input, err := c.place(lines)
	if err != nil {
		return submission{}, err
	}
	return c.runTo(c.newOutput(true), slices.Concat([]string{"-i", input, fmt.Sprint("--split-size=", c.splitSize(lines))}, args)...)
}

func (c *chore) splitSize(lines []string) int {
	return len(lines) * len(lines[0]) / (1 + c.random.IntN(8))
}

func (c *chore) runTo(output string, args ...string) (submission, error) {
	flags := []string{"run", "--detach", "--key", c.newName(), "--pool", c.pool}
	if output != "" {
		flags = append(flags, "-o", output)
	}
	for _, setting := range []string{"sort-buffer=64KiB", "shuffle-memory=0%", "shuffle-compress=true", "reuse=false", "priority=high"} {
		if c.random.IntN(5) == 0 {
			flags = append(flags, "--set", setting)
		}
	}
	return c.submit(output, append(flags, args...))
}

// outage is what a new command says, where one that has been answered before would wait.
var outage = regexp.MustCompile(`answer|reach|leader|majority`)

// submit runs a command that prints a job's ID. After an outage it is repeated, as a user would repeat it.
func (c *chore) submit(output string, args []string) (s submission, err error) {
	c.commands = append(c.commands, fmt.Sprintf("mrnode %q", args))
	printed, err := c.Fleet.CLI().Run(c.ctx, args...)
	if err != nil && outage.MatchString(err.Error()) {
		c.tally.add("commands repeated after an outage", 1)
		c.commands = append(c.commands, "first: "+err.Error())
		err = fleet.Until(c.ctx, func() (err error) {
			printed, err = c.Fleet.CLI().Run(c.ctx, args...)
			return err
		})
	}
	if err != nil {
		return s, err
	}
	c.tally.add(jobsRun, 1)
	s.output = output
	if s.id, err = wire.ParseJobID(strings.TrimSpace(printed)); err != nil {
		return s, err
	}
	c.undo = append(c.undo, func(ctx context.Context) error { // so that one failure does not show as a leak too
		if c.wentWrong {
			return c.Client.Release(ctx, s.id)
		}
		return nil
	})
	return s, nil
}

// collect waits for a job to succeed, and gives its output's lines.
func (c *chore) collect(s submission) ([]string, wire.JobStatus, error) {
	var text bytes.Buffer
	var last wire.JobStatus
	status, err := c.Client.Finish(c.ctx, s.id, func(status wire.JobStatus) { last = status }, &text)
	if err != nil {
		return nil, status, fmt.Errorf("job %s: %w; it was last %+v", s.id, err, last)
	}
	if name, stored := strings.CutPrefix(s.output, "mr:"); stored {
		err = c.Client.Read(c.ctx, wire.Location{Scheme: wire.Stored, Path: name}, nil, func(_ string, content io.Reader) error {
			_, err := io.Copy(&text, content)
			return err
		})
	} else if s.output != "" {
		err = client.Cat(strings.TrimPrefix(s.output, "shared:"), &text)
	}
	return slices.Collect(strings.Lines(text.String())), status, err
}

// expect checks that a job writes those lines, in any order.
func (c *chore) expect(s submission, want []string) (wire.JobStatus, error) {
	got, status, err := c.collect(s)
	if err != nil {
		return status, err
	}
	return status, s.compare(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// expectInOrder checks that a job writes those lines.
func (c *chore) expectInOrder(s submission, want []string) error {
	got, _, err := c.collect(s)
	if err != nil {
		return err
	}
	return s.compare(got, want)
}

func (s submission) compare(got, want []string) error {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("job %s is wrong: line %d of %d is %q, and should be %q of %d", s.id, i, len(got), got[i], want[i], len(want))
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("job %s is wrong: it wrote %d lines, and should have written %d", s.id, len(got), len(want))
	}
	return nil
}
