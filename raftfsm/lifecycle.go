package raftfsm

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// reserve gives a job its ID and its output, or finds the job that already has its key.
func (s *State) reserve(spec wire.JobSpec, now int64) (wire.JobID, *wire.Error) {
	if job := s.JobByKey(spec.Key); job != nil {
		if job.Asked != fingerprint(spec) {
			return 0, wire.Errorf(wire.Conflict, "job %s has the key %q, but another program name, input, output or setting", job.ID, spec.Key).
				Fix("Give a different job a different --key.")
		}
		return job.ID, nil
	}
	if refusal := cmp.Or(s.checkRoomForJob(), s.checkOutputFree(spec.Output)); refusal != nil {
		return 0, refusal
	}
	if refusal := s.Pools.Admit(spec.Settings.Pool); refusal != nil {
		return 0, refusal
	}
	datasets, refusal := s.resolveDatasets(spec)
	if refusal != nil {
		return 0, refusal
	}
	s.LastJob++
	job := &Job{Job: wire.Job{ID: s.LastJob, Root: s.LastJob, Spec: spec, Datasets: datasets}, Asked: fingerprint(spec), State: wire.JobUploading, Began: now, Coverage: s.cover(spec)}
	s.Jobs = append(s.Jobs, job)
	s.jobChanged(job)
	return job.ID, nil
}

// fingerprint leaves out what may differ when the same job is submitted again by a colleague, or to a changed fleet.
func fingerprint(spec wire.JobSpec) uint64 {
	spec.User, spec.Platforms = "", nil
	return xxh3.Hash(wire.Marshal(spec))
}

func (s *State) checkRoomForJob() *wire.Error {
	unfinished := 0
	for _, job := range s.Jobs {
		if !job.State.Ended() {
			unfinished++
		}
	}
	if unfinished < wire.MaxUnfinished {
		return nil
	}
	return wire.Errorf(wire.Conflict, "the cluster has %d jobs and stages that have not ended, and takes no more above %d", unfinished, wire.MaxUnfinished).
		Fix(`Wait for some to end, or end some with "mrnode kill".`)
}

// checkOutputFree refuses an output that is, holds or lies in that of a job that has not ended.
func (s *State) checkOutputFree(output wire.Location) *wire.Error {
	if output.Scheme == wire.Client {
		return nil // equal paths may be on different machines
	}
	for _, job := range s.Jobs {
		taken := job.Spec.Output
		if job.State.Ended() || taken.Scheme != output.Scheme {
			continue
		}
		nested := wire.Within(output.Path, taken.Path) || wire.Within(taken.Path, output.Path)
		switch {
		case output.Path != taken.Path && (!nested || output.Scheme == wire.Stored):
		case job.State == wire.JobUploading:
			return wire.Errorf(wire.Conflict, "%s is reserved by an upload that has not finished", taken).
				Fix("Choose another, or wait: an upload whose client has died is dropped within a minute.")
		default:
			return wire.Errorf(wire.Conflict, "job %s is already writing to %s", job.ID, taken).
				Fix(`Choose another --output, or end that job with "mrnode kill %s".`, job.ID)
		}
	}
	if output.Scheme == wire.Stored {
		return s.checkDatasetFree(output.Path)
	}
	return nil
}

func (s *State) abandon(id wire.JobID) {
	if job := s.Job(id); job != nil && job.State == wire.JobUploading {
		s.Jobs = slices.DeleteFunc(s.Jobs, func(other *Job) bool { return other == job })
		s.jobChanged(job)
	}
}

func (s *State) submit(c Submit, now int64) *wire.Error {
	job := s.Job(c.Job)
	if job == nil {
		return LeaseLapsed(c.Job)
	}
	if job.State != wire.JobUploading || job.isPut() {
		return nil
	}
	if refusal := c.Blueprint.Check(&job.Spec); refusal != nil {
		return refusal
	}
	job.Payload, job.State, job.Began, job.Hidden = c.Payload, wire.JobQueued, now, c.Payload.Hidden
	s.addStages(job, c.Blueprint.Stages)
	return nil
}

// LeaseLapsed is the error for a job that was dropped while it was uploading.
func LeaseLapsed(id wire.JobID) *wire.Error {
	return wire.Errorf(wire.NotFound, "job %s was dropped before its upload was complete", id).Fix("Submit it again.")
}

// current returns the job of a run that has not been succeeded by a retry, or nil.
func (s *State) current(run Run) *Job {
	if job := s.Job(run.Job); job != nil && job.Run() == run {
		return job
	}
	return nil
}

func (s *State) stop(c Stop, now int64) {
	job := s.current(c.Run)
	switch {
	case job == nil || !job.Active() || job.Sealed != c.Sealed:
	case c.Error != nil:
		s.fail(job, job.inDoubt(c.Error), now)
	default:
		s.killRest(job, now)
	}
}

