// Package driverhost runs a driver: a program whose loop runs beside the command, and asks it for one job after another.
//
// Finished rounds are kept in a [client.Series], so a driver that is started again goes on after them.
package driverhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"mrnode/cmd/mrnode/internal/site"
	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// Driver is a program of package mrnode/mr/driver, with what the user gave it.
type Driver struct {
	Binary []byte       // for this machine
	Typed  wire.JobSpec // as the user gave it
	Job    client.Job   // the same with standard input saved; each round is a variation on it

	Resume  bool // finished rounds count, even if what they rest on has changed
	Restart bool // they are dropped
}

// User is whoever typed the command.
type User interface {
	Notice(message string)
	// Progress shows how a round goes, until Clear leaves the terminal to the driver.
	Progress(round wire.JobStatus)
	Clear()
	// Succeeded tells what a round has left out, if anything.
	Succeeded(round wire.JobStatus)
	// Failed words the end of a round that did not succeed.
	Failed(title string, round wire.JobStatus) error
	// Deliver hands over the output of the last round.
	Deliver(ctx context.Context, round wire.JobStatus, job client.Job) error
}

// Failure is the reason that a driver gave for failing.
type Failure struct {
	error
	Round wire.JobStatus // if the last thing that it asked for was a round that failed
}

func (f Failure) Unwrap() error { return f.error }

// drive is one run of a driver.
type drive struct {
	Driver
	site   *site.Site
	user   User
	dir    *scratch.Dir
	series *client.Series

	asked    map[string]int // how often each round was
	number   int            // of the latest round
	inFlight bool           // a round may be running on the cluster
	finished bool           // the user's output is written
	failed   wire.JobStatus // the latest round, if it failed
}

// Run sees a driver's loop to its end. Its rounds are kept unless it succeeds, or none has finished.
func Run(ctx context.Context, driver Driver, at *site.Site, user User) (err error) {
	d := &drive{Driver: driver, site: at, user: user, asked: make(map[string]int)}
	if d.dir, err = scratch.New(); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.dir.Remove()) }()
	if err := d.open(ctx); err != nil {
		return err
	}
	defer d.series.Close()
	err = d.serve(ctx)
	user.Clear()
	if err == nil && !d.finished && d.Typed.Output != (wire.Location{}) {
		err = wire.Errorf(wire.Invalid, "%s ended without writing %v", d.Typed.Name, d.Typed.Output).Fix("A driver writes its output with Finish.")
	}
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return cmp.Or(d.series.Clear(at.Alive), err)
	}
	if d.series.Finished() == 0 && !d.inFlight {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), site.TidyLimit)
		defer cancel()
		_ = d.series.Clear(ctx) // the first error is the one to tell
	} else {
		d.say("%s kept in %v; the same command goes on from there", words.Plural(d.series.Finished(), "finished round"), d.series)
	}
	return err
}

func (d *drive) say(format string, args ...any) { d.user.Notice(fmt.Sprintf(format, args...)) }

// open finds the rounds that this command finished before, if it was stopped.
func (d *drive) open(ctx context.Context) error {
	basis, err := d.basis(ctx)
	if err != nil {
		return site.Refuse(d.Typed.Name, err)
	}
	if d.series, err = d.openSeries(ctx, basis); err != nil {
		return err
	}
	if err := d.settle(ctx); err != nil {
		d.series.Close()
		return err
	}
	return nil
}

func (d *drive) settle(ctx context.Context) error {
	finished := d.series.Finished()
	switch {
	case finished > 0 && d.series.Stale() && !d.Resume && !d.Restart:
		return wire.Errorf(wire.Conflict, "%s finished %s before, but its program, parameters, files or input have changed since", d.Typed.Name, words.Plural(finished, "round")).
			Fix("Add --restart to drop them, or --resume to go on from them all the same. They are in %v.", d.series)
	case finished > 0 && !d.Restart:
		d.say("%s goes on after %s", d.Typed.Name, words.Plural(finished, "finished round"))
		return nil
	}
	// The output is written last, which is too late to find it in the way.
	if _, err := d.site.Survey(ctx, d.Job.Spec); err != nil {
		return site.Refuse(d.Typed.Name, err)
	}
	if d.Restart || d.series.Stale() {
		return d.series.Clear(ctx)
	}
	return nil
}
