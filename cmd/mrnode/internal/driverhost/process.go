package driverhost

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
)

// driverGrace is how long a driver has to exit once it is told to.
const driverGrace = 2 * time.Second

// serve runs the driver's process and answers its requests, until it exits.
func (d *drive) serve(command context.Context) error {
	ctx, stop := context.WithCancel(command)
	defer stop()
	process, requests, replies, err := d.startProcess(ctx)
	if err != nil {
		return err
	}
	defer requests.Close()
	defer replies.Close()
	failure := d.converse(ctx, requests, replies)
	if failure != nil {
		stop()
	}
	exit := process.Wait()
	switch {
	case command.Err() != nil:
		return context.Cause(command)
	case failure != nil:
		return failure
	case exit != nil:
		return wire.Errorf(wire.Internal, "the driver %s ended: %v", d.Typed.Name, exit).Fix("Whatever it wrote is above.")
	}
	return nil
}

func (d *drive) startProcess(ctx context.Context) (process *exec.Cmd, requests, replies *os.File, err error) {
	path := filepath.Join(d.dir.Path, "driver", d.Typed.Name)
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return nil, nil, nil, err
	}
	syscall.ForkLock.RLock() // a child that was forked meanwhile would keep the file busy
	err = os.WriteFile(path, d.Binary, 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, nil, err
	}
	requests, theirRequests, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer theirRequests.Close()
	theirReplies, replies, err := os.Pipe()
	if err != nil {
		requests.Close()
		return nil, nil, nil, err
	}
	defer theirReplies.Close()

	process = exec.CommandContext(ctx, path, d.Typed.Args...)
	process.Env = append(os.Environ(), driverwire.EnvDriver+"=1")
	process.Stdin, process.Stdout, process.Stderr = os.Stdin, os.Stdout, os.Stderr
	process.ExtraFiles = []*os.File{theirReplies, theirRequests}
	process.Cancel, process.WaitDelay = func() error { return process.Process.Signal(syscall.SIGTERM) }, driverGrace
	if err := process.Start(); err != nil {
		requests.Close()
		replies.Close()
		return nil, nil, nil, wire.Errorf(wire.Invalid, "cannot start the driver: %v", err).Fix("Set TMPDIR to a directory from which programs may run.")
	}
	return process, requests, replies, nil
}

// errCancelled is the cause with which a request ends when the driver no longer wants it.
var errCancelled = errors.New("the driver cancelled the round")

// call is a request that is to be answered.
type call struct {
	driverwire.Request
	ctx context.Context
}

// converse answers requests until the driver closes its pipe, and gives the reason that it gave for failing, if any.
func (d *drive) converse(ctx context.Context, requests, replies *os.File) error {
	defer context.AfterFunc(ctx, func() { requests.Close() })()
	hello, err := wire.ReadFrame[driverwire.Hello](requests)
	if err != nil {
		return nil // it has exited, and its status says how
	}
	if hello.Version != driverwire.Version {
		return wire.Errorf(wire.Invalid, "%s speaks version %d of the drivers' protocol, and this mrnode speaks %d", d.Typed.Name, hello.Version, driverwire.Version).
			Fix("Build it with this release.")
	}
	start := driverwire.Start{Params: d.Typed.Params}
	for _, input := range d.Typed.Inputs {
		start.Inputs = append(start.Inputs, input.Name)
	}
	_ = wire.WriteFrame(replies, start) // a write fails only if the driver has gone, which the next read tells

	calls := make(chan call, 1)
	go readCalls(ctx, requests, calls)
	for call := range calls {
		if call.Fail != nil {
			return Failure{call.Fail, d.failed}
		}
		reply, err := d.answer(call.ctx, call.Request)
		if errors.Is(err, syscall.EPIPE) { // of standard output
			return err
		} else if err != nil {
			reply = driverwire.Reply{Error: wire.AsError(err)}
		}
		_ = wire.WriteFrame(replies, reply)
	}
	return nil
}

// readCalls passes on requests, each with a context that ends if the driver cancels it or goes away.
func readCalls(ctx context.Context, requests *os.File, calls chan<- call) {
	defer close(calls)
	cancel := context.CancelCauseFunc(func(error) {})
	defer func() { cancel(nil) }()
	for {
		request, err := wire.ReadFrame[driverwire.Request](requests)
		if err != nil {
			return
		}
		if request.Cancel {
			cancel(errCancelled)
			continue
		}
		cancel(nil) // the one before has been answered
		callCtx, cancelCall := context.WithCancelCause(ctx)
		cancel = cancelCall
		calls <- call{request, callCtx}
	}
}
