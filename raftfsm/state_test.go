package raftfsm

import (
	"slices"
	"strconv"
	"testing"

	"mrnode/mr/wire"
)

// finishJob gives the commands of a whole job with that ID, whose output waits for its client.
func finishJob(id wire.JobID) []Command {
	done := func(kind wire.TaskKind) Command {
		attempt := wire.Attempt{ID: wire.AttemptID{Seq: 1}, Job: id, Task: wire.TaskID{Kind: kind}}
		return Command{Outcome: &wire.Outcome{Attempt: attempt, Plan: &wire.Plan{Reducers: 1}, Parts: []wire.Part{{}}}}
	}
	return []Command{{Reserve: &wire.JobSpec{Key: strconv.Itoa(int(id)), Inputs: []wire.Location{{}}}}, {Submit: &Submit{Job: id, Blueprint: wire.SingleStage()}}, done(wire.PlanTask), done(wire.ReduceTask)}
}

func TestHistoryIsBoundedButKeepsUncollectedOutput(t *testing.T) {
	var s State
	for id := wire.JobID(1); id <= 3*wire.History; id++ {
		commands := finishJob(id)
		if id != 2 {
			commands = append(commands, Command{Release: &Run{Job: id}})
		}
		s.Apply(uint64(id), Entry{Commands: commands})
	}
	if len(s.Jobs) != wire.History+1 || s.Job(3*wire.History) == nil {
		t.Errorf("%d jobs are remembered, want the last %d and one more", len(s.Jobs), wire.History)
	}
	if r := s.Retention(); !slices.Equal(r.Uncollected, []wire.JobID{2}) || len(r.Working) != 0 {
		t.Errorf("retention is %+v, want only job 2's output", r)
	}
}

func TestALongJobIsRememberedAfterManyShortOnes(t *testing.T) {
	var s State
	whole := func(id wire.JobID) []Command { return append(finishJob(id), Command{Release: &Run{Job: id}}) }
	s.Apply(1, Entry{Commands: whole(1)[:2]})
	for id := wire.JobID(2); id <= 2*wire.History; id++ {
		s.Apply(uint64(id), Entry{Commands: whole(id)})
	}
	s.Apply(s.Index+1, Entry{Commands: whole(1)[2:]})
	if job := s.Job(1); job == nil || job.State != wire.JobSucceeded || len(s.Jobs) != wire.History {
		t.Errorf("the job that ended last is %+v, among %d", job, len(s.Jobs))
	}
	if r := s.Retention(); !r.KeepsLogs(1) || r.KeepsLogs(2) {
		t.Errorf("retention is %+v, want the logs of job 1 and not of job 2", r)
	}
}

func TestRoster(t *testing.T) {
	var s State
	apply := func(c Command) { s.Apply(1, Entry{Commands: []Command{c}}) }
	apply(Command{Elected: &Elected{Epoch: 1}})
	apply(Command{Admit: &Profile{ID: "old", Name: "n1", Incarnation: 1}})
	apply(Command{Admit: &Profile{ID: "new", Name: "n1", Incarnation: 1}})
	if len(s.Members) != 1 || s.Members[0].ID != "new" {
		t.Fatalf("a wiped node did not take the place of its name: %+v", s.Members)
	}
	apply(Command{Drain: &Drain{Node: "new", Draining: true}})
	apply(Command{Admit: &Profile{ID: "new", Name: "n1", Incarnation: 1}})
	if !s.Members[0].Draining {
		t.Error("a repeated admission ended a drain")
	}
	apply(Command{Admit: &Profile{ID: "new", Name: "n1", Incarnation: 2}})
	if s.Members[0].Draining {
		t.Error("a restart did not end a drain")
	}
	apply(Command{Elected: &Elected{Epoch: 2}})
	apply(Command{Elected: &Elected{Epoch: 2}})
	if len(s.Members) != 0 || s.LastJob != recoveryGap {
		t.Errorf("after a recovery there are %d members and the last job is %d", len(s.Members), s.LastJob)
	}
}

func TestUnfinishedJobsAreBounded(t *testing.T) {
	state := &State{LastJob: wire.MaxUnfinished}
	for id := range state.LastJob {
		state.Jobs = append(state.Jobs, &Job{Job: wire.Job{ID: id + 1, Root: id + 1}, State: wire.JobQueued})
	}
	reserve := Entry{Commands: []Command{{Reserve: &wire.JobSpec{Key: "one more"}}}}
	if results, _ := state.Apply(1, reserve); results[0].Refusal == nil {
		t.Error("a job over the limit was taken")
	}
	state.Jobs[0].State = wire.JobKilled
	if results, _ := state.Apply(2, reserve); results[0].Refusal != nil {
		t.Errorf("after one job had ended, the next was refused: %v", results[0].Refusal)
	}
}
