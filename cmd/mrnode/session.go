package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"mrnode/cmd/mrnode/internal/site"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// session is a command's use of the site where its jobs run.
type session struct {
	*site.Site
	display *progress
	detach  bool
}

// launch runs a job, shows its progress, delivers its output and tells of its success. It gives the job's last
// status even if the job failed, which is an error too. Detached, it prints the job's ID, and the status has
// only that. If the job never started the error is a [site.Refusal].
func (s *session) launch(ctx context.Context, job client.Job) (wire.JobStatus, error) {
	s.display.begin()
	if s.Embedded() {
		return s.runEmbedded(ctx, job)
	}
	job.Progress = s.display.transfer("upload")
	id, err := s.Client.Submit(ctx, job)
	s.display.clear()
	if err != nil {
		return wire.JobStatus{}, site.Refuse(job.Spec.Name, err)
	}
	if s.detach {
		_, err := fmt.Println(id)
		if s.display.terminal && job.Spec.Output.Scheme == wire.Client {
			say(`the cluster keeps the output until "mrnode wait %v" brings it back`, id)
		}
		return wire.JobStatus{ID: id}, err
	}
	say("job %v is submitted", id)
	// A repeated --key must not pass off an empty standard output as the result.
	return follow(ctx, s.Client, s.display, id, delivery{required: job.Spec.Output.Path == ""})
}

func (s *session) runEmbedded(ctx context.Context, job client.Job) (status wire.JobStatus, err error) {
	job.Printed = job.Spec.Output == wire.Location{}
	job.Spec = s.Place(job.Spec)
	id, err := s.Client.Submit(s.Submitting(ctx), job)
	if err != nil {
		return status, site.Refuse(job.Spec.Name, err)
	}
	status, err = s.Wait(ctx, id, s.display.job)
	s.display.clear()
	if err := cmp.Or(err, s.Stop()); err != nil { // a pager may hold up the output for long
		return status, err
	}
	if status.State != wire.JobSucceeded {
		return status, quotingError{jobError(status, job.Spec.Name, ""), lastDetail(status)} // there is no node to ask later
	}
	return status, s.deliverEmbedded(ctx, status, job)
}

// deliverEmbedded tells of a success on the embedded node, and prints the output if the user named no place for it.
func (s *session) deliverEmbedded(ctx context.Context, status wire.JobStatus, job client.Job) error {
	output := job.Spec.Output
	if !job.Printed {
		announce(status, job.Spec.Name, output.String())
		return nil
	}
	defer announceGaps(status, "")
	if err := client.TellSkipped(output.Path, s.display.notice); err != nil {
		return err
	}
	return toStdout(ctx, func(w io.Writer) error { return client.Cat(output.Path, w) })
}
