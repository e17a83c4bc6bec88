package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/driverhost"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// driverFlags say what a driver does with the rounds that it finished before.
type driverFlags struct{ resume, restart bool }

func (f *driverFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.resume, "resume", false, "a driver keeps its finished rounds, even though its program, parameters or input have changed")
	cmd.Flags().BoolVar(&f.restart, "restart", false, "a driver drops its finished rounds, and starts from the first")
}

func (f *driverFlags) check(name string, isDriver, detach bool) error {
	switch {
	case f.resume && f.restart:
		return misuse("Leave out one or the other.", "--resume keeps a driver's rounds, and --restart drops them")
	case !isDriver && (f.resume || f.restart):
		return misuse(`"mrnode retry" resumes a single job.`, "--resume and --restart are for drivers, and %s is not one", name)
	case isDriver && detach:
		return misuse("Leave it out. If the command is stopped, typing it again goes on from there.", "%s is a driver, whose loop runs in this command, so it cannot be detached", name)
	}
	return nil
}

// drive runs a driver's loop here, and its rounds at the session's site.
func (s *session) drive(ctx context.Context, driver driverhost.Driver) error {
	driver.Job.Progress = s.display.transfer("upload")
	s.display.begin()
	err := driverhost.Run(ctx, driver, s.Site, driverUser{s})
	if failure, ok := errors.AsType[driverhost.Failure](err); ok {
		return quotingError{err, lastDetail(failure.Round)}
	}
	return err
}

// driverUser shows a driver's rounds as single jobs are shown.
type driverUser struct{ s *session }

func (u driverUser) Notice(message string)          { u.s.display.notice(message) }
func (u driverUser) Progress(round wire.JobStatus)  { u.s.display.job(round) }
func (u driverUser) Clear()                         { u.s.display.clear() }
func (u driverUser) Succeeded(round wire.JobStatus) { announceGaps(round, "") }

func (u driverUser) Failed(title string, round wire.JobStatus) error {
	if u.s.Embedded() {
		return jobError(round, title, "")
	}
	return jobError(round, fmt.Sprintf("%s, job %v,", title, round.ID), clusterAdvice(round))
}

func (u driverUser) Deliver(ctx context.Context, round wire.JobStatus, job client.Job) error {
	if u.s.Embedded() {
		return u.s.deliverEmbedded(ctx, round, job)
	}
	return conclude(ctx, u.s.Client, u.s.display, round, delivery{required: job.Printed})
}
