// Package site is where a command's jobs run: on a cluster, or on a node that is embedded in the command.
//
// A cluster's jobs outlive the command. The embedded node's do not, so however they end, only a whole output is left.
package site

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// TidyLimit bounds the wait for what a job leaves behind to be removed.
const TidyLimit = 5 * time.Second

// Site is a cluster or an embedded node.
type Site struct {
	Client *client.Client
	// Alive is for calls that must not be left half done. On the embedded node it outlasts an interrupt, and ends if the node dies.
	Alive context.Context

	node *embedded // nil on a cluster
}

// Cluster gives the site that c talks to. Closing it closes c.
func Cluster(ctx context.Context, c *client.Client) *Site { return &Site{Client: c, Alive: ctx} }

// Embedded reports whether the site is a node in this process.
func (s *Site) Embedded() bool { return s.node != nil }

// Stop ends all use of the site, but keeps an output that [Site.Place] chose the place for.
func (s *Site) Stop() error {
	s.Client.Close()
	if s.node == nil {
		return nil
	}
	return s.node.stop()
}

// Close stops the site if need be, and removes all that the embedded node kept.
func (s *Site) Close() error {
	err := s.Stop()
	if s.node != nil {
		return cmp.Or(err, s.node.dir.Remove())
	}
	return err
}

// Equip gives a job its program, built for the site's nodes.
func (s *Site) Equip(ctx context.Context, job *client.Job, program *client.Program) error {
	if s.node == nil {
		return s.Client.Equip(ctx, job, program)
	}
	if _, err := program.Binary(ctx, client.ThisPlatform); err != nil { // it may be another platform's
		return err
	}
	return program.Equip(ctx, job)
}

// Place adapts a job to the site.
func (s *Site) Place(spec wire.JobSpec) wire.JobSpec {
	if s.node == nil {
		return spec
	}
	return s.node.place(spec)
}

// Survey says what a job would read, or why it would be refused.
func (s *Site) Survey(ctx context.Context, spec wire.JobSpec) (wire.Survey, error) {
	return s.Client.Survey(ctx, s.Place(spec))
}

// Submitting gives the context in which to submit a job. On the embedded node an interrupt
// waits for the submission, which is quick, so that there is never a job whose ID is not known.
func (s *Site) Submitting(ctx context.Context) context.Context {
	if s.node == nil {
		return ctx
	}
	return s.Alive
}

// Wait returns when a job has ended, or ctx has. On the embedded node, a job that has not succeeded by then is discarded.
func (s *Site) Wait(ctx context.Context, id wire.JobID, progress func(wire.JobStatus)) (wire.JobStatus, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.Alive, func() { cancel(context.Cause(s.Alive)) })()
	status, err := s.Client.Wait(ctx, id, progress)
	if s.node != nil && status.State != wire.JobSucceeded {
		s.Discard(id)
	}
	return status, err
}

// Discard kills a job, and waits until what it staged beside its output is either removed or published.
func (s *Site) Discard(id wire.JobID) {
	ctx, cancel := context.WithTimeout(s.Alive, TidyLimit)
	defer cancel()
	_ = s.Client.Release(ctx, id) // why the job ended is the error to tell
}

// Refusal is why a job was not submitted.
type Refusal struct {
	name  string
	cause error
}

// Refuse gives the [Refusal] of the job of that name.
func Refuse(name string, cause error) error { return Refusal{name, cause} }

func (r Refusal) Error() string { return fmt.Sprintf("cannot submit %q: %v", r.name, r.cause) }
func (r Refusal) Unwrap() error { return r.cause }