// fail ends a job, and with it the whole of its pipeline.
func (s *State) fail(job *Job, cause *wire.Error, now int64) {
	root := s.Job(job.Root)
	job.Error = cause
	if len(root.Earlier) > 0 {
		root.Error = wire.Errorf(cause.Code, "in %s: %s", job.Stage.Title(), cause.Message).Fix("%s", cause.Remedy)
	}
	for _, stage := range s.Pipeline(job) {
		if stage == job || stage == root {
			s.end(stage, wire.JobFailed, now)
		} else if stage.Active() {
			s.end(stage, wire.JobKilled, now)
		}
	}
}

func (s *State) killRest(job *Job, now int64) {
	for _, stage := range s.Pipeline(job) {
		if stage.Active() {
			s.end(stage, wire.JobKilled, now)
		}
	}
}

func (s *State) end(job *Job, state wire.JobState, now int64) {
	job.State, job.Ended, job.EndedIn = state, now, s.Pools.For(&job.Spec)
	s.forgetTimelines()
	if state == wire.JobSucceeded {
		job.Staged, job.Uncollected = false, job.Spec.Output.Scheme == wire.Client
	}
	if state == wire.JobSucceeded || job.Spec.Settings.Keep == 0 {
		s.forgetWork(job)
	}
	s.jobChanged(job)
}

// retry resumes a root's pipeline with its finished tasks, and a clean slate for the others.
func (s *State) retry(run Run) *wire.Error {
	job := s.current(run)
	switch {
	case job == nil || !job.Last() || !job.State.Ended():
		return nil
	case job.State == wire.JobSucceeded:
		return wire.Errorf(wire.Conflict, "job %s has succeeded", job.ID).Fix("To run it again, submit it with another --output.")
	case job.Released:
		return wire.Errorf(wire.Conflict, "job %s's program and finished work are no longer kept", job.ID).
			Fix(`Submit it again. "--set keep=24h" keeps them for longer.`)
	}
	if refusal := s.checkOutputFree(job.Spec.Output); refusal != nil {
		return refusal
	}
	for _, stage := range s.Pipeline(job) {
		if stage.State != wire.JobSucceeded {
			s.resume(stage)
		}
	}
	return nil
}

func (s *State) resume(job *Job) {
	job.Retries++
	job.Timeline.Forgotten = false
	job.State, job.Error, job.Ended = wire.JobQueued, nil, 0
	for kind := range job.Steps {
		for i := range job.Steps[kind].Tasks {
			job.Steps[kind].Tasks[i].Setbacks = nil
		}
	}
	s.jobChanged(job)
}

// set changes live settings in every stage of a pipeline that may yet run.
func (s *State) set(c Set) *wire.Error {
	job := s.Job(c.Job)
	if job == nil || job.State == wire.JobUploading {
		return UnknownJob(c.Job)
	}
	root := s.Job(job.Root)
	if root.Released {
		return wire.Errorf(wire.Conflict, "job %s has ended for good, so its settings no longer matter", root.ID)
	}
	settings := root.Spec.Settings
	for _, change := range c.Changes {
		if err := settings.Change(change.Name, change.Value); err != nil {
			return wire.AsError(err)
		}
	}
	if refusal := s.Pools.Admit(settings.Pool); refusal != nil && settings.Pool != root.Spec.Settings.Pool {
		return refusal
	}
	for _, stage := range s.Pipeline(root) {
		if !stage.Released && stage.Spec.Settings != settings {
			stage.Spec.Settings = settings
			stage.Revision++
			s.jobChanged(stage)
		}
	}
	return nil
}

// release gives up whatever is kept of an ended pipeline: its work, or its uncollected output.
func (s *State) release(run Run) {
	job := s.current(run)
	if job == nil || !s.Job(job.Root).State.Ended() {
		return
	}
	for _, stage := range s.Pipeline(job) {
		stage.Uncollected = false
		s.forgetWork(stage)
		s.jobChanged(stage)
	}
}

// forgetWork shrinks an ended job to what its status shows.
func (s *State) forgetWork(job *Job) {
	if !job.Released {
		job.Released, job.Payload, job.Plan, job.Datasets, job.Extras = true, wire.Payload{}, nil, nil, nil
		if script := job.Spec.Script; script != nil {
			job.Spec.Script = &wire.Script{Kind: script.Kind} // which still says that any node can clean up after it
		}
		job.forgetListings()
		for kind := range job.Steps {
			job.Steps[kind].Tasks = nil
		}
		if job.Staged {
			job.Steps[wire.CleanupTask] = newStep(1)
		}
	}
	if !job.Uncollected {
		job.Parts = nil
	}
	s.shelve(job)
}
