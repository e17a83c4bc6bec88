package itest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// wipe kills a node and empties its directory. At its next start it joins the others.
func (r *rig) wipe(n *fleet.Node) {
	r.Helper()
	n.Kill()
	r.must(os.RemoveAll(n.Dir))
	n.Verb = []string{"join"}
	for _, other := range r.others() {
		n.Verb = append(n.Verb, other.Addr)
	}
}

func (r *rig) freeAddr() string {
	r.Helper()
	addr, err := fleet.FreeAddr()
	r.must(err)
	return addr
}

// awaitSameMembers waits until all the members that there were are voting, each at its present address.
func (r *rig) awaitSameMembers(before roster) {
	r.Helper()
	r.awaitRoster(func(list roster) bool {
		moved := func(n *fleet.Node) bool { return list.of(n).ID != before.of(n).ID || list.of(n).Addr != n.Addr }
		return len(list) == len(before) && len(list.voters()) == len(before) && list.allAlive() && !slices.ContainsFunc(r.others(), moved)
	})
}

func TestBoxesThatRunOneCommandFoundOneCluster(t *testing.T) {
	r := newRig(t, "--expect=3")
	verb := []string{"join"}
	for range 5 {
		verb = append(verb, r.add().Addr)
	}
	for _, n := range r.Nodes {
		n.Verb = verb
	}
	r.start(r.Nodes...)
	before := r.awaitSeats(5, 0)
	first := r.works("first")
	for _, n := range r.Nodes {
		r.mentions(r.begin(n.CLI(), "status", first.id).succeeds(), "succeeded")
	}

	r.Close()
	r.start(r.Nodes...)
	r.awaitSameMembers(before)
	r.onlyJob()
}

func TestNodesFindEachOtherAtNewAddresses(t *testing.T) {
	r := newCluster(t, 3)
	a, b, c := r.Nodes[0], r.Nodes[1], r.Nodes[2]
	before, first := r.roster(), r.works("first")

	c.Kill()
	c.Addr, c.Verb = r.freeAddr(), []string{"start"}
	r.start(c)
	r.awaitSameMembers(before)

	r.Close()
	for _, n := range r.Nodes {
		n.Addr = r.freeAddr()
	}
	a.Verb, b.Verb, c.Verb = []string{"join", b.Addr}, []string{"join", c.Addr}, []string{"join", a.Addr}
	r.start(a, b, c)
	r.awaitSameMembers(before)

	a.Kill()
	b.Kill()
	a.Addr, b.Addr, a.Verb, b.Verb = b.Addr, a.Addr, []string{"start"}, []string{"start"}
	r.start(a, b)
	r.awaitSameMembers(before)

	r.mentions(r.mrnode("status", first.id), "succeeded")
	r.submit(trial{maps: 6, reducers: 3}).succeeds()
}

func TestWipedNodeComesBackAsANewMember(t *testing.T) {
	t.Parallel()
	for name, index := range map[string]int{"founder": 0, "other": 2} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t, 3)
			wiped := r.Nodes[index]
			old := r.roster().of(wiped).ID
			j := r.submit(trial{maps: 6, reducers: 3, rules: []string{"wait=go task=reduce-*"}})
			r.awaitEvents(3, "wait", "*", "*")
			r.wipe(wiped)
			r.start(wiped)
			r.open("go")
			j.succeeds()
			r.awaitRoster(func(list roster) bool {
				return len(list) == 3 && len(list.voters()) == 3 && list.allAlive() && list.of(wiped).ID != old
			})
			r.await(func() error {
				nodes := r.mrnode("nodes")
				return unless(strings.Contains(nodes, "any 1 of its 3"), "the old member keeps its vote:\n%s", nodes)
			})

			r.others(wiped)[0].Kill() // the newcomer's vote is needed now
			r.leader()
			r.works("next")
		})
	}
}

func TestImpostorsAreRefusedByName(t *testing.T) {
	r := newCluster(t, 3)
	before, original := r.roster(), r.Nodes[1]

	clone := r.add()
	r.must(original.Stop(r.ctx))
	r.must(os.CopyFS(clone.Dir, os.DirFS(original.Dir)))
	r.start(original)
	clone.Flags = []string{"--name", original.Name}
	r.mentions(r.refused(clone), "is a clone of "+original.Name, original.Addr)

	namesake := r.add("--name", original.Name)
	r.mentions(r.refused(namesake), original.Addr, `already named "`+original.Name+`"`)

	foreigner := r.add()
	foreigner.Verb = []string{"start"} // with the same token
	r.start(foreigner)
	foreigner.Kill()
	foreigner.Verb = []string{"join", original.Addr}
	r.mentions(r.refused(foreigner), foreigner.Name, original.Name, "another cluster")

	r.awaitSameMembers(before)
	r.works("after")
}

