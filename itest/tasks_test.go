package itest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// withBadLine gives a trial's input in which a line of one map is "bad", and that line's offset.
func withBadLine(maps, mapIndex int) (lines []string, offset int) {
	for i := range maps * linesPerMap {
		lines = append(lines, inputLine(i))
	}
	lines[middleOf(mapIndex)] = badLine
	return lines, middleOf(mapIndex) * lineSize
}

const badLine = "malformed" // as long as the others

func TestFailureNamesItsCauseFileAndOffset(t *testing.T) {
	t.Parallel()
	for action, cause := range map[string]string{"panic": "trial panics as told", "error": "trial fails as told", "exit": "exited with status 3: trial exits as told"} {
		t.Run(action, func(t *testing.T) {
			r := newCluster(t, 3, steady)
			lines, offset := withBadLine(3, 1)
			j := r.submit(trial{maps: 3, reducers: 1, lines: lines, rules: []string{action + " record=" + badLine}})
			place := fmt.Sprintf("%s, offset %d", j.input, offset)
			r.mentions(j.fails(), "map-1", "all 4 attempts", place, cause)
			r.started("map-1", 4)
			if e := r.events("start", "map-1", "*"); e[0].Node == e[1].Node || e[1].Node == e[2].Node || e[0].Node == e[2].Node {
				t.Errorf("a retry went back to where the task had failed: %v", e)
			}
			switch action {
			case "panic":
				r.mentions(r.mrnode("status", j.id), "trial/script.go")
			case "exit":
				logs, _ := filepath.Glob(filepath.Join(r.dir, "n*", "logs", j.id, "map-1.*.stderr"))
				if len(logs) != 4 {
					t.Errorf("want each attempt's standard error kept, got %v", logs)
				}
			}
			r.mentions(r.fails(j.run("--local")...), "map-1", place, cause)
		})
	}
}

func TestFailedAttemptsCountForNothing(t *testing.T) {
	r := newCluster(t, 1)
	lines, _ := withBadLine(3, 1)
	info := r.submit(trial{maps: 3, reducers: 2, lines: lines, shared: true, rules: []string{
		"panic first task=map-1 record=" + badLine, "exit first task=map-2", "error first record=k07",
	}}).succeeds()
	if len(info.Failures) != 3 {
		t.Errorf("want 3 failures, got %+v", info.Failures)
	}
	events := r.events("start", "*", "*")
	for i, e := range events {
		failed := slices.ContainsFunc(events[i+1:], func(later fleet.Entry) bool { return later.Task == e.Task })
		if failed && slices.ContainsFunc(events[i+1:], func(later fleet.Entry) bool { return later.PID == e.PID }) {
			t.Errorf("the process of %v was used again after it failed: %v", e, events)
		}
	}
	r.awaitClean()
}

func TestKilledTaskRunsAgainAndIsNoFailure(t *testing.T) {
	r := newCluster(t, 1)
	j := r.submit(trial{maps: 2, reducers: 1, flags: []string{"--set=attempts=1"}, rules: []string{"wait=go task=map-1"}})
	for attempts := 1; attempts <= 5; attempts++ {
		waiting := r.awaitEvents(attempts, "wait", "map-1", "*")
		r.mrnode("kill", j.id, "map-1")
		r.awaitGone(waiting[:attempts]...)
	}
	r.mentions(r.fails("kill", j.id, "reduce-0"), "is not running task reduce-0")
	r.open("go")
	if info := j.succeeds(); len(info.Failures) > 0 {
		t.Errorf("kills were listed as failures: %+v", info.Failures)
	}
}

func TestTaskWithNoProgressIsKilledWithItsDescendants(t *testing.T) {
	r := newCluster(t, 1)
	lines, offset := withBadLine(2, 1)
	// map-0 reports progress for as long as both attempts of map-1 take to time out.
	j := r.submit(trial{maps: 2, reducers: 1, lines: lines, flags: []string{"--set=timeout=3s", "--set=attempts=2"}, rules: []string{
		"wait=go task=map-0", "spawn task=map-1 until=go", "hang until=go record=" + badLine,
	}})
	r.mentions(j.fails(), "map-1", "all 2 attempts", "no progress for 3s", fmt.Sprintf("%s, offset %d", j.input, offset))
	r.started("map-0", 1)
	r.awaitGone(r.awaitEvents(2, "spawn", "*", "*")...)
}

func TestNoProcessOutlivesItsTask(t *testing.T) {
	r := newCluster(t, 1)
	node := r.Nodes[0]

	r.submit(trial{maps: 2, reducers: 1, output: "succeeds", rules: []string{"spawn"}}).succeeds()
	r.awaitEvents(3, "spawn", "*", "*")
	r.awaitClean()

	stuck := trial{maps: 1, reducers: 1, rules: []string{"spawn until=go", "hang until=go"}}
	j := r.submit(stuck)
	r.awaitEvents(1, "hang", "*", "*")
	if grandchild := r.events("spawn", "*", "*")[3]; !fleet.Alive(grandchild.PID) {
		t.Fatal("the task's own child does not run")
	}
	r.mrnode("kill", "--discard", j.id)
	r.awaitClean()

	j = r.submit(stuck)
	r.awaitEvents(2, "hang", "*", "*")
	node.Kill()
	r.awaitGone(r.events("*", "*", "*")...)
	r.open("go")
	r.start(node)
	j.succeeds()
	r.awaitClean()
}

