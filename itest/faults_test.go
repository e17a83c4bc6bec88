package itest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mrnode/itest/fleet"
)

func TestLeaderIsKilledInMidJob(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"map", "reduce"} {
		t.Run(phase, func(t *testing.T) {
			r := newCluster(t, 3, careful)
			calm := r.submit(trial{maps: 12, reducers: 6, output: "calm"})
			calm.succeeds()
			r.must(os.Remove(filepath.Join(r.board, "journal")))

			leader, gated := r.leader(), map[string]string{"map": "map-[6-9]", "reduce": "reduce-[2-5]"}[phase]
			j := r.prepare(trial{maps: 12, reducers: 6, rules: []string{"wait=go task=" + gated}})
			client := r.begin(leader.CLI(), j.run()...) // it is told of no other node
			r.awaitEvents(4, "wait", "*", "*")
			leader.Kill()
			before := r.events("start", "*", "*")
			r.leader()
			r.open("go")
			client.succeeds()

			if !slices.Equal(r.readOutput(j.outputDir).contents, r.readOutput(calm.outputDir).contents) {
				t.Error("the output differs from that of an undisturbed run")
			}
			for _, e := range before {
				// A reduce that has begun has all of its input, and a map needs nothing from the leader.
				if e.Node != leader.Name {
					r.started(e.Task, 1)
				}
			}
			r.awaitClean()
		})
	}
}

func TestReducersNeverMixTwoRunsOfAMap(t *testing.T) {
	r := newCluster(t, 3)
	j := r.submit(trial{maps: 10, reducers: 4, ids: true, shared: true, rules: []string{"wait=go first task=reduce-[1-3]"}})
	waiting := r.awaitEvents(3, "wait", "*", "*")
	j.awaitDone(10, 1)
	// Its reduce moves to a node that has not fetched that partition, so its maps must run again.
	r.Node(waiting[0].Node).Kill()
	r.open("go")
	j.succeeds()
	if runs := r.events("start", "reduce-0", "*"); len(runs) < 2 {
		t.Errorf("the reduce that had finished was not done again: %v", runs)
	}
	r.awaitClean()
}

func TestPartIsWrittenButItsSuccessIsNotRecorded(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"reducer", "leader"} {
		t.Run(victim, func(t *testing.T) {
			r := newCluster(t, 3, careful)
			r.join("--no-vote", "--label=work=yes")
			r.join("--no-vote", "--label=work=yes")
			j := r.submit(trial{maps: 4, reducers: 1, shared: true, flags: []string{"--on=work=yes"}, rules: []string{"wait=go task=reduce-0"}})
			reduce := r.awaitEvents(1, "wait", "*", "*")[0]
			leader := r.leader()
			followers := slices.DeleteFunc(slices.Clone(r.Nodes[:3]), func(n *fleet.Node) bool { return n == leader })
			for _, n := range followers {
				n.Kill()
			}
			if victim == "reducer" {
				leader.Kill()
			}
			r.open("go")
			j.awaitEnded(reduce)
			if !slices.ContainsFunc(fleet.Files(r.shared), func(path string) bool { return strings.Contains(path, "part-00000") }) {
				t.Fatal("the part has not been written")
			}
			leader.Kill()
			if victim == "reducer" {
				r.Node(reduce.Node).Kill()
			}
			r.start(followers...)
			j.succeeds()
			r.started("reduce-0", map[string]int{"reducer": 2, "leader": 1}[victim])
			r.awaitClean()
		})
	}
}

func TestKeyHasOnePartitionInEveryProcess(t *testing.T) {
	r := newCluster(t, 3, "--slots=1")
	line := "k" + strings.Repeat(" ", lineSize-2)
	j := r.submit(trial{maps: 6, reducers: 5, lines: slices.Repeat([]string{line}, 6*linesPerMap), rules: []string{"wait=go task=map-[3-5]"}})
	restarted := r.Node(r.awaitEvents(3, "wait", "*", "*")[0].Node)
	restarted.Kill()
	r.start(restarted)
	r.open("go")
	j.succeeds()
	r.sameLines(r.readOutput(j.outputDir).contents, []string{"", "", "", "k\t600\n", ""})
}

// findStored gives the file and offset at which a node stores a line of that map's output.
func (r *rig) findStored(n *fleet.Node, task string) (path string, offset int64) {
	r.Helper()
	var index int
	_, err := fmt.Sscanf(task, "map-%d", &index)
	r.must(err)
	for _, path := range fleet.Files(filepath.Join(n.Dir, "shuffle")) {
		file, err := os.Open(path)
		r.must(err)
		data, err := io.ReadAll(io.LimitReader(file, 1<<20)) // the rest is a hole
		file.Close()
		r.must(err)
		if at := bytes.Index(data, []byte(inputLine(middleOf(index)))); at >= 0 {
			return path, int64(at)
		}
	}
	r.Fatalf("%s does not store the output of %s", n.Name, task)
	return "", 0
}

func (r *rig) flipStored(n *fleet.Node, task string) {
	r.Helper()
	path, offset := r.findStored(n, task)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	r.must(err)
	defer file.Close()
	_, err = file.WriteAt([]byte("9"), offset) // it is still a well-formed line
	r.must(err)
}

func TestDamagedMapOutputIsMadeAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*rig, *fleet.Node){
		"flipped": func(r *rig, n *fleet.Node) { r.flipStored(n, "map-0") },
		"cut": func(r *rig, n *fleet.Node) {
			n.Kill()
			r.must(os.Truncate(r.findStored(n, "map-0")))
			r.start(n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t, 1)
			j := r.submit(trial{maps: 3, reducers: 2, ids: true, rules: []string{"wait=go task=map-2"}})
			j.awaitDone(2, 0)
			damage(r, r.Nodes[0])
			r.open("go")
			j.succeeds()
			r.started("map-0", 2)
			r.awaitClean()
		})
	}

	t.Run("flipped on a peer", func(t *testing.T) {
		r := newCluster(t, 3, careful)
		j := r.submit(trial{maps: 6, reducers: 1, ids: true, rules: []string{"wait=go first task=reduce-0"}})
		reducer := r.Node(r.awaitEvents(1, "wait", "*", "*")[0].Node)
		var damaged []fleet.Entry
		for _, n := range r.others(reducer) { // so whichever reduces next fetches a bad block
			e := r.events("start", "map-*", n.Name)[0]
			r.flipStored(n, e.Task)
			damaged = append(damaged, e)
		}
		reducer.Kill()
		j.succeeds()
		for _, e := range damaged {
			r.started(e.Task, 2)
		}
	})
}

func TestDamagedChunksAreFetchedElsewhere(t *testing.T) {
	r := newCluster(t, 3, careful)
	j := r.submit(trial{maps: 6, reducers: 2, rules: []string{"wait=go task=reduce-*"}})
	r.awaitEvents(2, "wait", "*", "*")
	r.await(func() error {
		copies := func(i int) int { return len(fleet.Files(filepath.Join(r.Nodes[i].Dir, "chunks"))) }
		return unless(copies(0) == copies(1) && copies(1) == copies(2), "some node lacks a chunk")
	})
	r.Close()
	// Every map must run again, from a program and an input that only the third node has intact.
	for _, n := range r.Nodes {
		r.must(os.RemoveAll(filepath.Join(n.Dir, "shuffle")))
	}
	for _, path := range fleet.Files(filepath.Join(r.Nodes[0].Dir, "chunks"), filepath.Join(r.Nodes[1].Dir, "chunks")) {
		data, err := os.ReadFile(path)
		r.must(err)
		data[len(data)/2] ^= 1
		r.must(os.WriteFile(path, data, 0o600))
	}
	r.open("go")
	r.start(r.Nodes...)
	j.succeeds()
	r.started("map-*", 2*6)
}

func TestLostMapsThatNoReducerNeedsDoNotRunAgain(t *testing.T) {
	r := newCluster(t, 3, careful)
	j := r.submit(trial{maps: 6, reducers: 1, rules: []string{"wait=go task=reduce-0"}})
	reducer := r.Node(r.awaitEvents(1, "wait", "*", "*")[0].Node)
	lost := r.others(reducer, r.leader())[0]
	lost.Kill()
	r.awaitRoster(func(list roster) bool { return list.of(lost).State != "alive" })
	r.open("go")
	j.succeeds()
	r.started("*", 6+1)
}

func TestFrozenNodeHasItsTasksBackedUpAndItsOutputTakenBack(t *testing.T) {
	r := newCluster(t, 3, careful, "--slots=1")
	frozen := r.others(r.leader())[0]
	// With one slot each, every node finishes a map and then waits in another.
	j := r.submit(trial{maps: 6, reducers: 3, rules: []string{"wait=go task=map-[3-5]"}})
	r.awaitEvents(3, "wait", "*", "*")
	finished, stuck := r.events("start", "*", frozen.Name)[0], r.events("wait", "*", frozen.Name)[0]
	r.signal(syscall.SIGSTOP, frozen)
	r.awaitRoster(func(list roster) bool { return list.of(frozen).State != "alive" })
	// Its partition moves to a node that can't fetch its finished map, which has no slot to run again in.
	j.awaitDone(2, 0)
	r.signal(syscall.SIGCONT, frozen)
	j.awaitDone(3, 0)
	r.open("go")
	j.succeeds()
	r.started(finished.Task, 1)
	r.started(stuck.Task, 1)
}

func TestJobFinishesWithoutAFrozenNode(t *testing.T) {
	r := newCluster(t, 3)
	frozen := r.leader()
	j := r.prepare(trial{maps: 6, reducers: 3, ids: true, shared: true, rules: []string{"wait=thaw task=reduce-* node=" + frozen.Name}})
	client := r.begin(frozen.CLI(), j.run()...)
	r.awaitEvents(1, "wait", "*", "*")
	r.signal(syscall.SIGSTOP, frozen)
	client.succeeds()
	published := r.readOutput(j.outputDir)

	// It wakes as a leader with a reduce to finish, of a job that is over.
	r.open("thaw")
	r.signal(syscall.SIGCONT, frozen)
	r.settle()
	r.awaitClean()
	j.id = published.Job
	j.succeeds()
	r.sameLines(r.readOutput(j.outputDir).contents, published.contents)
}
