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

func queueOf(tasks ...Task) *Queue {
	var q Queue
	for i, task := range tasks {
		task.Index = i
		q.Put(task)
	}
	return &q
}

func TestPlacement(t *testing.T) {
	a, b := []wire.NodeID{"a"}, []wire.NodeID{"b"}
	for _, test := range []struct {
		name  string
		nodes []*Node
		job   Job
		want  string
	}{
		{"tasks spread, and stop at the slots", []*Node{{ID: "a", Slots: 2}, {ID: "b", Slots: 1}},
			Job{Queue: queueOf(Task{}, Task{}, Task{}, Task{})}, "0a 1b 2a"},
		{"home first, then whatever is left", []*Node{{ID: "a", Slots: 1}, {ID: "b", Slots: 2}},
			Job{Queue: queueOf(Task{Homes: b}, Task{Homes: a}, Task{Homes: a})}, "1a 0b 2b"},
		{"a pinned task runs only at home, and a guest runs nothing else", []*Node{{ID: "a", Slots: 1}},
			Job{Guests: []*Node{{ID: "b", Slots: 3}}, Queue: queueOf(Task{Pinned: true}, Task{Pinned: true, Homes: b, Avoid: b}, Task{}, Task{})}, "1b 2a"},
		{"a retry waits for a node where it has not failed", []*Node{{ID: "a", Slots: 2}, {ID: "b", Slots: 1, Running: 1}},
			Job{Queue: queueOf(Task{Avoid: a}, Task{})}, "1a"},
		{"unless there is none", []*Node{{ID: "a", Slots: 1}}, Job{Queue: queueOf(Task{}, Task{Avoid: a})}, "1a"},
		{"a backup never shares its node", []*Node{{ID: "a", Slots: 2}}, Job{Queue: queueOf(Task{Never: a})}, ""},
		{"a resting node is passed over", []*Node{{ID: "a", Slots: 1, Resting: true}, {ID: "b", Slots: 1}},
			Job{Queue: queueOf(Task{}, Task{})}, "0b"},
		{"a slow node is kept from the last tasks", []*Node{{ID: "a", Slots: 1}, {ID: "b", Slots: 1}},
			Job{Slow: a, Queue: queueOf(Task{}, Task{})}, "0b"},
		{"memory limits tasks, but an idle node takes one", []*Node{{ID: "a", Slots: 4, Memory: 25}, {ID: "b", Slots: 4, Memory: 5}},
			Job{Memory: 10, Queue: queueOf(Task{}, Task{}, Task{}, Task{})}, "0a 1b 2a"},
		{"suspects are kept apart, and off vital nodes", []*Node{{ID: "a", Slots: 2, Vital: true}, {ID: "b", Slots: 2}},
			Job{Queue: queueOf(Task{Suspect: true}, Task{Suspect: true})}, "0b"},
	} {
		test.job.Nodes = test.nodes
		var got []string
		for _, assignment := range Assign([]*Job{&test.job}) {
			got = append(got, fmt.Sprintf("%d%s", assignment.Task, assignment.Node))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestJobsShareSlots(t *testing.T) {
	nodes := []*Node{{ID: "a", Slots: 6, Running: 2}}
	long := &Job{ID: 1, Running: 2, Nodes: nodes, Queue: queueOf(make([]Task, 100)...)}
	late := &Job{ID: 2, Nodes: nodes, Queue: queueOf(make([]Task, 100)...)}
	Assign([]*Job{long, late})
	if long.Running != 3 || late.Running != 3 {
		t.Errorf("the jobs run %d and %d tasks, want 3 each", long.Running, late.Running)
	}
}

func TestALossMovesOnlyItsOwnPartitions(t *testing.T) {
	hosts := []Host{{ID: "a", Slots: 2, Fit: true}, {ID: "b", Slots: 1, Fit: true}, {ID: "c", Slots: 1, Fit: true}}
	if got, want := Homes(4, 8, hosts), []wire.NodeID{"a", "b", "c", "a", "a", "b", "c", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	hosts[1].Fit = false
	if got, want := Homes(4, 8, hosts), []wire.NodeID{"a", "a", "c", "a", "a", "c", "c", "a"}; !slices.Equal(got, want) {
		t.Errorf("without b: got %v, want %v", got, want)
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
	node := &raftfsm.Profile{Platform: "linux/arm64", Allow: []string{"/in"}, Labels: []wire.Label{{Key: "site", Value: "x"}}}
	shared := func(path string) wire.Location { return wire.Location{Scheme: wire.Shared, Path: path} }
	for remedy, spec := range map[string]wire.JobSpec{
		"":              {Platforms: []string{"linux/arm64"}, Inputs: []wire.Location{shared("/in/a"), {Path: "/mine"}}, On: node.Labels},
		"GOARCH":        {Platforms: []string{"linux/amd64"}},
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
