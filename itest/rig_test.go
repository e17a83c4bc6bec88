package itest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mrnode/itest/fleet"
)

// hasty is for tests that sit through a grace period, which is a multiple of the patience. On a busy
// machine it may cause an election, so such tests do not count attempts.
const hasty = "--patience=200ms"

// longestTest only keeps a broken test from hanging.
const longestTest = 3 * time.Minute

// rig is one test's cluster and files. Its methods end the test when they fail.
type rig struct {
	*testing.T
	*fleet.Fleet
	ctx    context.Context
	dir    string
	shared string // what the nodes may read and write
	board  string // of the trial program
}

// newRig makes the test parallel, and gives it a fleet with no nodes yet. Each has two slots, unless flags say otherwise.
func newRig(t *testing.T, flags ...string) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), longestTest)
	r := &rig{T: t, ctx: ctx}
	r.must(dependOnSources())
	dir, err := fleet.TempDir("")
	r.must(err)
	r.dir, r.shared, r.board = dir, filepath.Join(dir, "shared"), filepath.Join(dir, "board")
	r.Fleet = fleet.New(binaries, dir, append([]string{"--slots=2", "--allow", r.shared, "--allow-write", r.shared}, flags...)...)
	t.Cleanup(func() {
		cancel()
		r.Close()
		r.inspectLogs()
		os.RemoveAll(dir)
	})
	r.must(errors.Join(os.Mkdir(r.shared, 0o755), os.Mkdir(r.board, 0o777), os.Chmod(r.board, 0o777)))
	return r
}

// newCluster is a rig with that many nodes, settled.
func newCluster(t *testing.T, nodes int, flags ...string) *rig {
	t.Helper()
	r := newRig(t, flags...)
	for range nodes {
		r.join()
	}
	r.settle()
	return r
}

var crashReport = regexp.MustCompile(`WARNING: DATA RACE|(?m)^(panic|fatal error): |panic serving`)

func (r *rig) inspectLogs() {
	paths, _ := filepath.Glob(filepath.Join(r.dir, "*.log"))
	for _, path := range paths {
		if log, _ := os.ReadFile(path); crashReport.Match(log) {
			r.Errorf("%s reports a race or a crash", filepath.Base(path))
		}
	}
	if r.Failed() {
		for _, path := range append(paths, filepath.Join(r.board, "journal")) {
			log, _ := os.ReadFile(path)
			r.Logf("%s:\n%s", filepath.Base(path), log)
		}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// await polls until check returns nil, ever more slowly, since most checks start a process.
func (r *rig) await(check func() error) {
	r.Helper()
	var complaint error
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if complaint == nil || r.ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-time.After(pause):
		case <-r.ctx.Done():
			r.Fatalf("gave up waiting: %v", complaint)
		}
	}
}

// unless is an error if the condition is false.
func unless(condition bool, format string, args ...any) error {
	if condition {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (r *rig) mentions(text string, phrases ...string) {
	r.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

// add describes a node, and does not start it.
func (r *rig) add(flags ...string) *fleet.Node {
	r.Helper()
	n, err := r.Add()
	r.must(err)
	n.Flags = flags
	return n
}

// join adds a node and waits until it is a member. The first founds the cluster.
func (r *rig) join(flags ...string) *fleet.Node {
	r.Helper()
	n := r.add(flags...)
	r.start(n)
	return n
}

// start starts the nodes all at once, and waits until they are members.
func (r *rig) start(nodes ...*fleet.Node) {
	r.Helper()
	for _, n := range nodes {
		r.must(n.Start())
	}
	for _, n := range nodes {
		r.must(n.WaitUp(r.ctx))
	}
}

// refused starts a node that must fail, and gives what it printed.
func (r *rig) refused(n *fleet.Node) string {
	r.Helper()
	r.must(n.Start())
	if err := n.Wait(r.ctx); exitStatus(err) != 1 {
		r.Fatalf("%s must exit with status 1: %v\n%s", n.Name, err, n.Log())
	}
	return n.Log()
}

func (r *rig) settle() {
	r.Helper()
	r.must(r.Settle(r.ctx))
}

func (r *rig) leader() *fleet.Node {
	r.Helper()
	leader, err := r.Leader(r.ctx)
	r.must(err)
	return leader
}

// others gives the running nodes but those.
func (r *rig) others(but ...*fleet.Node) []*fleet.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n *fleet.Node) bool { return !n.Running() || slices.Contains(but, n) })
}

func (r *rig) signal(signal syscall.Signal, nodes ...*fleet.Node) {
	r.Helper()
	for _, n := range nodes {
		r.must(n.Signal(signal))
	}
}

// roster is what "nodes" lists.
type roster []fleet.NodeInfo

func (list roster) of(n *fleet.Node) fleet.NodeInfo {
	if i := slices.IndexFunc(list, func(info fleet.NodeInfo) bool { return info.Name == n.Name }); i >= 0 {
		return list[i]
	}
	return fleet.NodeInfo{}
}

func (list roster) with(roles ...string) roster {
	return slices.DeleteFunc(slices.Clone(list), func(info fleet.NodeInfo) bool { return !slices.Contains(roles, info.Role) })
}

func (list roster) voters() roster { return list.with("leader", "voter") }

func (list roster) allAlive() bool {
	return !slices.ContainsFunc(list, func(info fleet.NodeInfo) bool { return info.State != "alive" })
}

// awaitRoster waits until a leader lists the nodes as wanted.
func (r *rig) awaitRoster(wanted func(roster) bool) (list roster) {
	r.Helper()
	r.await(func() (err error) {
		if list, err = r.CLI().Nodes(r.ctx); err != nil {
			return err
		}
		return unless(wanted(list), "the nodes are %+v", list)
	})
	return list
}

func (r *rig) roster() roster {
	r.Helper()
	return r.awaitRoster(func(roster) bool { return true })
}

// mrnode runs a command that must succeed, and gives its standard output.
func (r *rig) mrnode(args ...string) string {
	r.Helper()
	return r.begin(r.CLI(), args...).succeeds()
}

// fails runs a command that must fail, and gives its standard error.
func (r *rig) fails(args ...string) string {
	r.Helper()
	return r.begin(r.CLI(), args...).fails()
}

// command is a command that has been started.
type command struct {
	*exec.Cmd
	rig            *rig
	stdout, stderr bytes.Buffer
}

func (r *rig) begin(cli fleet.CLI, args ...string) *command {
	r.Helper()
	c := &command{Cmd: cli.Command(r.ctx, args...), rig: r}
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	r.must(c.Start())
	return c
}

func (c *command) succeeds() (stdout string) {
	c.rig.Helper()
	c.exits(0)
	return c.stdout.String()
}

func (c *command) fails() (stderr string) {
	c.rig.Helper()
	c.exits(1)
	return c.stderr.String()
}

func (c *command) exits(want int) {
	c.rig.Helper()
	if err := c.Wait(); exitStatus(err) != want || strings.Contains(c.stderr.String(), "DATA RACE") {
		c.rig.Fatalf("mrnode %s: want status %d, got %v (deadline: %v)\n%s", strings.Join(c.Args[1:], " "), want, err, c.rig.ctx.Err(), &c.stderr)
	}
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
