package coordinator

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

// The simulator tests what the core promises. These test what it spares.

// mapped gives the core of nodes a and b, neither yet up, with a job whose one map is done and held by a.
func mapped(then ...raftfsm.Command) *Core {
	done := func(kind wire.TaskKind) raftfsm.Command {
		attempt := wire.Attempt{ID: wire.AttemptID{Seq: 1}, Job: 1, Task: wire.TaskID{Kind: kind}}
		return raftfsm.Command{Outcome: &wire.Outcome{Attempt: attempt, Node: "a", Plan: &wire.Plan{Maps: 1, Reducers: 2}, Digest: 7}}
	}
	state := &raftfsm.State{}
	state.Apply(1, raftfsm.Entry{Commands: append([]raftfsm.Command{
		{Admit: new(profile("a"))}, {Admit: new(profile("b"))},
		{Reserve: &wire.JobSpec{Inputs: []wire.Location{{}}, Platforms: []string{""}, Settings: wire.DefaultSettings()}}, {Submit: &raftfsm.Submit{Job: 1, Blueprint: wire.SingleStage()}},
		done(wire.PlanTask), done(wire.MapTask),
	}, then...)})
	return NewCore(Config{Self: "a", Timing: orders.Timing{Patience: time.Second}}, state, time.Unix(1, 0))
}

func profile(id wire.NodeID) raftfsm.Profile {
	return raftfsm.Profile{ID: id, Name: string(id), Slots: 1}
}

// answer has the nodes open the streams that are due, some with a full disk.
func answer(c *Core, full ...wire.NodeID) {
	for _, stream := range c.Decide().Dial {
		report := orders.Report{Hello: &orders.Hello{Profile: profile(stream.Node)}}
		if slices.Contains(full, stream.Node) {
			report.Health.Disk = "full"
		}
		c.Receive(stream, report)
	}
}

func TestKeptWorkGivesWayOnlyToADiskThatItFills(t *testing.T) {
	for full, want := range map[wire.NodeID]bool{"": false, "a": true, "b": false} {
		c := mapped(raftfsm.Command{Stop: &raftfsm.Stop{Run: raftfsm.Run{Job: 1}}})
		answer(c, full)
		c.Advance(c.now.Add(c.after(stuckPatiences)), nil)
		c.Tick()
		if got := slices.ContainsFunc(c.Decide().Commands, func(c raftfsm.Command) bool { return c.Release != nil }); got != want {
			t.Errorf("with %q full, released is %v", full, got)
		}
	}
}

func TestAnyNodeCleansUpAfterAScript(t *testing.T) {
	spec := wire.JobSpec{Key: "script", Inputs: []wire.Location{{}}, Output: wire.Location{Scheme: wire.InPlace}, Script: &wire.Script{Body: []byte("x")}}
	c := mapped(raftfsm.Command{Stop: &raftfsm.Stop{Run: raftfsm.Run{Job: 1}}}, raftfsm.Command{Reserve: &spec})
	c.Advance(c.now, apply(c.state,
		raftfsm.Command{Submit: &raftfsm.Submit{Job: 2, Blueprint: wire.SingleStage()}}, raftfsm.Command{Stop: &raftfsm.Stop{Run: raftfsm.Run{Job: 2}}}))
	answer(c)
	if !slices.ContainsFunc(c.Decide().Messages, func(m Message) bool {
		return len(m.Orders.Start) == 1 && m.Orders.Start[0].Attempt.Task.Kind == wire.CleanupTask
	}) {
		t.Error("no node was told to")
	}
}

func apply(state *raftfsm.State, commands ...raftfsm.Command) []raftfsm.Change {
	_, changes := state.Apply(state.Index+1, raftfsm.Entry{Commands: commands})
	return changes
}

func TestATaskIsNotBlamedForANodeThatDidNotDie(t *testing.T) {
	for restarts, want := range []int{0, 1} {
		r := newRig(t, 1, 1)
		p, b := r.submit(program{plan: wire.Plan{Maps: 1}, takes: time.Hour}), r.boxes["n0"]
		r.pass(time.Second)
		clear(b.running) // as if the order had never come
		b.profile.Incarnation += uint64(restarts)
		r.step(nil, func() { r.core.Lost(b.stream, true) })
		r.pass(2 * time.Second)
		if got := r.state.Job(p.id).Task(wire.TaskID{Kind: wire.MapTask}).Count(wire.Interrupted); got != want {
			t.Errorf("after %d restarts, %d nodes are said to have died under it", restarts, got)
		}
	}
}

