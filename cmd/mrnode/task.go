package main

import (
	"errors"
	"os"

	"mrnode/mr/shell"
	"mrnode/mr/stream"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// serveScripts runs the tasks of a job of commands, and exits, if a node started this process for that.
func serveScripts() {
	err := taskwire.Serve(shell.Dispatch(func(script wire.Script) (taskwire.Engine, error) {
		switch script.Kind {
		case shell.Kind:
			return shell.Open(script.Body)
		case stream.Kind:
			return stream.Open(script.Body)
		}
		return nil, wire.Errorf(wire.Invalid, "this node cannot run a job of the kind %.40q", script.Kind).
			Fix("Use the same release of mrnode to submit a job as to run the nodes.")
	}))
	if !errors.Is(err, taskwire.ErrNotATask) {
		say("%v", err)
		os.Exit(exitFailed)
	}
}
