package itest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/mr/client"
)

func TestEveryNodeStopsAtOnce(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newCluster(t, 3)
			j := r.prepare(trial{maps: 6, reducers: 4, rules: []string{"wait=go task=reduce-[23]"}})
			client := r.begin(r.CLI(), j.run()...)
			r.awaitEvents(2, "wait", "*", "*")
			j.id = r.onlyJob().ID
			j.awaitDone(6, 2)
			r.signal(signal, r.Nodes...)
			for _, n := range r.Nodes {
				if err := n.Wait(r.ctx); signal == syscall.SIGTERM {
					r.must(err)
				}
				n.Verb = []string{"start"} // a restart needs no peer
			}
			r.open("go")
			r.start(r.Nodes...)
			client.succeeds()
			j.succeeds()
			r.started("reduce-[01]", 2)
			r.awaitClean()
		})
	}
}

func TestRollingRestartUnderManyJobs(t *testing.T) {
	r := newCluster(t, 3)
	var jobs []*job
	var clients []*command
	for round, n := range r.Nodes {
		for i := range 3 {
			j := r.prepare(trial{maps: 5, reducers: 2, ids: i == 0, shared: i == 1, output: fmt.Sprint("out", round, i),
				flags: []string{"--set=attempts=1"}, rules: []string{"sleep=50ms"}})
			jobs, clients = append(jobs, j), append(clients, r.begin(r.CLI(), j.run()...))
		}
		r.must(n.Stop(r.ctx))
		r.start(n)
		r.settle()
	}
	for i, client := range clients {
		client.succeeds()
		jobs[i].checkOutput()
	}
	if listed := r.jobs(); len(listed) != len(jobs) {
		t.Errorf("want %d jobs, got %+v", len(jobs), listed)
	}
	r.awaitClean()
}

func TestJobGoesOnFromASnapshotOfTheLog(t *testing.T) {
	const maps = 20
	r := newCluster(t, 1, "--slots=1")
	founder := r.Nodes[0]
	j := r.submit(trial{maps: maps, reducers: 2, rules: []string{"wait=go task=reduce-1"}})
	j.awaitDone(maps, 1)
	c, err := client.Connect(client.Target{Dir: founder.Dir})
	r.must(err)
	defer c.Close()
	r.must(fleet.FillLog(r.ctx, c))
	r.await(func() error {
		snapshots, _ := filepath.Glob(filepath.Join(founder.Dir, "state", "raft", "snapshots", "*[0-9]"))
		return unless(len(snapshots) > 0, "no snapshot has been taken")
	})
	founder.Kill()
	r.start(founder)
	j.awaitDone(maps, 1)

	r.join()
	r.join()
	r.settle()
	r.must(founder.Stop(r.ctx)) // the others had the start of the log only as a snapshot
	r.open("go")
	j.succeeds()
	r.started("reduce-0", 1)
	r.started("map-*", maps)
}

func TestNodesThatWereGivenUpForDeadComeBack(t *testing.T) {
	r := newCluster(t, 5, hasty)
	frozen := r.leader()
	stopped := r.others(frozen)[0]
	r.signal(syscall.SIGSTOP, frozen)
	stopped.Kill()
	r.await(func() error {
		list, err := r.others(frozen)[0].CLI().Nodes(r.ctx)
		away := []fleet.NodeInfo{roster(list).of(frozen), roster(list).of(stopped)}
		remembered := slices.ContainsFunc(away, func(info fleet.NodeInfo) bool { return info.State != "dead" || info.Role != "worker" })
		return unless(err == nil && !remembered, "the nodes are %+v, %v", list, err)
	})
	r.signal(syscall.SIGCONT, frozen)
	r.start(stopped)
	r.awaitSeats(5, 0)
	r.works("after")
}

func TestWipedFounderThatStartsAnewDoesNoHarm(t *testing.T) {
	r := newCluster(t, 3)
	founder := r.Nodes[0]
	j := r.submit(trial{maps: 6, reducers: 3, rules: []string{"wait=go task=reduce-*"}})
	r.awaitEvents(3, "wait", "*", "*")
	founder.Kill()
	r.must(os.RemoveAll(founder.Dir))
	r.start(founder) // by its usual command, "start"
	r.await(func() error {
		return unless(strings.Contains(founder.Log(), "another cluster with the same token"), "it gives no warning:\n%s", founder.Log())
	})
	r.open("go")
	r.begin(r.Nodes[1].CLI(), "wait", j.id).succeeds()
	j.checkOutput()
}