func TestANewStreamHearsOfEachMapOnce(t *testing.T) {
	c := mapped()
	answer(c)
	for range 3 {
		c.Lost(c.node("a").link.stream, false)
		c.Advance(c.now.Add(c.Timing.Tick()), nil)
		answer(c)
	}
	var sources []wire.MapSource
	for _, message := range c.Decide().Messages {
		for _, news := range message.Orders.Jobs {
			if message.To.Node == "a" {
				sources = append(sources, news.Sources...)
			}
		}
	}
	if len(sources) != 1 || !slices.Equal(sources[0].Holders, []wire.NodeID{"a"}) {
		t.Errorf("it was told %+v", sources)
	}
}

func TestAFullNodeIsToldWhetherItIsDraining(t *testing.T) {
	for _, draining := range []bool{false, true} {
		c := mapped(raftfsm.Command{Drain: &raftfsm.Drain{Node: "b", Draining: draining}})
		answer(c, "b")
		var told orders.View
		for _, message := range c.Decide().Messages {
			if message.To.Node == "b" && message.Orders.View != nil {
				told = *message.Orders.View
			}
		}
		if !slices.Contains(told.Others, "b") || slices.Contains(told.Draining, "b") != draining {
			t.Errorf("with draining %v, it was told %+v", draining, told)
		}
	}
}

func TestATinyJobStaysOnOneNodeAndTheOthersHearLittleOfIt(t *testing.T) {
	r := newRig(t, 5, 2)
	for range len(r.ids) {
		ran, messages := map[wire.NodeID]bool{}, map[wire.NodeID]int{}
		r.onStart = func(id wire.NodeID, _ wire.Assignment) { ran[id] = true }
		var last orders.Work
		r.onOrders = func(id wire.NodeID, o orders.Orders) {
			if messages[id]++; o.View != nil {
				t.Errorf("%s was sent the lists of nodes again", id)
			}
			if o.Work != nil && !ran[id] {
				last = *o.Work
			}
		}
		p := r.submit(program{plan: wire.Plan{Maps: 1, Reducers: 1}, takes: time.Millisecond})
		r.finish(p, time.Second)
		r.step(nil, func() { r.core.Observe(nil, r.ids[:1], nil) })
		r.pass(r.core.Timing.Tick())
		if len(ran) != 1 || last.Retention.KeepsWork(p.id) {
			t.Errorf("it ran on %v, and the others last heard %+v", ran, last)
		}
		for id, n := range messages {
			if !ran[id] && n > 5 {
				t.Errorf("%s got %d messages", id, n)
			}
		}
	}
}

func TestAJobThatNoNodeMayPublishFailsUntilItsPublisherIsHeardFrom(t *testing.T) {
	r := newRig(t, 2, 1)
	var publisher *box
	var attempt wire.Attempt
	r.onStart = func(id wire.NodeID, start wire.Assignment) {
		if start.Attempt.Task.Kind == wire.PublishTask {
			publisher, attempt = r.boxes[id], start.Attempt
			clear(publisher.running)
		}
	}
	p := r.submit(program{plan: wire.Plan{Maps: 1}, output: wire.Location{Scheme: wire.Shared, Path: "/out"}})
	r.until(time.Second, func() bool { return publisher != nil })
	for _, b := range r.boxes {
		b.profile.AllowWrite = nil
		b.profile.Revision++
		r.report(b, orders.Report{Profile: &b.profile})
	}
	r.pass(time.Second)
	r.stop(publisher.profile.ID)
	r.until(time.Minute, func() bool { return r.status(p).State == wire.JobFailed })
	if status := r.status(p); !status.Retryable || !strings.Contains(status.Error.Message, "may not write") || !strings.Contains(status.Error.Remedy, wire.ManifestName) {
		t.Errorf("it failed with %+v, and retryable is %v", *status.Error, status.Retryable)
	}
	publisher.down = false
	r.until(time.Minute, func() bool { return r.core.isUp(publisher.profile.ID) })
	r.report(publisher, orders.Report{Ended: []wire.Outcome{{Attempt: attempt, Ending: wire.Succeeded}}})
	r.finish(p, time.Second)
}