func TestToleratedFailuresAreListed(t *testing.T) {
	r := newCluster(t, 1)
	lines, _ := withBadLine(4, 3)
	lenient := trial{maps: 4, reducers: 4, lines: lines, rules: []string{"error record=" + badLine, "panic task=reduce-1"}}
	for _, shared := range []bool{false, true} {
		lenient.shared, lenient.output = shared, fmt.Sprint("shared-", shared)
		lenient.flags = []string{"--set=attempts=1", "--set=tolerate-maps=25%", "--set=tolerate-reduces=25%"}
		j := r.prepare(lenient)
		client := r.begin(r.CLI(), j.run()...)
		client.succeeds()
		r.mentions(client.stderr.String(), "partial", "map-3", "reduce-1")

		got := r.readOutput(j.outputDir)
		if len(got.Omitted) != 2 || len(got.Parts) != 3 {
			t.Fatalf("want 3 parts and 2 omissions, got %+v and %+v", got.Parts, got.Omitted)
		}
		r.mentions(fmt.Sprint(got.Omitted[0]), "map-3", j.input, "trial fails as told")
		r.mentions(fmt.Sprint(got.Omitted[1]), "reduce-1", "trial panics as told")

		// The rest is exactly what the other maps' input gives.
		rest := r.submit(trial{maps: 3, reducers: 4, output: lenient.output + "-rest"})
		rest.succeeds()
		if want := slices.Delete(r.readOutput(rest.outputDir).contents, 1, 2); !slices.Equal(got.contents, want) {
			t.Errorf("got parts %q, want %q", got.contents, want)
		}
	}

	lenient.output, lenient.flags = "strict", []string{"--set=attempts=1", "--set=tolerate-maps=24%", "--set=tolerate-reduces=100%"}
	r.mentions(r.submit(lenient).fails(), "map-3")
}

func TestNodeThatFailsWhatOthersFinishIsRested(t *testing.T) {
	r := newCluster(t, 3, steady, "--slots=3")
	bad := r.others(r.leader())[0]
	// The good nodes hold their first maps until the bad one has failed three.
	j := r.submit(trial{maps: 9, reducers: 1, rules: []string{"error node=" + bad.Name, "wait=go"}})
	r.awaitEvents(3, "start", "*", bad.Name)
	r.open("go")
	j.succeeds()
	r.mentions(strings.Join(r.roster().of(bad).Notes, "\n"), "rests for")

	before := len(r.events("start", "*", bad.Name))
	r.submit(trial{maps: 12, reducers: 3, output: "next"}).succeeds()
	if after := r.events("start", "*", bad.Name); len(after) != before {
		t.Errorf("a resting node got work: %v", after[before:])
	}
}

func TestTaskThatKillsItsNodesEndsTheJobAndNotTheCluster(t *testing.T) {
	r := newRig(t, hasty)
	for range 5 {
		n := r.add()
		if os.Geteuid() == 0 { // a root node's tasks could not kill it
			if _, err := exec.LookPath("setpriv"); err != nil {
				t.Skip("as root, this needs setpriv")
			}
			n.Prefix = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep"}
			r.must(os.Mkdir(n.Dir, 0o711))
			r.must(os.Chown(n.Dir, 65534, 65534))
		}
		r.start(n)
	}
	r.settle()
	j := r.submit(trial{maps: 4, reducers: 1, rules: []string{"killnode task=map-3"}})
	r.await(func() error { // as a service manager would, whether or not the cluster answers
		for _, n := range r.Nodes {
			if !n.Running() {
				r.must(n.Start())
			}
		}
		info, err := r.CLI().Status(r.ctx, j.id)
		return errors.Join(err, unless(info.Ended(), "the job is %s", info.State))
	})
	r.mentions(j.fails(), "map-3 may be killing its nodes")
	r.works("next")
}

func TestStragglerGetsABackup(t *testing.T) {
	r := newCluster(t, 2)
	for _, task := range []string{"map-1", "reduce-1"} {
		j := r.submit(trial{maps: 4, reducers: 3, shared: true, output: task, speculate: true, rules: []string{"wait=never first task=" + task}})
		if info := j.succeeds(); len(info.Failures) > 0 {
			t.Errorf("the loser was listed as a failure: %+v", info.Failures)
		}
		r.awaitEvents(1, "wait", task, "*")
		r.awaitClean()
	}
}

func TestNodeThatWasOnceSlowStillBacksUpAStuckTask(t *testing.T) {
	r := newCluster(t, 2)
	r.submit(trial{maps: 4, reducers: 3, speculate: true, rules: []string{"wait=never task=map-* node=n1", "wait=never task=reduce-2 node=n2"}}).succeeds()
}

func TestSpeculationCanBeTurnedOff(t *testing.T) {
	r := newCluster(t, 2)
	j := r.submit(trial{maps: 4, reducers: 1, rules: []string{"wait=go task=map-3"}})
	j.awaitDone(3, 0)
	// The straggler is older than that of a like job, which gets a backup.
	r.submit(trial{maps: 3, reducers: 1, output: "like", speculate: true, rules: []string{"wait=never first task=map-2"}}).succeeds()
	r.open("go")
	j.succeeds()
	r.started("map-3", 1)
}
