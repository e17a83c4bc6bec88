package main

import (
	"github.com/spf13/cobra"

	"mrnode/mr/wire"
)

// shellFlags describe a job of commands.
type shellFlags struct{}

func (f *shellFlags) add(*cobra.Command) {}

// given reports whether any of the flags is, so that the job takes no PROGRAM.
func (f *shellFlags) given(*cobra.Command) bool { return false }

// describe gives spec its name and its script. Any error is one of usage.
func (f *shellFlags) describe(*cobra.Command, *wire.JobSpec) error { return nil }
