package itest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/itest/fleet"
)

// awaitSeats waits until live nodes hold exactly that many seats.
func (r *rig) awaitSeats(voters, standbys int) roster {
	r.Helper()
	return r.awaitRoster(func(list roster) bool {
		seated := list.with("leader", "voter", "standby")
		running := !slices.ContainsFunc(seated, func(info fleet.NodeInfo) bool { return !r.Node(info.Name).Running() })
		return len(list.voters()) == voters && len(seated) == voters+standbys && seated.allAlive() && running
	})
}

func TestSeatsFillThemselves(t *testing.T) {
	r := newRig(t)
	for _, want := range []struct {
		voters, standbys int
		margin           string
	}{
		{1, 0, "Only n1 votes: while it is down nothing runs"},
		{1, 1, "bears the loss of n2, but without n1 it stops"},
		{3, 0, "any 1 of its 3"},
		{3, 1, "any 1 of its 3"},
		{5, 0, "any 2 of its 5"},
		{5, 1, "any 2 of its 5"},
		{5, 2, "any 2 of its 5"},
		{5, 2, "any 2 of its 5"},
	} {
		r.join()
		r.awaitSeats(want.voters, want.standbys)
		r.mentions(r.mrnode("nodes"), want.margin)
	}
}

func TestSevenNodesAreLostOneAtATimeDownToThree(t *testing.T) {
	r := newCluster(t, 7, hasty, "--slots=1")
	r.awaitSeats(5, 2)
	// Each loss comes with more of the job done. Only the cluster has its program. The input is shared, since the
	// losses come faster than chunks are repaired, and might take all three copies.
	j := r.submit(trial{maps: 12, reducers: 3, ids: true, shared: true, rules: []string{
		"wait=0 task=map-3", "wait=1 task=map-7", "wait=2 task=reduce-1", "wait=3 task=reduce-2",
	}})
	for loss, step := range []struct {
		task             string
		voters, standbys int
	}{{"map-3", 5, 1}, {"map-7", 5, 0}, {"reduce-1", 3, 1}, {"reduce-2", 3, 0}} {
		r.awaitEvents(1, "wait", step.task, "*")
		r.leader().Kill()
		r.awaitSeats(step.voters, step.standbys)
		r.open(fmt.Sprint(loss))
	}
	j.succeeds()
	r.awaitClean()
}

func TestVotersAreSpreadOverZones(t *testing.T) {
	r := newRig(t)
	zoneOf := map[string]string{}
	for zone := range strings.FieldsSeq("a a a a a b b c") {
		zoneOf[r.join("--label=zone="+zone).Name] = zone
	}
	r.awaitRoster(func(list roster) bool {
		votes := map[string]int{}
		for _, voter := range list.voters() {
			votes[zoneOf[voter.Name]]++
		}
		return votes["a"] == 2 && votes["b"] == 2 && votes["c"] == 1 && len(list.with("standby")) == 2
	})
	for _, n := range r.Nodes[:5] {
		n.Kill()
	}
	r.leader()
	r.works("without-a")
}

func TestNoVoteNodesOnlyWork(t *testing.T) {
	r := newRig(t)
	voter := r.join()
	for range 3 {
		r.join("--no-vote", "--label=work=yes")
	}
	r.submit(trial{maps: 6, reducers: 3, flags: []string{"--on=work=yes"}}).succeeds()
	if list := r.roster(); len(list.with("worker")) != 3 {
		t.Errorf("the nodes are %+v", list)
	}
	r.mentions(r.fails("drain", voter.Name), "no other node could take over")
	for _, n := range r.others(voter) {
		n.Kill()
	}
	r.works("alone")
}

// soon is far more than a command needs to report a missing majority, and far less than waiting for one.
const soon = time.Minute

// failsSoon runs a command that must fail without waiting for the cluster.
func (r *rig) failsSoon(n *fleet.Node, args ...string) (result func() string) {
	r.Helper()
	c := r.begin(n.CLI(), args...)
	c.again = nil
	limit := time.AfterFunc(soon, func() { _ = c.Process.Kill() })
	return func() string {
		r.Helper()
		defer limit.Stop()
		return c.fails()
	}
}

