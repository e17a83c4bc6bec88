package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// stageOf makes a job of one stage, whose tasks may run on any of the nodes.
func stageOf(id wire.JobID, nodes []*Node, tasks ...Task) *Stage {
	s := &Stage{ID: id, Job: &Job{ID: id}, Queue: &Queue{}}
	s.Job.Stages = []*Stage{s}
	s.Allow(nodes, nil)
	for i := range tasks {
		s.Queue.Put(i, &tasks[i])
	}
	return s
}

func clusterOf(nodes []*Node, stages ...*Stage) *Cluster {
	c := &Cluster{Delay: time.Second}
	c.SetNodes(nodes)
	var jobs []*Job
	for _, s := range stages {
		jobs = append(jobs, s.Job)
	}
	c.SetJobs(jobs, nil)
	return c
}

func at(seconds float64) time.Time {
	return time.Unix(1, 0).Add(time.Duration(seconds * float64(time.Second)))
}

func spell(attempts []*Attempt) string {
	var words []string
	for _, a := range attempts {
		words = append(words, fmt.Sprintf("%d%s", a.Task, a.Node.ID))
	}
	return strings.Join(words, " ")
}

func TestPlacement(t *testing.T) {
	a, b := &Node{}, &Node{}
	onA, onB, notA := []*Node{a}, []*Node{b}, []wire.NodeID{"a"}
	for _, test := range []struct {
		name  string
		a, b  Node
		tasks []Task
		then  func(*Cluster, *Stage)
		want  string
	}{
		{"tasks spread, and stop at the slots", Node{Slots: 2}, Node{Slots: 1}, make([]Task, 4), nil, "0a 1b 2a"},
		{"home first, then whatever is left", Node{Slots: 1}, Node{Slots: 2}, []Task{{Homes: onB}, {Homes: onA}, {Homes: onA}}, nil, "1a 0b 2b"},
		{"a pinned task runs only at home, and a guest runs nothing else", Node{Slots: 1}, Node{Slots: 3},
			[]Task{{Pinned: true}, {Pinned: true, Homes: onB, Avoid: []wire.NodeID{"b"}}, {}, {Homes: onB}},
			func(_ *Cluster, s *Stage) { s.Allow(onA, onB) }, "1b 2a"},
		{"a pinned task goes before one that only prefers the node", Node{Slots: 1}, Node{}, []Task{{Homes: onA}, {Pinned: true, Homes: onA}}, nil, "1a"},
		{"a retry waits for a node where it has not failed", Node{Slots: 2}, Node{Slots: 1}, []Task{{Avoid: notA}, {}},
			func(c *Cluster, _ *Stage) { c.Adopt(&Attempt{Node: b}) }, "1a"},
		{"unless there is none, and then it goes first", Node{Slots: 1}, Node{}, []Task{{}, {Avoid: notA}},
			func(_ *Cluster, s *Stage) { s.Allow(onA, nil) }, "1a"},
		{"a backup never shares its node", Node{Slots: 2}, Node{}, []Task{{Never: notA}}, nil, ""},
		{"a resting node is passed over", Node{Slots: 1, Resting: true}, Node{Slots: 1}, make([]Task, 2), nil, "0b"},
		{"a slow node is kept from the last tasks", Node{Slots: 1}, Node{Slots: 1}, make([]Task, 2), func(_ *Cluster, s *Stage) { s.Slow = notA }, "0b"},
		{"memory limits tasks, but an idle node takes one", Node{Slots: 4, Memory: 25}, Node{Slots: 4, Memory: 5}, make([]Task, 4),
			func(_ *Cluster, s *Stage) { s.Memory = 10 }, "0a 1b 2a"},
		{"suspects are kept apart, and off vital nodes", Node{Slots: 2, Vital: true}, Node{Slots: 2}, []Task{{Suspect: true}, {Suspect: true}}, nil, "0b"},
	} {
		*a, *b = test.a, test.b
		a.ID, b.ID = "a", "b"
		s := stageOf(1, []*Node{a, b}, test.tasks...)
		c := clusterOf([]*Node{a, b}, s)
		if test.then != nil {
			test.then(c, s)
		}
		if got := spell(c.Assign(at(0))); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestATaskThatComesBackGoesFirstUnlessItWasPreempted(t *testing.T) {
	for preempted, want := range map[bool]string{false: "0a", true: "1a"} {
		nodes := []*Node{{ID: "a", Slots: 1}}
		s := stageOf(1, nodes, make([]Task, 3)...)
		c := clusterOf(nodes, s)
		c.Release(c.Assign(at(0))[0])
		s.Queue.Put(0, &Task{Preempted: preempted})
		if got := spell(c.Assign(at(0))); got != want {
			t.Errorf("with preempted %t, got %q", preempted, got)
		}
	}
}

func TestALargeMapWaitsForItsNodeAndThenForItsZone(t *testing.T) {
	nodes := []*Node{{ID: "far", Zone: "y", Slots: 1}, {ID: "home", Zone: "x", Slots: 1}, {ID: "near", Zone: "x", Slots: 1}}
	s := stageOf(1, nodes, slices.Repeat([]Task{{Homes: nodes[1:2]}}, 3)...)
	s.Fetch = time.Second
	c := clusterOf(nodes, s)
	for i, want := range []string{"0home", "", "1near", "", "2far"} {
		if got := spell(c.Assign(at(float64(i) / 2))); got != want {
			t.Errorf("after %d half seconds: got %q, want %q", i, got, want)
		}
		if reason := c.Explain(s, at(0)); i == 0 && !strings.Contains(reason, "near its input") {
			t.Errorf("it is said to wait for %q", reason)
		}
	}
}

func TestASmallMapLeavesAFarSlotOnlyToAnotherJob(t *testing.T) {
	for others, want := range []string{"0a 1b 2b", "0a 0b 1b", "0a 0b 1b"} {
		nodes := []*Node{{ID: "a", Slots: 1}, {ID: "b", Slots: 2}}
		homed := stageOf(1, nodes, slices.Repeat([]Task{{Homes: nodes[:1]}}, 3)...)
		started := clusterOf(nodes, homed, stageOf(2, nodes, make([]Task, others)...)).Assign(at(0))
		if got := spell(started); got != want || homed.Job.running != 3-others {
			t.Errorf("beside %d other tasks: got %q, of which %d are its own", others, got, homed.Job.running)
		}
	}
}

func TestATaskThatCanRunAnywhereSparesTheNodeOfAPinnedOne(t *testing.T) {
	nodes := []*Node{{ID: "a", Slots: 1}, {ID: "b", Slots: 1}}
	c := clusterOf(nodes, stageOf(1, nodes, Task{}), stageOf(2, nodes, Task{Pinned: true, Homes: nodes[:1]}))
	if got := spell(c.Assign(at(0))); got != "0b 0a" {
		t.Errorf("got %q", got)
	}
}

func TestALossMovesOnlyItsOwnPartitions(t *testing.T) {
	hosts := []Host{{ID: "a", Slots: 2, Fit: true}, {ID: "b", Slots: 1, Fit: true}, {ID: "c", Slots: 1, Fit: true}}
	var g Gathering
	if g.Deal(4, 8, hosts); !slices.Equal(g.Homes, []wire.NodeID{"a", "b", "c", "a", "a", "b", "c", "a"}) {
		t.Errorf("got %v", g.Homes)
	}
	hosts[1].Fit = false
	if g.Deal(4, 8, hosts); !slices.Equal(g.Homes, []wire.NodeID{"a", "a", "c", "a", "a", "c", "c", "a"}) {
		t.Errorf("without b: got %v", g.Homes)
	}
}

func TestAPartitionGathersWhereMostOfItIs(t *testing.T) {
	type made struct {
		on        wire.NodeID
		megabytes []int64
	}
	for _, test := range []struct {
		name string
		maps []made
		want string
	}{
		{"even output moves nothing", []made{{"c", []int64{9, 9, 9}}, {"b", []int64{9, 9, 9}}}, "[a b c]"},
		{"a lone reduce follows the first map, and then stays", []made{{"c", []int64{9}}, {"b", []int64{12}}}, "[c]"},
		{"unless a later one makes far more", []made{{"c", []int64{9}}, {"b", []int64{90}}}, "[b]"},
		{"sorted input is reduced where it was mapped", []made{{"c", []int64{9, 0, 0}}, {"a", []int64{0, 9, 0}}, {"b", []int64{0, 0, 9}}}, "[c a b]"},
		{"but one node does not get it all", []made{{"c", []int64{9, 0, 0}}, {"c", []int64{0, 9, 0}}}, "[c b a]"},
	} {
		hosts := []Host{{ID: "a", Slots: 1, Fit: true}, {ID: "b", Slots: 1, Fit: true}, {ID: "c", Slots: 1, Fit: true}}
		var g Gathering
		g.Deal(3, len(test.maps[0].megabytes), hosts)
		for _, m := range test.maps {
			for i := range m.megabytes {
				m.megabytes[i] <<= 20
			}
			g.Note(m.on, *wire.YieldOf(m.megabytes))
		}
		if changed := g.Deal(3, len(g.Homes), hosts); changed || fmt.Sprint(g.Homes) != test.want {
			t.Errorf("%s: got %v, and dealing again changed them: %t", test.name, g.Homes, changed)
		}
	}
}

func TestStragglersAreSlowForTheirInput(t *testing.T) {
	const mb = 1 << 20
	pace := raftfsm.Pace{Attempts: 2, Bytes: 200 * mb, Time: 20 * time.Second}
	for _, test := range []struct {
		name        string
		seconds     int
		done, total int64
		want        bool
	}{
		{"on pace", 5, 50, 100, false},
		{"a tenth of the pace", 5, 5, 100, true},
		{"ten times the input", 50, 500, 1000, false},
		{"slow, but a backup would end later", 22, 90, 100, false},
		{"stuck after its last byte", 40, 100, 100, true},
	} {
		if Straggles(pace, time.Duration(test.seconds)*time.Second, wire.Progress{Done: test.done * mb, Total: test.total * mb}) != test.want {
			t.Errorf("%s: want %t", test.name, test.want)
		}
	}
	if Straggles(raftfsm.Pace{}, time.Hour, wire.Progress{}) {
		t.Error("an attempt straggles with nothing to compare it to")
	}
}

func TestObstacles(t *testing.T) {
	node := &raftfsm.Profile{Platform: "linux/arm64", TaskMemory: 100, Allow: []string{"/in"}, Labels: []wire.Label{{Key: "site", Value: "x"}}}
	shared := func(path string) wire.Location { return wire.Location{Scheme: wire.Shared, Path: path} }
	for remedy, spec := range map[string]wire.JobSpec{
		"":              {Platforms: []string{"linux/arm64"}, Inputs: []wire.Location{shared("/in/a"), {Path: "/mine"}}, On: node.Labels, Settings: wire.Settings{TaskMemory: 100}},
		"GOARCH":        {Platforms: []string{"linux/amd64"}},
		"--memory":      {Platforms: []string{"linux/arm64"}, Settings: wire.Settings{TaskMemory: 101}},
		"--label":       {Platforms: []string{"linux/arm64"}, On: []wire.Label{{Key: "site", Value: "y"}}},
		"--allow and":   {Platforms: []string{"linux/arm64"}, Inputs: []wire.Location{shared("/input")}},
		"--allow-write": {Platforms: []string{"linux/arm64"}, Output: shared("/in/out")},
	} {
		got := Obstacle(node, &spec)
		if (got == nil) != (remedy == "") || got != nil && !strings.Contains(got.Remedy, remedy) {
			t.Errorf("got %+v, want a remedy with %q", got, remedy)
		}
	}
}
