package client

import (
	"context"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Jobs lists the cluster's jobs, oldest first.
func (c *Client) Jobs(ctx context.Context) ([]wire.JobStatus, error) {
	return call(ctx, c, rpc.Jobs, rpc.None{})
}

// Status describes a job.
func (c *Client) Status(ctx context.Context, job wire.JobID) (wire.JobStatus, error) {
	return call(ctx, c, rpc.Status, job)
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

// KillTask stops a task's running attempts. The task runs again, and the kill does not count against it.
func (c *Client) KillTask(ctx context.Context, job wire.JobID, task wire.TaskID) error {
	_, err := call(ctx, c, rpc.KillTask, rpc.KillTaskRequest{Job: job, Task: task})
	return err
}

// Retry resumes a failed or killed job with the work that it had finished.
func (c *Client) Retry(ctx context.Context, job wire.JobID) (wire.JobStatus, error) {
	return call(ctx, c, rpc.Retry, job)
}
