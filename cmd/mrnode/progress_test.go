package main

import (
	"regexp"
	"slices"
	"testing"

	"mrnode/mr/wire"
)

func TestBarsShowWhatIsUnderWay(t *testing.T) {
	half, whole := wire.PhaseStatus{Total: 4, Done: 2, Fraction: 0.5}, wire.PhaseStatus{Total: 4, Done: 4, Fraction: 1}
	running := []wire.AttemptStatus{{Job: 8, Task: wire.TaskID{Kind: wire.MapTask, Index: 3}, Status: "at \x1b[2J"}}
	for name, c := range map[string]struct {
		job  wire.JobStatus
		want []bar
	}{
		"map-only and paused": {
			wire.JobStatus{State: wire.JobRunning, Maps: half, Settings: wire.Settings{Paused: true}},
			[]bar{{"map", 0.5, "2/4  paused"}},
		},
		"pipeline": {
			wire.JobStatus{State: wire.JobRunning, Running: running, Stages: []wire.StageStatus{
				{Job: 7, Name: "load", State: wire.JobSucceeded, Maps: whole},
				{Job: 8, Name: "left", State: wire.JobRunning, Maps: half},
				{Job: 9, Name: "right", State: wire.JobRunning, Maps: whole, Reduces: half},
				{Job: 6, Name: "sum", State: wire.JobQueued},
			}},
			[]bar{{"stages", 0.25, "1/4"}, {"left/map", 0.5, `2/4  map-3: at \x1b[2J`}, {"right/map", 1, "4/4"}, {"right/reduce", 0.5, "2/4"}},
		},
	} {
		if got := barsOf(c.job); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnAwaitedNodeComesWithTheLimitAndTheWayOut(t *testing.T) {
	job := wire.JobStatus{ID: 2, Settings: wire.DefaultSettings(), Awaited: []string{"box4"}, Coverage: []wire.Coverage{{Node: "box4"}}}
	if news := coverageNews(job); len(news) != 1 || !regexp.MustCompile(`awaits node box4.* up to 10m.*--missing skip`).MatchString(news[0]) {
		t.Errorf("got %q", news)
	}
}
