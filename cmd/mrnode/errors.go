package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/site"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// Exit statuses other than 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

// errLogged ends a command that has already said why it failed.
var errLogged = errors.New("the log has the reason")

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// misuse makes a usage error. With no remedy, the user is pointed to the command's help.
func misuse(remedy, format string, args ...any) error {
	return usageError{wire.Errorf(wire.Invalid, format, args...).Fix("%s", remedy)}
}

// exitError chooses the exit status of an error, even of one that is of usage.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// quotingError carries another program's output, to be shown between the message and the remedy.
type quotingError struct {
	error
	output string
}

func (e quotingError) Unwrap() error { return e.error }

// report prints a command's error and gives the exit status.
func report(cmd *cobra.Command, err error) int {
	worded, status := wire.AsError(err), exitFailed
	if _, ok := errors.AsType[usageError](err); ok || worded.Code == wire.Misused {
		status = exitUsage
		// Cobra appends its suggestions for a mistyped command as lines of their own.
		if message, suggestions, ok := strings.Cut(worded.Message, "\n\nDid you mean this?"); ok {
			worded.Message = message
			worded.Remedy = "Did you mean " + strings.Join(strings.Fields(suggestions), " or ") + "?"
		}
		if worded.Remedy == "" {
			worded.Remedy = fmt.Sprintf(`"%s --help" shows how to use it.`, cmd.CommandPath())
		}
	}
	if chosen, ok := errors.AsType[exitError](err); ok {
		status = chosen.status
	}
	if _, ok := errors.AsType[site.Refusal](err); ok { // it may end in what the program wrote as it crashed
		first, rest, _ := strings.Cut(worded.Message, "\n")
		worded.Message, err = first, quotingError{err, rest}
	}
	if failed, ok := errors.AsType[client.BuildError](err); ok {
		err = quotingError{err, failed.Output}
	}
	say("%s", worded.Message)
	if quoting, ok := errors.AsType[quotingError](err); ok {
		writeIndented(os.Stderr, "    ", quoting.output)
	}
	writeIndented(os.Stderr, "  ", worded.Remedy)
	return status
}
