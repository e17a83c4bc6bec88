package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
)

// Job is a job that is ready to submit. A [Request] is the easier way to describe one. Spec.User is by default the login name.
type Job struct {
	Spec     wire.JobSpec
	Programs [][]byte // an executable for each of Spec.Platforms
	Files    []File
	Printed  bool     // its output will only be printed, wherever it is written, so side outputs would be lost
	Progress Progress // of the upload of the input on this machine
}

// Submit uploads a job and returns its ID once the cluster has it safe. If a job with the same
// Spec.Key is there already, that job's ID is returned and nothing is uploaded.
//
// On error there is no job, unless the answer to the very last call was what got lost.
func (c *Client) Submit(ctx context.Context, job Job) (wire.JobID, error) {
	id, _, err := c.submit(ctx, job)
	return id, err
}

// submit also reports whether the key's job was there already.
func (c *Client) submit(ctx context.Context, job Job) (id wire.JobID, repeat bool, err error) {
	spec := job.Spec
	spec.User = cmp.Or(spec.User, loginName())
	resources, err := listResources(job.Files)
	if err != nil {
		return 0, false, err
	}
	inputs, refusal := checkLocal(spec)
	if comesBack(spec.Output) { // whoever collects it may be in another directory
		if spec.Output.Path, err = filepath.Abs(spec.Output.Path); err != nil {
			return 0, false, err
		}
	}
	if spec.Key == "" {
		// With a key, what is in the way may be the output of the job that is being repeated.
		if refusal != nil {
			return 0, false, refusal
		}
		spec.Key = rand.Text()
	}
	reserved, err := call(ctx, c, rpc.Reserve, spec)
	if err != nil {
		return 0, false, err
	}
	if reserved.State != wire.JobUploading {
		return reserved.ID, true, nil
	}

	if refusal != nil {
		c.abandon(ctx, reserved.ID)
		return 0, false, refusal
	}
	err = c.whileLeased(ctx, reserved.ID, func(ctx context.Context) error {
		return c.deliver(ctx, reserved.ID, job, resources, inputs)
	})
	// Another client with the same key may have won, and the job may even have ended and refused this upload.
	if err != nil && (job.Spec.Key == "" || !c.acknowledged(ctx, reserved.ID)) {
		c.abandon(ctx, reserved.ID)
		return 0, false, err
	}
	return reserved.ID, false, nil
}

// abandon drops an upload, even if ctx has ended.
func (c *Client) abandon(ctx context.Context, id wire.JobID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.limits.parting)
	defer cancel()
	_, _ = call(ctx, c, rpc.Abandon, id) // failing that, the lease runs out
}

func (c *Client) acknowledged(ctx context.Context, job wire.JobID) bool {
	_, err := c.Status(ctx, job)
	return err == nil
}

// localInputs are a job's inputs that lie on this machine.
type localInputs struct {
	files    []wire.PackedFile
	listings []wire.Listing // for each of the job's inputs
}

// checkLocal lists the inputs that lie on this machine, and checks an output that is to come back to it.
func checkLocal(spec wire.JobSpec) (localInputs, error) {
	inputs := localInputs{listings: make([]wire.Listing, len(spec.Inputs))}
	for i, input := range spec.Inputs {
		if input.Scheme != wire.Client {
			continue
		}
		sieve := files.NewSieve(spec.Settings)
		listed, err := files.List(input.Path, sieve)
		if err != nil {
			return inputs, err
		}
		inputs.listings[i] = wire.Listing{Files: len(listed), Hidden: sieve.Hidden()}
		for _, file := range listed {
			inputs.files = append(inputs.files, wire.PackedFile{Input: i, Name: file.Path, Size: file.Size})
			inputs.listings[i].Bytes += file.Size
		}
	}
	if comesBack(spec.Output) {
		return inputs, files.CheckOutput(spec.Output.Path)
	}
	return inputs, nil
}

// comesBack reports whether output is a directory on this machine.
func comesBack(output wire.Location) bool { return output.Scheme == wire.Client && output.Path != "" }

// whileLeased runs work while it renews job's lease, and stops it if the lease is lost.
func (c *Client) whileLeased(ctx context.Context, job wire.JobID, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for sleep(ctx, c.limits.renewal) {
			if _, err := call(ctx, c, rpc.Renew, job); err != nil {
				cancel(err)
			}
		}
	}()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// deliver uploads a reserved job's program, resources and inputs, and queues it.
// The program is asked for its blueprint while the input is on its way, so a refusal does not wait for that.
func (c *Client) deliver(ctx context.Context, id wire.JobID, job Job, resources []resource, inputs localInputs) error {
	var described rpc.Submission
	var input wire.Blob
	uploads, uploading := errgroup.WithContext(ctx)
	uploads.Go(func() (err error) {
		described, err = c.describe(uploading, id, job.Programs, resources)
		if err == nil && job.Printed {
			job.Spec.Output = wire.Location{}
			if refusal := described.Blueprint.Check(&job.Spec); refusal != nil {
				return refusal
			}
		}
		return err
	})
	if len(inputs.files) > 0 {
		uploads.Go(func() error {
			pack, err := c.pack(uploading, wire.Owner{Job: id, Purpose: wire.ForInput}, inputs.files, job.Progress)
			if err != nil {
				return err
			}
			input, err = blob.Save(uploading, chunks{c}, wire.Owner{Job: id, Purpose: wire.ForControl}, pack)
			return err
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	described.Payload.Upload = input
	for _, listing := range inputs.listings {
		described.Payload.Hidden += listing.Hidden
	}
	_, err := call(ctx, c, rpc.Submit, described)
	return err
}

// describe uploads a reserved job's programs and resources, and has a node ask the program for its blueprint.
func (c *Client) describe(ctx context.Context, id wire.JobID, programs [][]byte, resources []resource) (rpc.Submission, error) {
	control := wire.Owner{Job: id, Purpose: wire.ForControl}
	s := rpc.Submission{Job: id, Payload: wire.Payload{Programs: make([]wire.Blob, len(programs))}}
	uploads, uploading := errgroup.WithContext(ctx)
	for i, program := range programs {
		uploads.Go(func() (err error) {
			s.Payload.Programs[i], err = blob.WriteBytes(uploading, reusing{chunks{c}}, control, program)
			return err
		})
	}
	uploads.Go(func() (err error) {
		s.Payload.Resources, err = c.sendResources(uploading, control, resources)
		return err
	})
	if err := uploads.Wait(); err != nil {
		return s, err
	}
	err := c.persist(ctx, c.limits.chunk, func(ctx context.Context, addr string) (err error) { // the node has to fetch all that
		s.Blueprint, err = rpc.Describe.Call(ctx, c.rpc, addr, s)
		return err
	})
	return s, err
}
