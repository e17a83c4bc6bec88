package api

import (
	"context"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

// read calls f on state that is current as of this call. A deposed leader that does not know it yet gives an error.
func read[Reply any](ctx context.Context, c *coordinator.Coordinator, f func(*coordinator.Core, *raftfsm.State) (Reply, error)) (Reply, error) {
	var reply Reply
	if err := c.Confirm(ctx); err != nil {
		return reply, err
	}
	err := c.Do(func(core *coordinator.Core, state *raftfsm.State) (err error) {
		reply, err = f(core, state)
		return err
	})
	return reply, err
}

// readJob is read for the root of a job that has been acknowledged.
func readJob[Reply any](ctx context.Context, c *coordinator.Coordinator, id wire.JobID, f func(*raftfsm.State, *raftfsm.Job) (Reply, error)) (Reply, error) {
	return read(ctx, c, func(_ *coordinator.Core, state *raftfsm.State) (none Reply, _ error) {
		job := state.Job(id)
		if job == nil || job.State == wire.JobUploading {
			return none, raftfsm.UnknownJob(id)
		}
		return f(state, state.Job(job.Root))
	})
}

func currentRun(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (raftfsm.Run, error) {
	return readJob(ctx, c, id, func(_ *raftfsm.State, job *raftfsm.Job) (raftfsm.Run, error) { return job.Run(), nil })
}

func jobsAfter(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (rpc.JobPage, error) {
	all, err := read(ctx, c, func(core *coordinator.Core, _ *raftfsm.State) ([]wire.JobStatus, error) { return core.Jobs(), nil })
	return pageAfter(all, id), err
}

// pageSize is the bytes at which a page of jobs ends. One job takes little more than [wire.MaxSpecSize].
const pageSize = 4 << 20

func pageAfter(jobs []wire.JobStatus, id wire.JobID) rpc.JobPage {
	jobs = slices.DeleteFunc(jobs, func(job wire.JobStatus) bool { return job.ID <= id })
	n := 0
	for size := 0; n < len(jobs) && size < pageSize; n++ {
		size += len(wire.Marshal(jobs[n]))
	}
	return rpc.JobPage{Jobs: jobs[:n], More: n < len(jobs)}
}

func status(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (wire.JobStatus, error) {
	if _, err := currentRun(ctx, c, id); err != nil {
		return wire.JobStatus{}, err
	}
	return c.Await(ctx, id, 0)
}

// wait writes nothing to the log, so that progress bars cost no disk. Only a job's absence must be proved current.
func wait(ctx context.Context, c *coordinator.Coordinator, request rpc.WaitRequest) (wire.JobStatus, error) {
	reply, err := c.Await(ctx, request.Job, min(request.AtMost, time.Minute))
	if wire.HasCode(err, wire.NotFound) {
		return status(ctx, c, request.Job)
	}
	return reply, err
}

func kill(ctx context.Context, c *coordinator.Coordinator, request rpc.KillRequest) (wire.JobStatus, error) {
	run, err := currentRun(ctx, c, request.Job)
	if err != nil {
		return wire.JobStatus{}, err
	}
	commands := []raftfsm.Command{{Stop: &raftfsm.Stop{Run: run}}}
	if request.Discard {
		commands = append(commands, raftfsm.Command{Release: &run})
	}
	if _, err := c.Commit(ctx, commands...); err != nil {
		return wire.JobStatus{}, err
	}
	return c.Await(ctx, request.Job, 0)
}

func killTask(_ context.Context, c *coordinator.Coordinator, request rpc.KillTaskRequest) (rpc.None, error) {
	return rpc.None{}, c.Do(func(core *coordinator.Core, _ *raftfsm.State) error { return core.KillTask(request.Job, request.Task) })
}

func set(ctx context.Context, c *coordinator.Coordinator, request rpc.SetRequest) (wire.JobStatus, error) {
	// What the log would refuse by its text alone stays out of it, however long that is.
	settings := wire.DefaultSettings()
	for _, change := range request.Changes {
		if err := settings.Change(change.Name, change.Value); err != nil {
			return wire.JobStatus{}, err
		}
	}
	if _, err := c.Commit(ctx, raftfsm.Command{Set: &raftfsm.Set{Job: request.Job, Changes: request.Changes}}); err != nil {
		return wire.JobStatus{}, err
	}
	return c.Await(ctx, request.Job, 0)
}

func retry(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (wire.JobStatus, error) {
	run, err := currentRun(ctx, c, id)
	if err == nil {
		_, err = c.Commit(ctx, raftfsm.Command{Retry: &run})
	}
	if err != nil {
		return wire.JobStatus{}, err
	}
	return c.Await(ctx, id, 0)
}

func (s *Server) result(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (wire.Manifest, error) {
	return readJob(ctx, c, id, func(state *raftfsm.State, job *raftfsm.Job) (wire.Manifest, error) {
		if !job.Uncollected {
			return wire.Manifest{}, wire.Errorf(wire.NotFound, "the cluster holds no output of job %s", id).
				Fix(`It may have been collected already. "mrnode status %s" shows where it went.`, id)
		}
		return state.Manifest(job, s.Cluster), nil
	})
}

func collect(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (rpc.None, error) {
	var commands []raftfsm.Command
	err := c.Do(func(_ *coordinator.Core, state *raftfsm.State) error {
		if job := state.Job(id); job != nil && job.Uncollected {
			commands = append(commands, raftfsm.Command{Release: new(job.Run())})
		}
		return nil
	})
	if len(commands) > 0 {
		_, err = c.Commit(ctx, commands...)
	}
	return rpc.None{}, err
}
