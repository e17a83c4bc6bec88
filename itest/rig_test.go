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

// A busy machine can pass for a dead node, and cause an election or a second attempt. So a test picks its patience.
const (
	hasty   = "--patience=200ms" // it sits through a grace period, which is a multiple, and counts no attempts
	careful = "--patience=1s"    // it waits for a loss to be noticed, and counts attempts
	steady  = "--patience=5s"    // it loses no node
)

// longestTest only keeps a broken test from hanging.
const longestTest = 5 * time.Minute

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
	r := &rig{T: t}
	r.must(dependOnSources())
	dir, err := fleet.TempDir("")
	r.must(err)
	r.dir, r.shared = dir, filepath.Join(dir, "shared")
	r.Fleet = fleet.New(binaries, dir, append([]string{"--slots=2", "--allow", r.shared, "--allow-write", r.shared}, flags...)...)
	t.Cleanup(func() {
		r.Close()
		r.inspectLogs()
		os.RemoveAll(dir)
	})
	board, err := fleet.NewBoard(dir)
	r.must(errors.Join(err, os.Mkdir(r.shared, 0o755)))
	r.board = string(board)
	r.startClock()
	return r
}

// startClock gives the test its full time from now.
func (r *rig) startClock() {
	ctx, cancel := context.WithTimeout(r.Context(), longestTest)
	r.Cleanup(cancel)
	r.ctx = ctx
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

func (r *rig) inspectLogs() {
	for _, report := range r.Crashes() {
		r.Error(report)
	}
	paths, _ := filepath.Glob(filepath.Join(r.dir, "*.log"))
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

func (r *rig) await(check func() error) {
	r.Helper()
	r.must(fleet.Until(r.ctx, check))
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

// joinAsOwner is join for a node that has files of its own, and a label "id" with its name.
func (r *rig) joinAsOwner(flags ...string) *fleet.Node {
	r.Helper()
	n := r.add()
	r.must(os.Mkdir(r.own(n.Name, ""), 0o755))
	n.Prefix, n.Flags = []string{"env", "-C", r.own(n.Name, "")}, append([]string{"--label", "id=" + n.Name}, flags...)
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
	stdout, _ := r.outcome(0, args...)
	return stdout
}

// fails runs a command that must fail, and gives its standard error.
func (r *rig) fails(args ...string) string {
	r.Helper()
	_, stderr := r.outcome(1, args...)
	return stderr
}

// outcome runs a command that must exit so, and gives both of its streams.
func (r *rig) outcome(status int, args ...string) (stdout, stderr string) {
	r.Helper()
	c := r.begin(r.CLI(), args...)
	c.exits(status)
	return c.stdout.String(), c.stderr.String()
}

// command is a command that has been started.
type command struct {
	*exec.Cmd
	rig            *rig
	again          func() *exec.Cmd // nil if the test is about an outage
	stdout, stderr bytes.Buffer
}

func (r *rig) begin(cli fleet.CLI, args ...string) *command {
	r.Helper()
	c := &command{rig: r, again: func() *exec.Cmd { return cli.Command(r.ctx, args...) }}
	c.start()
	return c
}

func (c *command) start() {
	c.rig.Helper()
	c.stdout.Reset()
	c.stderr.Reset()
	c.Cmd = c.again()
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	c.rig.must(c.Start())
}

// turnedAway is the first thing that a new command says if it meets an election, which a busy machine can cause at any time.
var turnedAway = regexp.MustCompile(`^mrnode: (cannot [^:]*: )?(the cluster has no (majority|leader)|no leader has reached|the leader has changed)`)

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
	err := c.Wait()
	for c.again != nil && exitStatus(err) == 1 && turnedAway.Match(c.stderr.Bytes()) && c.rig.ctx.Err() == nil {
		c.rig.Log("repeating a command that said ", &c.stderr)
		c.start()
		err = c.Wait()
	}
	if exitStatus(err) != want || strings.Contains(c.stderr.String(), "DATA RACE") {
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
