package driverhost

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"

	"mrnode/cmd/mrnode/internal/site"
	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
	"mrnode/node/words"
)

// answer does what a driver asks.
func (d *drive) answer(ctx context.Context, request driverwire.Request) (reply driverwire.Reply, err error) {
	d.failed = wire.JobStatus{}
	defer d.user.Clear() // the driver may write to the terminal
	switch {
	case request.Run != nil:
		return d.round(ctx, *request.Run)
	case request.Remove != "":
		err = d.series.Remove(ctx, request.Remove)
	default:
		reply.Path, err = d.save(ctx, request.Save)
	}
	return reply, err
}

// round runs one job, or recalls that it has run.
func (d *drive) round(ctx context.Context, round driverwire.Round) (reply driverwire.Reply, err error) {
	if round.Last && d.finished {
		return reply, wire.Errorf(wire.Invalid, "the driver called Finish twice").Fix("Use Run for every round but the last.")
	}
	d.number++
	title := fmt.Sprintf("round %d (%s)", d.number, round.Job)
	job, name, err := d.jobFor(round)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", title, err)
	}
	status, done, err := d.series.Recall(ctx, name)
	if err != nil {
		return reply, err
	}
	if !done {
		if status, err = d.runJob(ctx, name, title, job); err != nil {
			return reply, err
		}
	}
	if round.Last {
		err = d.user.Deliver(ctx, status, job)
		d.finished = err == nil
		return driverwire.Reply{Status: status}, err
	}
	if !done {
		if err := d.series.Remember(d.site.Alive, name, status); err != nil {
			return reply, err
		}
		d.say("%s succeeded in %s", title, words.Duration(status.Elapsed))
		if hasSkipped(status) { // the list goes when the round's output does
			err = d.series.TellSkipped(ctx, name, d.user.Notice)
		}
	}
	d.user.Succeeded(status)
	return driverwire.Reply{Round: name, Status: status}, err
}

func hasSkipped(round wire.JobStatus) bool {
	return round.Counter(wire.BuiltinCounters, wire.SkippedRecords)+round.Counter(wire.BuiltinCounters, wire.SkippedGroups) > 0
}

// jobFor gives a round's job, and the name by which a later run of the driver will know the round.
func (d *drive) jobFor(round driverwire.Round) (job client.Job, name string, err error) {
	own := client.ParseFiles(round.Files, nil)
	job = d.Job
	job.Files = slices.Concat(job.Files, own)
	spec := &job.Spec
	spec.Name = fmt.Sprintf("%s-%d-%s", spec.Name, d.number, round.Job)
	spec.Args = append(slices.Clip(spec.Args), driverwire.JobArgument+round.Job)
	spec.Inputs, spec.Params = nil, nil
	for _, input := range round.Inputs {
		location := d.series.Output(input.Round)
		if input.Round == "" {
			location = d.Job.Spec.Inputs[input.Given]
		}
		location.Name = input.Name
		spec.Inputs = append(spec.Inputs, location)
	}
	if err := client.ApplySettings(spec, round.Set); err != nil {
		return job, "", err
	}

	sum := sha256.New()
	round.Files = nil // they count by name and content, wherever they lie
	sum.Write(wire.Marshal(round))
	if err := client.HashFiles(sum, own); err != nil {
		return job, "", err
	}
	name = round.Job + "-" + hex.EncodeToString(sum.Sum(nil)[:8])
	if d.asked[name]++; d.asked[name] > 1 {
		name = fmt.Sprintf("%s-%d", name, d.asked[name])
	}
	if !round.Last {
		spec.Output, spec.MapOnly = d.series.Output(name), false
	}
	job.Printed = spec.Output == wire.Location{}
	job.Spec = d.site.Place(job.Spec)
	return job, name, nil
}

// runJob sees a round's job to its success. On a cluster, the job goes on unless the driver itself cancels it.
func (d *drive) runJob(ctx context.Context, name, title string, job client.Job) (wire.JobStatus, error) {
	id, err := d.series.Submit(d.site.Submitting(ctx), name, job)
	if errors.Is(err, errCancelled) { // perhaps just after the cluster took the job
		return wire.JobStatus{}, cmp.Or(d.series.Stop(d.site.Alive, name), err)
	} else if err != nil {
		return wire.JobStatus{}, site.Refuse(job.Spec.Name, err)
	}
	status, err := d.site.Wait(ctx, id, d.user.Progress)
	d.user.Clear()
	d.inFlight = false
	switch {
	case err == nil && status.State != wire.JobSucceeded:
		d.failed, err = status, d.user.Failed(title, status)
	case err == nil || d.site.Embedded():
	case errors.Is(err, errCancelled):
		d.site.Discard(id)
	default:
		d.inFlight = true
		d.say(`%s goes on as job %v; "mrnode kill %v" stops it`, title, id, id)
	}
	return status, err
}

// save writes a round's output as text to a file, and gives its path.
func (d *drive) save(ctx context.Context, round string) (path string, err error) {
	file, err := os.CreateTemp(d.dir.Path, "text-")
	if err != nil {
		return "", err
	}
	out := bufio.NewWriter(file)
	printer := client.Printer{W: out}
	return file.Name(), cmp.Or(d.series.Read(ctx, round, printer.Print), out.Flush(), file.Close())
}
