package wire

// Counter gives the value of one of the job's counters. One that nothing has added to is 0.
func (s JobStatus) Counter(group, name string) int64 {
	for _, counter := range s.Counters {
		if counter.Group == group && counter.Name == name {
			return counter.Value
		}
	}
	return 0
}

// Failure words the end of a job that did not succeed, which it calls subject.
func (s JobStatus) Failure(subject string) *Error {
	if s.Error == nil {
		return Errorf(Conflict, "%s was %s", subject, s.State)
	}
	return Errorf(s.Error.Code, "%s %s: %s", subject, s.State, s.Error.Message).Fix("%s", s.Error.Remedy)
}

// TaskName gives a task as users write it: "map-7", or in a pipeline "rank/map-7". stage is the ID of its stage.
func (s JobStatus) TaskName(stage JobID, task TaskID) string {
	for _, candidate := range s.Stages {
		if candidate.Job == stage {
			return candidate.Name + "/" + task.String()
		}
	}
	return task.String()
}