func TestWithoutAMajorityCommandsSaySoAndAttemptsGoOn(t *testing.T) {
	t.Parallel()
	for _, survivorLed := range []bool{true, false} {
		t.Run(fmt.Sprint("survivor led=", survivorLed), func(t *testing.T) {
			r := newCluster(t, 3, careful)
			survivor := r.leader()
			if !survivorLed {
				survivor = r.others(survivor)[0]
			}
			lost := r.others(survivor)
			j := r.submit(trial{maps: 6, reducers: 2, rules: []string{"wait=go task=map-*"}})
			r.awaitEvents(6, "wait", "*", "*")
			for _, n := range lost {
				n.Kill()
			}

			var results []func() string
			refused := r.prepare(trial{maps: 1, reducers: 1, output: "refused"})
			for _, args := range [][]string{{"nodes"}, {"jobs"}, {"status", j.id}, {"kill", j.id}, refused.run()} {
				results = append(results, r.failsSoon(survivor, args...))
			}
			for _, result := range results {
				r.mentions(result(), "no majority", lost[0].Name+", "+lost[1].Name, "mrnode recover")
			}

			running := r.events("wait", "*", survivor.Name)
			r.open("go")
			for _, e := range running {
				j.awaitEnded(e)
			}
			r.start(lost[0])
			j.succeeds()
			for _, e := range running {
				r.started(e.Task, 1)
			}
			r.onlyJob()
		})
	}
}

func TestTwoNodes(t *testing.T) {
	r := newCluster(t, 2)
	voter, standby := r.Nodes[0], r.Nodes[1]
	r.awaitSeats(1, 1)

	j := r.submit(trial{maps: 4, reducers: 2, rules: []string{"wait=first task=map-*", "wait=second task=reduce-*"}})
	r.awaitEvents(4, "wait", "map-*", "*")
	standby.Kill()
	r.open("first")
	j.awaitDone(4, 0)
	r.start(standby)

	voter.Kill()
	r.mentions(r.failsSoon(standby, "status", j.id)(), "no majority", voter.Name, "mrnode recover")
	r.open("second")
	r.start(voter)
	j.succeeds()
	if list := r.awaitSeats(1, 1); list.of(voter).Role != "leader" {
		t.Errorf("the nodes are %+v", list)
	}
}

func TestRecoverRebuildsAClusterFromASurvivor(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			r := newCluster(t, size)
			r.awaitSeats(2*size-3, 3-size)
			survivor, old := r.Nodes[size-1], r.Nodes[0]
			earlier := r.works("earlier")
			j := r.submit(trial{maps: 2 * size, reducers: 2, shared: true, rules: []string{"wait=go task=reduce-*"}})
			r.awaitEvents(2, "wait", "*", "*")
			r.await(func() error { // an acknowledgement does not wait for the last voter, or for a standby
				has, all := fleet.Files(filepath.Join(survivor.Dir, "chunks")), fleet.Files(filepath.Join(old.Dir, "chunks"))
				return unless(len(has) == len(all), "the survivor has only %v of %v", has, all)
			})
			for _, n := range r.others(survivor) {
				n.Kill()
			}
			recovery := []string{"recover", "--yes", "--dir", survivor.Dir}
			r.mentions(r.fails(recovery...), "in use by a running node")
			survivor.Kill()
			c := r.begin(r.CLI(), recovery...)
			c.succeeds()
			r.mentions(c.stderr.String(), "What may be lost", "up to job "+j.id, old.Name)

			r.open("go")
			r.start(survivor)
			j.succeeds()
			r.mentions(r.mrnode("status", earlier.id), "succeeded")

			r.mentions(r.refused(old), old.Name, "has since been recovered")
			r.wipe(old)
			r.start(old)
			if list := r.awaitSeats(1, 1); len(list) != 2 {
				t.Errorf("the nodes are %+v", list)
			}
			r.works("later")
			r.awaitClean()
		})
	}
}
