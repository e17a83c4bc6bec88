package raftfsm

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"mrnode/mr/wire"
)

// chronicler runs jobs on a state, with a clock that each command moves on.
type chronicler struct {
	State
	now      int64
	attempts uint64
}

func (c *chronicler) apply(commands ...Command) {
	c.now += int64(10 * time.Millisecond)
	c.Apply(c.Index+1, Entry{UnixNano: c.now, Commands: commands})
}

func (c *chronicler) outcome(kind wire.TaskKind, index, nodes int) *wire.Outcome {
	c.attempts++
	attempt := wire.Attempt{ID: wire.AttemptID{Seq: c.attempts}, Job: c.LastJob, Task: wire.TaskID{Kind: kind, Index: index}, Issued: c.now}
	return &wire.Outcome{Attempt: attempt, Node: wire.NodeID(fmt.Sprint("n", index%nodes)), Elapsed: time.Second, InputBytes: 100, Digest: 1}
}

func (c *chronicler) begin(maps, reducers int) *Job {
	c.apply(finishJob(c.LastJob + 1)[:2]...)
	plan := c.outcome(wire.PlanTask, 0, 1)
	plan.Plan = &wire.Plan{Maps: maps, Reducers: reducers}
	c.apply(Command{Set: &Set{Job: c.LastJob, Changes: []wire.Param{{Name: "attempts", Value: "4"}}}}, Command{Outcome: plan})
	return c.Job(c.LastJob)
}

func TestTimelineOfALargeJobIsSmallAndKeepsWhatStandsOut(t *testing.T) {
	const maps, reducers = 20_000, 1000
	for _, nodes := range []int{3, 2000} {
		var c chronicler
		job := c.begin(maps, reducers)
		for i := range maps {
			if i == 5 || i > 100 && i < 1000 {
				setback := c.outcome(wire.MapTask, i, nodes)
				if setback.Ending = wire.Preempted; i == 5 {
					setback.Ending = wire.Failed
				}
				c.apply(Command{Outcome: setback})
			}
			o := c.outcome(wire.MapTask, i, nodes)
			if o.Attempt.Backup = i == 6; i == 7 {
				o.Elapsed = time.Minute
			}
			c.apply(Command{Outcome: o})
		}
		elected := Command{Elected: &Elected{Raft: 2, Leader: "n1"}}
		c.apply(elected, elected)
		for i := range reducers {
			o := c.outcome(wire.ReduceTask, i, nodes)
			if i == 432 {
				o.InputBytes = 9999
			}
			c.apply(Command{Outcome: o})
		}

		restored, err := unseal[*State](seal(c.Clone()))
		if err != nil || job.State != wire.JobSucceeded {
			t.Fatal(job.State, err)
		}
		line := restored.Job(job.ID).Timeline
		count := 0
		for _, band := range line.Bands {
			count += band.Count
		}
		if count != maps+reducers || len(line.Bands) > max(maxBands, 2*nodes) { // with the plan, and without the backup
			t.Errorf("%d nodes have %d bands of %d attempts", nodes, len(line.Bands), count)
		}
		if len(line.Marks) != maxMarks || line.Unmarked != 901-maxMarks || line.Marks[0].Ending != wire.Failed || !line.Marks[1].Backup {
			t.Errorf("there are %d marks and %d dropped, starting with %+v", len(line.Marks), line.Unmarked, line.Marks[:2])
		}
		if len(line.Slowest) != maxSlowest || line.Slowest[0].Task.Index != 7 {
			t.Errorf("the slowest are %+v", line.Slowest)
		}
		if len(line.Elections) != 1 || line.Elections[0].Leader != "n1" {
			t.Errorf("the elections are %+v", line.Elections)
		}
		if bars := line.Partitions[0].Largest; len(bars) != wire.MaxBars || !slices.Contains(bars, wire.Heavy{Partition: 432, Bytes: 9999}) {
			t.Errorf("the partitions are %v", bars)
		}
	}
}

func TestOldTimelinesMakeRoom(t *testing.T) {
	const maps = 1000
	var c chronicler
	for range 2 * maxRemembered / maps {
		c.begin(maps, 0)
		for i := range maps {
			c.apply(Command{Outcome: c.outcome(wire.MapTask, i, 3)})
		}
	}
	total := 0
	for _, job := range c.Jobs {
		total += sizeOf(&job.Timeline)
	}
	if total > maxRemembered || total < maxRemembered-2*maps || !c.Job(1).Timeline.Forgotten || c.Job(c.LastJob).Timeline.Forgotten {
		t.Errorf("%d spans are kept, and the first job's are forgotten: %t", total, c.Job(1).Timeline.Forgotten)
	}
}

func TestAnAttemptThatWasGivenUpForLostShowsItsRealEnd(t *testing.T) {
	var c chronicler
	job := c.begin(2, 1)
	o := c.outcome(wire.MapTask, 0, 1)
	lost := Command{Witness: &Witness{Attempt: o.Attempt, Node: o.Node, Ending: wire.Interrupted}}
	c.apply(lost, lost)
	snapshot, before := c.Clone(), job.Timeline.Clone()
	c.apply(Command{Outcome: o})
	if len(before.Marks) != 1 || len(job.Timeline.Marks) != 0 || len(job.Timeline.Bands) != 2 {
		t.Errorf("the timeline went from %+v to %+v", before, job.Timeline)
	}
	if !reflect.DeepEqual(snapshot.Job(job.ID).Timeline, before) {
		t.Error("a later command changed a snapshot")
	}
}
