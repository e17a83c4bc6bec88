package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"mrnode/itest/fleet"
)

func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0") // or each command lingers for a second under the race detector
	testscript.Main(m, map[string]func(){"mrnode": main})
}

// TestScripts runs the stories in testdata. Each has the built programs $WORDCOUNT, $PROBE, $SHAPES and $HALVE; $MODULE,
// the root of this module; $FREE, an address with no node; and $SHARED, a directory that tasks can reach.
func TestScripts(t *testing.T) {
	programs := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", programs+"/", "../examples/wordcount", "./testdata/probe", "./testdata/shapes", "./testdata/halve")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	module, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	vars := []string{"MODULE=" + module, "GOPROXY=off"}
	for _, name := range []string{"wordcount", "probe", "shapes", "halve"} {
		vars = append(vars, strings.ToUpper(name)+"="+filepath.Join(programs, name))
	}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			t.Fatal(err)
		}
		vars = append(vars, name+"="+strings.TrimSpace(string(value)))
	}

	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               func(env *testscript.Env) error { return setUp(env, vars) },
		Condition:           condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cluster": cmdCluster, "node": cmdNode, "exits": cmdExits, "eventually": cmdEventually, "empty": cmdEmpty, "setenv-stdout": cmdSetenvStdout,
		},
	})
}

// stage is the cluster of one script.
type stage struct {
	dir   string
	fleet *fleet.Fleet
}

func stageOf(ts *testscript.TestScript) *stage { return ts.Value(stage{}).(*stage) }

func setUp(env *testscript.Env, vars []string) error {
	dir, err := fleet.TempDir("")
	if err != nil {
		return err
	}
	env.Defer(func() { os.RemoveAll(dir) })
	free, err := fleet.FreeAddr()
	if err != nil {
		return err
	}
	shared := filepath.Join(dir, "shared")
	env.Values[stage{}] = &stage{dir: dir}
	env.Vars = append(append(env.Vars, vars...), "FREE="+free, "SHARED="+shared, "NODES="+dir)
	return os.Mkdir(shared, 0o755)
}

func condition(name string) (bool, error) {
	switch name {
	case "root":
		return os.Geteuid() == 0, nil
	case "own-node": // a command that names no cluster would talk to this machine's
		_, err := os.Stat("/var/lib/mrnode")
		return os.Geteuid() == 0 && err == nil, nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

// cluster N starts N nodes, puts their addresses in $N1, $N2 and so on, and points commands at the first.
func cmdCluster(ts *testscript.TestScript, _ bool, args []string) {
	size, err := strconv.Atoi(args[0])
	ts.Check(err)
	mrnode, err := exec.LookPath("mrnode")
	ts.Check(err)
	s, shared := stageOf(ts), ts.Getenv("SHARED")
	s.fleet = fleet.New(fleet.Binaries(filepath.Dir(mrnode)), s.dir, "--slots", "2", "--allow", shared, "--allow-write", shared)
	ts.Defer(func() {
		s.fleet.Close()
		for _, n := range s.fleet.Nodes {
			ts.Logf("%s:\n%s", n.Name, n.Log())
			if strings.Contains(n.Log(), "DATA RACE") {
				ts.Fatalf("%s has a data race", n.Name)
			}
		}
	})
	ts.Check(s.fleet.Grow(context.Background(), size))
	for _, n := range s.fleet.Nodes {
		ts.Setenv(strings.ToUpper(n.Name), n.Addr)
	}
	ts.Setenv("MRNODE_ADDR", s.fleet.Nodes[0].Addr)
	ts.Setenv("MRNODE_TOKEN", s.fleet.Token)
}

// node kill|stop|start NAME... acts on nodes of the cluster.
func cmdNode(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args[1:] {
		switch n := stageOf(ts).fleet.Node(name); args[0] {
		case "kill":
			n.Kill()
		case "stop":
			ts.Check(n.Stop(context.Background()))
		case "start":
			ts.Check(n.Start())
		default:
			ts.Fatalf("unknown action %q", args[0])
		}
	}
}

// exits STATUS PATTERN ARGS... runs mrnode, which must fail with that status and one matching message.
func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("mrnode", args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	stderr := ts.ReadFile("stderr")
	if !regexp.MustCompile(`(?m)^mrnode: .*` + args[1] + `.*\n(  .*\n)+\z`).MatchString(stderr) {
		ts.Fatalf("the last message does not match %#q, or has no remedy", args[1])
	}
}

// eventually PATTERN COMMAND... repeats a command until its standard output matches.
func cmdEventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	ts.Check(fleet.Until(context.Background(), func() error {
		if err := ts.Exec(args[1], args[2:]...); !pattern.MatchString(ts.ReadFile("stdout")) {
			return errors.Join(fmt.Errorf("no match for %#q", args[0]), err)
		}
		return nil
	}))
}

// empty DIR... checks that nothing is in the directories, hidden or not.
func cmdEmpty(ts *testscript.TestScript, _ bool, args []string) {
	for _, dir := range args {
		entries, err := os.ReadDir(ts.MkAbs(dir))
		ts.Check(err)
		if len(entries) > 0 {
			ts.Fatalf("%s holds %v", dir, entries)
		}
	}
}

// setenv-stdout NAME keeps what the last command printed.
func cmdSetenvStdout(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}
