package main

import (
	"testing"

	"mrnode/mr/wire"
)

func TestTheDetailIsThatOfTheTaskThatFailedTheJob(t *testing.T) {
	failure := func(index int, detail string) wire.FailureStatus {
		return wire.FailureStatus{Task: wire.TaskID{Kind: wire.ReduceTask, Index: index}, Failure: wire.Failure{Message: "panic", Detail: detail}}
	}
	job := wire.JobStatus{
		State: wire.JobFailed, Error: wire.Errorf(wire.Invalid, "task reduce-0 failed on all 4 attempts"),
		Failures: []wire.FailureStatus{failure(0, "the cause"), failure(1, "a later one")},
	}
	if got := lastDetail(job); got != "the cause" {
		t.Errorf("got %q", got)
	}
}