func TestAWrongSuspicionCostsNoAttemptAndNoMember(t *testing.T) {
	r := newRig(t, 3, 1)
	p := r.submit(program{plan: wire.Plan{Maps: 3}, takes: time.Minute})
	r.pass(time.Second)
	started := r.started
	var dead []gossip.Peer
	for _, id := range r.ids {
		dead = append(dead, gossip.Peer{ID: id})
	}
	r.step(nil, func() { r.core.Observe(dead, r.ids[:1], nil) })
	r.finish(p, 2*time.Minute)
	if r.started != started || len(r.state.Members) != 3 {
		t.Errorf("%d more attempts ran, and %d members are left", r.started-started, len(r.state.Members))
	}
}

func TestAWrongClockIsNotedAndDecidesNothing(t *testing.T) {
	r := newRig(t, 3, 1)
	p := r.submit(program{plan: wire.Plan{Maps: 3}, takes: time.Minute})
	for _, skew := range []time.Duration{-r.age(), 10 * 365 * 24 * time.Hour, time.Hour, -time.Hour, 0} {
		r.pass(time.Second)
		r.report(r.boxes["n1"], orders.Report{Clock: r.now.Add(skew).UnixMilli()})
		n := r.core.Nodes().Nodes[1]
		if noted := strings.Contains(strings.Join(n.Notes, ""), "clock"); noted != (skew != 0) || n.State != wire.NodeAlive || n.Running != 1 {
			t.Errorf("with its clock off by %s, it is %+v", skew, n)
		}
	}
	r.finish(p, 2*time.Minute)
}

func TestANodeThatCannotRunAProgramGetsNoTaskAndItsFilesAreNotLeftOut(t *testing.T) {
	r := newRig(t, 2, 1)
	foreign := r.boxes["n1"]
	foreign.profile.Platform, foreign.profile.Revision = "linux/arm64", 1
	r.report(foreign, orders.Report{Profile: &foreign.profile})
	r.pass(time.Second)

	spec := wire.JobSpec{Platforms: []string{r.boxes["n0"].profile.Platform}, Inputs: []wire.Location{{Scheme: wire.Each, Path: "/logs"}}}
	if refusal := r.core.Refusal(&spec); refusal == nil || !strings.Contains(refusal.Message, "node n1 is linux/arm64") {
		t.Errorf("a job over each node's files gets the refusal %v", refusal)
	}
	r.onStart = func(id wire.NodeID, a wire.Assignment) {
		if id == "n1" {
			t.Errorf("n1 was given %s", a.Attempt.Task)
		}
	}
	r.finish(r.submit(program{plan: wire.Plan{Maps: 4, Reducers: 2}, takes: time.Second}), time.Minute)
}

func TestTwoNodesAreToldWhichLossTheyBear(t *testing.T) {
	if margin := newRig(t, 2, 1).core.Nodes().Margin; !strings.Contains(margin, "bears the loss of n1, but without n0 it stops") {
		t.Error(margin)
	}
}

func TestASettlingAttemptPassesOnItsSlotWhileTasksWait(t *testing.T) {
	r := newRig(t, 1, 2)
	p, b := r.submit(program{plan: wire.Plan{Maps: 5, TaskMemory: 100}, takes: time.Hour}), r.boxes["n0"]
	r.pass(time.Second)
	b.profile.Slots = 5 // for the rig's own check
	for range 2 {
		r.report(b, orders.Report{Settling: slices.Collect(maps.Keys(b.running))})
		if shown := r.status(p).Maps.Running; len(b.running) != 4 || shown != 2 {
			t.Fatalf("two slots have %d attempts, and status shows %d", len(b.running), shown)
		}
	}
	r.finish(p, 3*time.Hour)
	if r.started != 1+5 {
		t.Errorf("it took %d attempts", r.started)
	}
}

func TestALargeClusterHearsOfManyDeathsInOneView(t *testing.T) {
	for nodes, want := range map[int]int{fewNodes: 10, fewNodes + 1: 1} {
		r := newRig(t, nodes, 1)
		var views []orders.View
		r.onOrders = func(id wire.NodeID, o orders.Orders) {
			if id == "n0" && o.View != nil {
				views = append(views, *o.View)
			}
		}
		for _, id := range r.ids[1:11] {
			r.stop(id)
		}
		r.pass(r.core.Timing.Tick())
		if len(views) != want || len(views[want-1].Keepers) != nodes-10 {
			t.Errorf("one of %d nodes was sent these views: %v", nodes, views)
		}
	}
}
