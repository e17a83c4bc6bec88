package worker

import (
	"slices"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

// bench is a core with hands that only take notes, and a clock.
type bench struct {
	*Core
	now     time.Time
	digests [][]wire.Digest // of each attempt started
	killed  []wire.AttemptID
}

func (b *bench) Start(_ wire.Job, _ wire.Assignment, digests []wire.Digest) {
	b.digests = append(b.digests, digests)
}
func (b *bench) Kill(id wire.AttemptID) { b.killed = append(b.killed, id) }
func (*bench) Learn(orders.JobNews)     {}
func (*bench) Copy(wire.MapSource)      {}
func (*bench) Forget(wire.JobID)        {}
func (*bench) See(orders.View)          {}

var reduce = wire.Attempt{ID: wire.AttemptID{Seq: 1}, Job: 1, Task: wire.TaskID{Kind: wire.ReduceTask}}

func sourceNews(digest wire.Digest) orders.JobNews {
	return orders.JobNews{ID: 1, Sources: []wire.MapSource{{Output: wire.MapOutput{Job: 1, Digest: digest}}}}
}

// newBench makes a core that is running one reduce, with a timeout of a minute.
func newBench() *bench {
	b := &bench{now: time.Unix(0, 0)}
	b.Core = NewCore(raftfsm.Profile{ID: "a"}, orders.Timing{Patience: time.Second}, b, nil)
	b.call(2)
	job := wire.Job{ID: 1, Spec: wire.JobSpec{Settings: wire.Settings{Timeout: time.Minute}}, Plan: &wire.Plan{Maps: 1}}
	b.Obey(b.now, orders.Orders{Jobs: []orders.JobNews{{ID: 1, Job: &job}, sourceNews(7)}, Start: []wire.Assignment{{Attempt: reduce}}})
	return b
}

func (b *bench) call(term uint64) (orders.Report, bool) {
	if !b.Answer(b.now, orders.Call{Term: wire.Term{Raft: term}}, nil) {
		return orders.Report{}, false
	}
	return b.Report(b.now, orders.Health{})
}

func (b *bench) pass(d, step time.Duration, pulse int64) {
	for end := b.now.Add(d); b.now.Before(end); {
		b.now = b.now.Add(step)
		b.Tick(b.now, func(wire.AttemptID) wire.Progress { return wire.Progress{Pulse: pulse} })
	}
}

func TestWorkOutlivesLeaders(t *testing.T) {
	b := newBench()
	if _, answered := b.call(1); answered {
		t.Error("it answered an older leader")
	}
	if report, _ := b.call(3); len(report.Hello.Running) != 1 {
		t.Errorf("a new leader was told of %v, want the reduce", report.Hello.Running)
	}
	b.Ended(wire.Outcome{Attempt: reduce})
	if report, _ := b.call(4); len(report.Ended) != 1 || len(report.Hello.Running) != 0 {
		t.Errorf("the next leader got %+v, want the outcome", report)
	}
	b.Obey(b.now, orders.Orders{Ack: []wire.AttemptID{reduce.ID}})
	if report, _ := b.call(5); len(report.Ended) != 0 {
		t.Error("an acknowledged outcome was sent again")
	}
}

func TestAReduceKeepsTheDigestsOfItsStart(t *testing.T) {
	b := newBench()
	b.Obey(b.now, orders.Orders{Jobs: []orders.JobNews{sourceNews(8)}, Start: []wire.Assignment{{Attempt: reduce}}})
	if len(b.digests) != 1 || !slices.Equal(b.digests[0], []wire.Digest{7}) {
		t.Errorf("attempts were started with %v, want one with digest 7", b.digests)
	}
}

func TestTimeoutCountsOnlyTheTasksOwnStillness(t *testing.T) {
	b := newBench()
	b.pass(50*time.Second, time.Second, 0)
	b.pass(50*time.Second, time.Second, 1)
	b.pass(time.Hour, time.Hour, 1) // the node itself was frozen
	if len(b.killed) != 0 {
		t.Fatal("it was killed too soon")
	}
	b.pass(20*time.Second, time.Second, 1)
	b.Ended(wire.Outcome{Attempt: reduce, Ending: wire.Killed})
	report, _ := b.Report(b.now, orders.Health{})
	if got := report.Ended[0]; len(b.killed) != 1 || got.Ending != wire.Failed || got.Failure.Message != "no progress for 1m0s" {
		t.Errorf("after %d kills it ended as %+v", len(b.killed), got)
	}
}