func TestDrainedNodeCanStopAtNoCost(t *testing.T) {
	r := newCluster(t, 4, steady)
	r.awaitSeats(3, 1)
	drained := r.leader()
	// It has the lead, finished maps and a running one. Its own reduce will move, and need those maps.
	j := r.submit(trial{maps: 16, reducers: 4, ids: true, rules: []string{"wait=maps task=map-[89]", "wait=maps task=map-1[0-5]", "wait=reduces task=reduce-*"}})
	r.awaitEvents(8, "wait", "*", "*")
	drain := r.begin(r.CLI(), "drain", drained.Name)
	if info := r.awaitRoster(func(list roster) bool { return list.of(drained).State == "draining" }).of(drained); info.Drained {
		t.Errorf("a node with running tasks is called drained: %+v", info)
	}
	r.open("maps")
	drain.succeeds()
	if list := r.roster(); len(list.voters()) != 3 || list.voters().of(drained).Name != "" {
		t.Errorf("the drained node has not handed over its vote: %+v", list)
	}
	drained.Kill()
	// Attempts that start afresh must find every map's output elsewhere.
	for _, e := range r.awaitEvents(4, "wait", "reduce-*", "*") {
		r.mrnode("kill", j.id, e.Task)
	}
	r.open("reduces")
	j.succeeds()
	r.started("map-*", 16)
	if reduces := r.events("start", "reduce-*", drained.Name); len(reduces) > 0 {
		t.Errorf("a draining node got work: %v", reduces)
	}
}

func TestDrainMovesALongTaskAndWhatOnlyThatNodeKeeps(t *testing.T) {
	r := newCluster(t, 1)
	first := r.Nodes[0]
	uncollected := r.submit(trial{maps: 2, reducers: 2, output: "uncollected"})
	uncollected.await(fleet.JobInfo.Ended)
	long := r.submit(trial{maps: 4, reducers: 1, speculate: true, rules: []string{"wait=never task=reduce-0 node=" + first.Name}})
	r.awaitEvents(1, "wait", "*", "*")
	r.join()
	r.mrnode("drain", first.Name)
	first.Kill()
	long.succeeds()
	uncollected.succeeds()
	r.started("map-*", 2+4)
}

func TestDrainCanBeUndone(t *testing.T) {
	r := newCluster(t, 3)
	n := r.Nodes[2]
	r.mrnode("drain", n.Name)
	r.submit(trial{maps: 6, reducers: 3}).succeeds()
	if work := r.events("start", "*", n.Name); len(work) > 0 {
		t.Errorf("a drained node got work: %v", work)
	}
	r.mrnode("drain", "--undo", n.Name)
	r.awaitSeats(3, 0)
	r.submit(trial{maps: 6, reducers: 3, output: "next"}).succeeds()
	r.awaitEvents(1, "start", "*", n.Name)
}

func TestTerminatedLeaderHandsOverItsLeadAndItsOutput(t *testing.T) {
	r := newCluster(t, 3, careful)
	leaving := r.leader()
	j := r.submit(trial{maps: 7, reducers: 3, ids: true, flags: []string{"--set=attempts=1"}, rules: []string{"wait=go task=reduce-*"}})
	r.awaitEvents(3, "wait", "*", "*")
	r.must(leaving.Stop(r.ctx))
	for _, e := range r.events("*", "*", leaving.Name) {
		if fleet.Alive(e.PID) {
			t.Errorf("the process of %v outlives its node", e)
		}
	}
	if others := r.others(); !strings.Contains(others[0].Log()+others[1].Log(), "msg=leading") {
		t.Error("the leader stopped before another had taken over")
	}
	r.open("go")
	j.succeeds()
	r.started("map-*", 7)
}

func TestRemoveForgetsADeadNode(t *testing.T) {
	r := newCluster(t, 4)
	list := r.awaitSeats(3, 1)
	dead := r.Node(list.with("voter")[0].Name)
	r.mentions(r.fails("remove", dead.Name), "is alive", "mrnode drain")
	dead.Kill()
	r.awaitRoster(func(list roster) bool { return list.of(dead).State != "alive" })
	r.mrnode("remove", dead.Name)
	if list := r.awaitSeats(3, 0); len(list) != 3 {
		t.Errorf("the nodes are %+v", list)
	}
	r.mentions(r.fails("remove", dead.Name), "there is no node")
	r.works("after")
}
