package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"mrnode/mr/wire"
	"mrnode/mr/wire/driverwire"
)

var errAbandoned = errors.New("the mrnode command that started this driver has ended")

// link is the pipes to the mrnode command.
type link struct {
	requests *os.File
	replies  chan driverwire.Reply // closed when the command has gone
}

// openLink greets the command. The context ends when that goes away.
func openLink() (context.Context, *link, driverwire.Start, error) {
	// Neither the variable nor the descriptors are for this process's children.
	os.Unsetenv(driverwire.EnvDriver)
	syscall.CloseOnExec(driverwire.RepliesFD)
	syscall.CloseOnExec(driverwire.RequestsFD)
	replies := os.NewFile(driverwire.RepliesFD, "replies")
	l := &link{requests: os.NewFile(driverwire.RequestsFD, "requests"), replies: make(chan driverwire.Reply, 1)}
	if err := wire.WriteFrame(l.requests, driverwire.NewHello()); err != nil {
		return nil, nil, driverwire.Start{}, fmt.Errorf("greet mrnode: %w", err)
	}
	start, err := wire.ReadFrame[driverwire.Start](replies)
	if err != nil {
		return nil, nil, start, fmt.Errorf("hear from mrnode: %w", err)
	}
	ctx, abandoned := context.WithCancelCause(context.Background())
	go func() {
		defer close(l.replies)
		defer abandoned(errAbandoned)
		for {
			reply, err := wire.ReadFrame[driverwire.Reply](replies)
			if err != nil {
				return
			}
			l.replies <- reply
		}
	}()
	return ctx, l, start, nil
}

func (l *link) send(request driverwire.Request) error { return wire.WriteFrame(l.requests, request) }

// call makes one request. If ctx ends, it has the command stop that, and waits until it has.
func (l *link) call(ctx context.Context, request driverwire.Request) (reply driverwire.Reply, err error) {
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	if err := l.send(request); err != nil {
		return reply, fmt.Errorf("ask mrnode: %w", err)
	}
	var answered bool
	select {
	case reply, answered = <-l.replies:
	case <-ctx.Done():
		_ = l.send(driverwire.Request{Cancel: true}) // if the command has gone, the replies end
		reply, answered = <-l.replies
	}
	switch {
	case !answered:
		return reply, errAbandoned
	case reply.Error == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	}
	return reply, reply.Error
}
