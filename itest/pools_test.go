package itest

import (
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

func TestPoolsShareANodeAndOutliveItsRestart(t *testing.T) {
	r := newCluster(t, 1)
	r.mentions(r.mrnode("pools", "set", "prod", "min=50%", "preempt-after=100ms"), "prod", "50%", "100ms")
	r.mentions(r.fails("pools", "set", "batch", "min=2"), "prod 50%", "150%")
	r.mentions(r.fails("pools", "rm", "batch"), `no pool "batch"`)
	r.mrnode("pools", "set", "batch", "default=true", "max-jobs=1")
	r.mentions(r.fails(r.prepare(trial{maps: 1, reducers: 1, output: "lost"}).run("--pool", "prdo")...), `no pool "prdo"`)
	r.Nodes[0].Kill()
	r.start(r.Nodes[0])
	r.settle()

	long := r.submit(trial{maps: 3, reducers: 1, output: "long", flags: []string{"--set=attempts=1"}, rules: []string{"wait=go task=map-*"}})
	r.awaitEvents(2, "wait", "map-*", "*")
	queued := r.submit(trial{maps: 1, reducers: 1, output: "queued"})
	queued.await(func(info fleet.JobInfo) bool { return strings.Contains(info.Waiting, "another job of pool batch") })
	r.mentions(r.mrnode("pools", "--json"), `"running": 2`, `"demand": 3`, `"held": 1`)

	r.submit(trial{maps: 2, reducers: 1, output: "urgent", flags: []string{"--pool", "prod"}}).succeeds()
	r.mrnode("pools", "rm", "prod")
	r.open("go")
	if info := long.succeeds(); len(info.Failures) > 0 || info.Counters["mrnode"]["killed-attempts"] == 0 {
		t.Errorf("the preempted job has the failures %+v and the counters %v", info.Failures, info.Counters["mrnode"])
	}
	queued.succeeds()
}
