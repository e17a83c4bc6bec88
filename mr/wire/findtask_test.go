package wire

import "testing"

func TestLastFailureIsTheOneThatEndedTheJob(t *testing.T) {
	failure := func(stage JobID, index int, message string) FailureStatus {
		return FailureStatus{Job: stage, Task: TaskID{Kind: MapTask, Index: index}, Failure: Failure{Message: message}}
	}
	failures := []FailureStatus{failure(2, 1, "bad"), failure(2, 2, "changed"), failure(2, 11, "bad"), failure(1, 1, "bad")}
	stages := []StageStatus{{Job: 2, State: JobFailed}, {Job: 1, State: JobFailed}}
	for message, want := range map[string]int{"in a: task map-1 failed on all 4 attempts: bad": 0, "in a: changed": 1, "a node is missing": 2} {
		status := JobStatus{ID: 1, Stages: stages, Failures: failures, Error: &Error{Message: message}}
		if got := status.LastFailure(); got == nil || *got != failures[want] {
			t.Errorf("after %q: got %+v, want %+v", message, got, failures[want])
		}
	}
	if got := (JobStatus{}).LastFailure(); got != nil {
		t.Errorf("with no failures: got %+v", got)
	}
}
