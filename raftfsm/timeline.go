package raftfsm

import (
	"cmp"
	"slices"
	"time"

	"mrnode/mr/wire"
)

// Limits on timelines. A span takes about 100 bytes.
const (
	maxBands     = 1200 // of one job, unless it has run on more than half as many nodes
	maxMarks     = 400
	maxSlowest   = 16
	maxElections = 32
	// maxRemembered bounds the spans and bars of all the jobs that have ended.
	maxRemembered = 20_000
)

// Witness tells of an attempt whose end has no bearing on its task, such as one that a backup overtook. It only shows in the timeline.
type Witness struct {
	Attempt wire.Attempt `msgpack:"attempt"`
	Node    wire.NodeID  `msgpack:"node"`
	Ending  wire.Ending  `msgpack:"ending"`
	Bytes   int64        `msgpack:"bytes"`
}

// Span places an attempt in its job's timeline. It ends at now, unless its node has said how long it took.
func (s *State) Span(o wire.Outcome, now int64) wire.Span {
	a := o.Attempt
	start, elapsed := max(0, time.Duration(a.Issued-s.Job(a.Job).Began)), cmp.Or(o.Elapsed, max(0, time.Duration(now-a.Issued)))
	return wire.Span{
		Stage: a.Job, Task: a.Task, Attempt: a.ID, Node: s.NameOf(o.Node), Ending: o.Ending, Backup: a.Backup,
		Start: start, End: start + elapsed, Count: 1, Busy: elapsed, Bytes: o.InputBytes,
	}
}

func (s *State) witness(w Witness, now int64) {
	job := s.Job(w.Attempt.Job)
	if job != nil && markOf(&s.Job(job.Root).Timeline, w.Attempt.ID) < 0 {
		s.chronicle(job, wire.Outcome{Attempt: w.Attempt, Node: w.Node, Ending: w.Ending, InputBytes: w.Bytes}, now)
	}
}

func markOf(t *wire.Timeline, id wire.AttemptID) int {
	return slices.IndexFunc(t.Marks, func(mark wire.Span) bool { return mark.Attempt == id })
}

// chronicle adds an attempt to its job's timeline, in place of any guess at its end.
func (s *State) chronicle(job *Job, o wire.Outcome, now int64) {
	t, span := &s.Job(job.Root).Timeline, s.Span(o, now)
	if t.Forgotten {
		return
	}
	if i := markOf(t, span.Attempt); i >= 0 {
		if t.Marks[i].Ending == span.Ending {
			return // a node that is back tells of an interruption long after the leader saw it
		}
		t.Marks = slices.Delete(t.Marks, i, i+1)
	}
	if total := job.Steps[wire.ReduceTask].Total; span.Task.Kind == wire.ReduceTask && span.Task.Index >= 0 && span.Task.Index < total {
		t.NotePartition(job.ID, total, wire.Heavy{Partition: span.Task.Index, Bytes: span.Bytes})
	}
	if span.Backup || span.Ending != wire.Succeeded {
		addMark(t, span)
		return
	}
	addBand(t, span)
	if span.Task.Kind == wire.MapTask || span.Task.Kind == wire.ReduceTask {
		rankSlowest(t, span)
	}
}

// addMark makes room by dropping the oldest attempt that was merely stopped, or else the oldest of all.
func addMark(t *wire.Timeline, span wire.Span) {
	if len(t.Marks) == maxMarks {
		i := max(0, slices.IndexFunc(t.Marks, func(mark wire.Span) bool { return mark.Ending.Stopped() && !mark.Backup }))
		t.Marks = slices.Delete(t.Marks, i, i+1)
		t.Unmarked++
	}
	t.Marks = append(t.Marks, span)
}

// addBand merges whenever the bands fill their limit, until they fill three quarters, so that the cost of each stays constant.
func addBand(t *wire.Timeline, span wire.Span) {
	if t.Bands = append(t.Bands, span); len(t.Bands)%maxBands != 0 {
		return
	}
	nodes := map[string]bool{}
	for _, band := range t.Bands {
		nodes[band.Node] = true
	}
	t.Grain = max(t.Grain, time.Millisecond)
	for t.MergeBands(); len(t.Bands) > max(maxBands*3/4, len(nodes)*3/2); t.MergeBands() {
		t.Grain *= 2
	}
}

func rankSlowest(t *wire.Timeline, span wire.Span) {
	rank := len(t.Slowest)
	for rank > 0 && t.Slowest[rank-1].Busy < span.Busy {
		rank--
	}
	if rank < maxSlowest {
		t.Slowest = slices.Insert(t.Slowest[:min(len(t.Slowest), maxSlowest-1)], rank, span)
	}
}

// chronicleElection marks a change of leader in the timeline of each job that is under way.
func (s *State) chronicleElection(e Elected, now int64) {
	term := wire.Term{Epoch: e.Epoch, Raft: e.Raft}
	for _, job := range s.Jobs {
		past := job.Timeline.Elections
		if job.Last() && job.Active() && (len(past) == 0 || past[len(past)-1].Term != term) {
			election := wire.Election{At: max(0, time.Duration(now-job.Began)), Term: term, Leader: s.NameOf(e.Leader)}
			job.Timeline.Elections = with(past[max(0, len(past)+1-maxElections):], election)
		}
	}
}

// forgetTimelines drops those of the jobs that ended first, until the rest are within [maxRemembered].
func (s *State) forgetTimelines() {
	var ended []*Job
	total := 0
	for _, job := range s.Jobs {
		if size := sizeOf(&job.Timeline); size > 0 && job.State.Ended() {
			ended, total = append(ended, job), total+size
		}
	}
	for total > maxRemembered && len(ended) > 1 {
		first := slices.MinFunc(ended, func(a, b *Job) int { return cmp.Compare(a.Ended, b.Ended) })
		total -= sizeOf(&first.Timeline)
		first.Timeline = wire.Timeline{Forgotten: true}
		ended = slices.DeleteFunc(ended, func(job *Job) bool { return job == first })
	}
}

func sizeOf(t *wire.Timeline) int {
	size := len(t.Bands) + len(t.Marks) + len(t.Slowest) + len(t.Elections)
	for _, partitions := range t.Partitions {
		size += len(partitions.Largest)
	}
	return size
}
