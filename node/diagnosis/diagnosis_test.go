package diagnosis

import (
	"slices"
	"testing"
	"time"

	"mrnode/mr/wire"
)

const mib = 1 << 20

// story builds the detail of a job of one stage.
type story struct {
	wire.JobDetail
	next [wire.TaskKinds]int
}

func newStory(maps, reduces int) *story {
	return &story{JobDetail: wire.JobDetail{Status: wire.JobStatus{ID: 1, State: wire.JobRunning}, Steps: []wire.StepPace{
		{Stage: 1, Kind: wire.MapTask, Phase: wire.PhaseStatus{Total: maps}},
		{Stage: 1, Kind: wire.ReduceTask, Phase: wire.PhaseStatus{Total: reduces}},
	}}}
}

func (s *story) span(kind wire.TaskKind, node string, seconds int, bytes int64) (wire.Span, *wire.StepPace) {
	span := wire.Span{Stage: 1, Task: wire.TaskID{Kind: kind, Index: s.next[kind]}, Node: node, Count: 1, Busy: time.Duration(seconds) * time.Second, Bytes: bytes}
	s.next[kind]++
	step := &s.Steps[kind-wire.MapTask]
	if kind == wire.ReduceTask {
		s.Timeline.NotePartition(1, step.Phase.Total, wire.Heavy{Partition: span.Task.Index, Bytes: bytes})
	}
	return span, step
}

func (s *story) done(n int, kind wire.TaskKind, node string, seconds int, bytes int64) *story {
	for range n {
		span, step := s.span(kind, node, seconds, bytes)
		s.Timeline.Bands, s.Timeline.Slowest = append(s.Timeline.Bands, span), append(s.Timeline.Slowest, span)
		step.Phase.Done++
		step.Attempts, step.Bytes, step.Time = step.Attempts+1, step.Bytes+bytes, step.Time+span.Busy
	}
	return s
}

func (s *story) running(kind wire.TaskKind, node string, seconds int, bytes int64, fraction float64) *story {
	span, step := s.span(kind, node, seconds, bytes)
	s.Running = append(s.Running, wire.LiveSpan{Span: span, Fraction: fraction})
	step.Phase.Running++
	return s
}

func (s *story) failed(task int, nodes ...string) *story {
	for _, node := range nodes {
		s.Timeline.Marks = append(s.Timeline.Marks, wire.Span{Stage: 1, Task: wire.TaskID{Kind: wire.MapTask, Index: task}, Node: node, Count: 1, Ending: wire.Failed})
	}
	return s
}

func (s *story) with(change func(*wire.JobStatus)) *story {
	change(&s.Status)
	return s
}

func TestDiagnosis(t *testing.T) {
	const m, r = wire.MapTask, wire.ReduceTask
	succeeded := func(s *wire.JobStatus) { s.State = wire.JobSucceeded }
	for name, c := range map[string]struct {
		story *story
		want  []string
		left  string
	}{
		"nothing has run": {story: newStory(4, 1)},
		"healthy maps": {
			story: newStory(20, 2).done(4, m, "a", 10, mib).done(4, m, "b", 10, mib).running(m, "a", 5, mib, 0.5).running(m, "b", 5, mib, 0.5),
			left:  "about 55s; then the reduces",
		},
		"first wave": {
			story: newStory(3, 0).running(m, "a", 30, mib, 0.75).running(m, "b", 30, mib, 0.75).running(m, "c", 30, mib, 0.5),
			left:  "about 30s",
		},
		"paused": {story: newStory(9, 0).done(1, m, "a", 9, mib).running(m, "a", 1, mib, 0.1).with(func(s *wire.JobStatus) { s.Settings.Paused = true })},
		"a stuck task": {
			story: newStory(7, 0).done(3, m, "a", 2, mib).done(3, m, "b", 2, mib).running(m, "b", 60, mib, 1),
			want:  []string{"b, the only node that is still working on the job", "map-6 on b has run for 1m0s; other maps take 2s"},
			left:  "unknown, since map-6 is overdue",
		},
		"the only node is not blamed": {
			story: newStory(4, 0).done(3, m, "a", 2, mib).running(m, "a", 60, mib, 0.5),
			want:  []string{"map-3 on a has run for 1m0s; other maps take 2s"},
			left:  "about 1m0s",
		},
		"a slow node": {
			story: newStory(14, 0).done(10, m, "a", 2, mib).done(2, m, "b", 6, mib).running(m, "b", 3, mib, 0.5).running(m, "a", 1, mib, 0.5),
			want:  []string{"b, which takes 2.5 times as long as the other nodes over the same work"},
			left:  "about 3s",
		},
		"skew is not the node's fault": {
			story: newStory(1, 4).done(1, m, "a", 1, mib).done(3, r, "a", 2, 10*mib).running(r, "b", 10, 100*mib, 0.5),
			want: []string{
				"reduce-3 gets 100MiB and the other reduces 10MiB each; combine in the maps, or spread its heaviest keys",
				"reduce-3 on b has run for 10s; other reduces take 2s, but it reads 100MiB to their 10MiB",
			},
			left: "about 10s",
		},
		"tiny partitions": {story: newStory(1, 3).done(1, m, "a", 1, 9).done(2, r, "a", 1, 0).done(1, r, "a", 1, 900).with(succeeded)},
		"one slow task is not the node's fault": {
			story: newStory(9, 0).done(4, m, "a", 1, mib).done(4, m, "b", 1, mib).done(1, m, "b", 30, mib).with(succeeded),
			want:  []string{"map-8 on b took 30s; other maps take 1s"},
		},
		"a failing node": {
			story: newStory(3, 0).failed(0, "b").failed(1, "b").failed(2, "b").done(3, m, "a", 1, mib),
			want:  []string{"b, where 3 tasks have failed that failed nowhere else"},
		},
		"failing tasks": {story: newStory(9, 0).failed(0, "b", "a").failed(1, "a", "b").failed(2, "b", "a", "b").done(3, m, "a", 1, mib)},
		"a node that is away": {
			story: newStory(2, 0).with(func(s *wire.JobStatus) { s.Awaited = []string{"c"} }),
			want:  []string{"c, which is away while its own files are still to be read"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := Of(c.story.JobDetail)
			var got []string
			for _, finding := range d.Findings() {
				got = append(got, finding.Message)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("found %q, want %q", got, c.want)
			}
			if (d.Left == nil) != (c.left == "") || d.Left != nil && d.Left.Message != c.left {
				t.Errorf("the estimate is %+v, want %q", d.Left, c.left)
			}
		})
	}
}
