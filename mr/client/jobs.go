package client

import (
	"context"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Jobs lists the cluster's jobs, oldest first.
func (c *Client) Jobs(ctx context.Context) ([]wire.JobStatus, error) {
	var jobs []wire.JobStatus
	for after := wire.JobID(0); ; after = jobs[len(jobs)-1].ID {
		page, err := call(ctx, c, rpc.JobsAfter, after)
		if err != nil {
			return nil, err
		}
		if jobs = append(jobs, page.Jobs...); !page.More {
			return jobs, nil
		}
	}
}

// Status describes a job.
func (c *Client) Status(ctx context.Context, job wire.JobID) (wire.JobStatus, error) {
	return call(ctx, c, rpc.Status, job)
}

// Detail describes a job with the timeline of its attempts.
func (c *Client) Detail(ctx context.Context, job wire.JobID) (wire.JobDetail, error) {
	return call(ctx, c, rpc.Detail, job)
}

// progressInterval is how long a node holds a call to Wait. The job's end cuts it short.
const progressInterval = 250 * time.Millisecond

// pollsPerGreeting is how often Wait asks for the nodes anew: a long job may outlast all that were there at its start.
const pollsPerGreeting = 20

// Wait returns as soon as job has ended, however it did. Until then progress, if set, is called a few times a second.
func (c *Client) Wait(ctx context.Context, job wire.JobID, progress func(wire.JobStatus)) (wire.JobStatus, error) {
	for polls := 1; ; polls++ {
		status, err := call(ctx, c, rpc.Wait, rpc.WaitRequest{Job: job, AtMost: progressInterval})
		if err != nil || status.State.Ended() {
			return status, err
		}
		if progress != nil {
			progress(status)
		}
		if polls%pollsPerGreeting == 0 {
			if peers, err := call(ctx, c, rpc.Addresses, rpc.None{}); err == nil {
				c.route.learn(peers)
			}
		}
	}
}

// Kill stops a job, unless it has ended or its output is sealed, and describes it afterwards.
func (c *Client) Kill(ctx context.Context, job wire.JobID) (wire.JobStatus, error) {
	return call(ctx, c, rpc.Kill, rpc.KillRequest{Job: job})
}

// Discard is [Client.Kill], and also gives up whatever the cluster keeps of the job for a retry or for a client.
func (c *Client) Discard(ctx context.Context, job wire.JobID) (wire.JobStatus, error) {
	return call(ctx, c, rpc.Kill, rpc.KillRequest{Job: job, Discard: true})
}

// Release is [Client.Discard], but returns only once what the job staged beside its output is either removed or published.
func (c *Client) Release(ctx context.Context, job wire.JobID) error {
	status, err := c.Discard(ctx, job)
	for pause := time.Millisecond; err == nil && (status.Retryable || status.Staged || !status.State.Ended()); pause = min(2*pause, progressInterval) {
		if !sleep(ctx, pause) {
			return context.Cause(ctx)
		}
		status, err = c.Status(ctx, job)
	}
	return err
}

// KillTask stops the running attempts of a task such as "map-7". The task runs again, and the kill does not count
// against it. A pipeline's task is "STAGE/map-7", unless only one stage is running a task of that name.
func (c *Client) KillTask(ctx context.Context, job wire.JobID, name string) error {
	stage, task, err := ParseTask(name)
	if err != nil {
		return err
	}
	status, err := c.Status(ctx, job)
	if err != nil {
		return err
	}
	status.Failures = nil // only a stage that is running the task can be meant
	if job, _, err = status.FindTask(job, stage, &task); err != nil {
		return err
	}
	_, err = call(ctx, c, rpc.KillTask, rpc.KillTaskRequest{Job: job, Task: task})
	return err
}

// Set changes settings of a job that has not succeeded, all or none, and describes it afterwards. Each change
// is NAME=VALUE, such as "priority=high", "pool=batch", "max-slots=4" or "paused=true".
func (c *Client) Set(ctx context.Context, job wire.JobID, changes ...string) (wire.JobStatus, error) {
	params, err := parseSettings(changes)
	if err != nil {
		return wire.JobStatus{}, err
	}
	return call(ctx, c, rpc.Set, rpc.SetRequest{Job: job, Changes: params})
}

// CheckChanges reports why [Client.Set] would refuse some changes, whatever the job.
func CheckChanges(changes ...string) error {
	params, err := parseSettings(changes)
	if err != nil {
		return err
	}
	for _, param := range params {
		if err := new(wire.Settings).Change(param.Name, param.Value); err != nil {
			return err
		}
	}
	return nil
}

// Retry resumes a failed or killed job with the work that it had finished.
func (c *Client) Retry(ctx context.Context, job wire.JobID) (wire.JobStatus, error) {
	return call(ctx, c, rpc.Retry, job)
}
