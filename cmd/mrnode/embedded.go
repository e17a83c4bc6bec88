package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/wire"
	"mrnode/node"
	"mrnode/node/location/s3store"
)

// runEmbedded runs a job on a node in this process. However it ends, only a whole output is left.
func (p *placeFlags) runEmbedded(cmd *cobra.Command, job client.Job) (status wire.JobStatus, err error) {
	dir, err := scratch.New()
	if err != nil {
		return status, err
	}
	defer func() { err = cmp.Or(err, dir.Remove()) }()

	job.Printed = job.Spec.Output == wire.Location{}
	job.Spec = inPlace(job.Spec, dir)
	err = withEmbedded(cmd, p.embeddedConfig(job.Spec, dir), func(alive context.Context, c *client.Client, display *progress) (err error) {
		status, err = seeThrough(alive, cmd, c, job, display)
		return err
	})
	if err != nil {
		return status, err
	}
	if status.State != wire.JobSucceeded {
		return status, quotingError{jobError(status, job.Spec.Name, ""), lastDetail(status)} // there will be no node to ask later
	}
	return status, deliverEmbedded(cmd, status, job)
}

// deliverEmbedded tells of a success on the embedded node, and prints the output if the user named no place for it.
func deliverEmbedded(cmd *cobra.Command, status wire.JobStatus, job client.Job) error {
	output := job.Spec.Output
	if !job.Printed {
		announce(status, job.Spec.Name, output.String())
		return nil
	}
	defer announceGaps(status, "")
	if err := client.TellSkipped(output.Path, notices(cmd)); err != nil {
		return err
	}
	return toStdout(cmd.Context(), func(w io.Writer) error { return client.Cat(output.Path, w) })
}

func (p *placeFlags) embeddedConfig(spec wire.JobSpec, dir *scratch.Dir) node.Config {
	config := node.Config{Dir: filepath.Join(dir.Path, "node"), Slots: p.capacity.slots, Memory: int64(p.capacity.memory), Allow: []string{"/"}}
	if spec.Uses(wire.S3) {
		config.S3 = s3store.FromEnvironment(os.Getenv)
	}
	return config
}

// inPlace adapts a job to the embedded node, which sees the user's own files and does not outlive the job.
func inPlace(spec wire.JobSpec, dir *scratch.Dir) wire.JobSpec {
	spec.Inputs = each(spec.Inputs, func(input wire.Location) wire.Location {
		if input.Scheme == wire.Each || input.Scheme == wire.S3 {
			return input
		}
		return wire.Location{Scheme: wire.InPlace, Path: input.Path, Name: input.Name}
	})
	if spec.Output.Scheme != wire.S3 {
		spec.Output = wire.Location{Scheme: wire.InPlace, Path: cmp.Or(spec.Output.Path, filepath.Join(dir.Path, "output"))}
	}
	spec.On, spec.Settings.Keep = nil, 0
	return spec
}

// withEmbedded starts a node, calls use and stops the node. The context that use gets ends if the node dies, and not at an interrupt.
func withEmbedded(cmd *cobra.Command, config node.Config, use func(alive context.Context, c *client.Client, display *progress) error) (err error) {
	display := showProgress(cmd)
	defer display.clear()
	config.Log = quietLog(display)
	if err := os.Mkdir(config.Dir, 0o700); err != nil {
		return err
	}
	n, err := node.StartEmbedded(config)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, n.Close()) }()
	c := client.Embedded(n.Dial)
	defer c.Close()

	alive, died := context.WithCancelCause(context.WithoutCancel(cmd.Context()))
	defer died(nil)
	go func() {
		select {
		case err := <-n.Fatal():
			died(err)
		case <-alive.Done():
		}
	}()
	return use(alive, c, display)
}

// seeThrough submits a job to the embedded node, and sees it to its end.
func seeThrough(alive context.Context, cmd *cobra.Command, c *client.Client, job client.Job, display *progress) (status wire.JobStatus, err error) {
	// An interrupt waits for the submission, which is quick, so that there is never a job whose ID is not known.
	id, err := c.Submit(alive, job)
	if err != nil {
		return status, refusal{job.Spec.Name, err}
	}
	ctx, interrupt := context.WithCancel(alive)
	defer interrupt()
	defer context.AfterFunc(cmd.Context(), interrupt)()
	status, err = c.Wait(ctx, id, display.job)
	if status.State != wire.JobSucceeded {
		discard(alive, c, id)
	}
	return status, err
}

// discardLimit bounds the wait for a job's staged output to be removed.
const discardLimit = 5 * time.Second

// discard kills a job, and waits until what it staged beside its output is either removed or published.
func discard(ctx context.Context, c *client.Client, id wire.JobID) {
	ctx, cancel := context.WithTimeout(ctx, discardLimit)
	defer cancel()
	_ = c.Release(ctx, id) // why the job ended is the error to tell
}

// quietLog is for a node whose ordinary doings are not the user's concern.
func quietLog(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelError}))
}
