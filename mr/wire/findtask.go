package wire

import (
	"slices"
	"strings"
)

// Replayable reports whether a task of this kind can run again outside the cluster.
func (k TaskKind) Replayable() bool { return k == MapTask || k == ReduceTask }

// LastFailure gives the failed attempt that ended the job, or else the latest one. It is nil if none is remembered.
func (s JobStatus) LastFailure() *FailureStatus {
	failed := s.Failures
	// The last stage fails with any other, so the first that failed is the cause.
	if i := slices.IndexFunc(s.Stages, func(stage StageStatus) bool { return stage.State == JobFailed }); i >= 0 {
		failed = slices.DeleteFunc(slices.Clone(failed), func(f FailureStatus) bool { return f.Job != s.Stages[i].Job })
	}
	if len(failed) == 0 {
		return nil
	}
	// Attempts need not end in the order in which they began, but the job's error names its task, or else quotes it.
	for i, f := range slices.Backward(failed) {
		if s.Error != nil && strings.Contains(s.Error.Message, "task "+f.Task.String()+" failed") {
			return &failed[i]
		}
	}
	for i, f := range slices.Backward(failed) {
		if s.Error != nil && strings.Contains(s.Error.Message, f.Failure.Message) {
			return &failed[i]
		}
	}
	return &failed[len(failed)-1]
}

// FindTask gives the ID of the stage that a user means, who gave a job's or a stage's ID and perhaps a stage's name.
// A pipeline's task needs neither if it has failed or is running in one stage only. No task stands for that of [JobStatus.LastFailure].
func (s JobStatus) FindTask(id JobID, stageName string, task *TaskID) (JobID, TaskID, error) {
	if task == nil {
		if failure := s.LastFailure(); failure != nil {
			return failure.Job, failure.Task, nil
		}
		return 0, TaskID{}, Errorf(NotFound, "no task of job %s has failed", s.ID).Fix("Name one, as map-7 or reduce-0.")
	}
	if stageName == "" && (len(s.Stages) == 0 || id != s.ID) {
		return id, *task, nil
	}
	var found []JobID
	var names []string
	for _, stage := range s.Stages {
		names = append(names, s.TaskName(stage.Job, *task))
		if stage.Name == stageName || stageName == "" && s.shows(stage.Job, *task) {
			found = append(found, stage.Job)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], *task, nil
	case len(names) == 0:
		return 0, *task, Errorf(NotFound, "job %s is not a pipeline, so it has no stage %q", s.ID, stageName).Fix("Name the task as %s.", task)
	case stageName != "":
		return 0, *task, Errorf(NotFound, "job %s has no stage %q", s.ID, stageName).Fix("Name the task as %s.", strings.Join(names, " or "))
	}
	return 0, *task, Errorf(Invalid, "job %s is a pipeline, so %s needs its stage", s.ID, task).Fix("Name it as %s.", strings.Join(names, " or "))
}

func (s JobStatus) shows(stage JobID, task TaskID) bool {
	return slices.ContainsFunc(s.Failures, func(f FailureStatus) bool { return f.Job == stage && f.Task == task }) ||
		slices.ContainsFunc(s.Running, func(a AttemptStatus) bool { return a.Job == stage && a.Task == task })
}
