package command

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

const (
	// pipeSize keeps 64 slots well within the 64 MiB of pipes that Linux allows a user.
	pipeSize = 256 << 10
	// smallWrite is the size below which writes are gathered.
	smallWrite = pipeSize / 4
	// watchInterval is how often a silent command is checked for having read some of what waits in its pipe.
	watchInterval = 200 * time.Millisecond

	// A command that reads and writes a few KiB at a time would wake us for each. Once it has done so
	// steadyTrickle times in a row, it gets a head start that is too short for it to fill or empty a pipe.
	trickle       = pipeSize / 8
	steadyTrickle = 16
	headStart     = 250 * time.Microsecond
)

// ErrStoppedReading is what [Process.Write] returns once the command takes no more. It is no failure.
var ErrStoppedReading = errors.New("the command has stopped reading")

// Process is a running command. It is for one goroutine, and must be closed.
type Process struct {
	options Options
	stdin   descriptor
	stdout  descriptor
	stderr  *stderrReader
	ended   descriptor // hangs up when the command has ended
	theirs  streams
	cancel  context.CancelFunc
	result  chan error

	*buffers
	unread   int // in the pipe to the command, when it was last watched
	moved    int // in either direction, since the last wait
	trickles int // waits in a row after which little moved
	err      error
}

type buffers struct {
	pending []byte // for standard input
	output  []byte // the start of a line
}

// spareBuffers make a task of one line cheap.
var spareBuffers = sync.Pool{New: func() any {
	return &buffers{pending: make([]byte, 0, 2*smallWrite), output: make([]byte, 0, pipeSize)}
}}

// Start runs a command in the working directory.
func Start(c Command, o Options) (*Process, error) {
	p := &Process{options: o, stderr: newStderrReader(o), result: make(chan error, 1)}
	var pipes pipeMaker
	p.stdin, p.theirs.in = pipes.toCommand(pipeSize)
	p.stdout, p.theirs.out = pipes.fromCommand(pipeSize)
	p.stderr.pipe, p.theirs.err = pipes.fromCommand(0)
	ended, running := pipes.fromCommand(0)
	p.ended = ended
	if pipes.err != nil {
		p.closePipes()
		p.theirs.close()
		running.Close()
		return nil, pipes.err
	}
	p.buffers = spareBuffers.Get().(*buffers)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	go func() {
		p.result <- c.run(ctx, o.Env, p.theirs, p.stderr)
		running.Close()
		<-ctx.Done()
		p.theirs.close()
	}()
	return p, nil
}

// Write feeds the command, and meanwhile passes on what it writes.
func (p *Process) Write(text string) error {
	if len(text) >= smallWrite {
		p.flush()
		p.feed(unsafe.Slice(unsafe.StringData(text), len(text)))
	} else if p.pending = append(p.pending, text...); len(p.pending) >= smallWrite {
		p.flush()
	}
	if p.err == nil && p.stdin == closed {
		return ErrStoppedReading
	}
	return p.err
}

// WriteLine is like [Process.Write], and adds an LF.
func (p *Process) WriteLine(line string) error {
	if err := p.Write(line); err != nil {
		return err
	}
	return p.Write("\n")
}

func (p *Process) flush() {
	p.feed(p.pending)
	p.pending = p.pending[:0]
}

func (p *Process) feed(data []byte) {
	for len(data) > 0 && p.stdin != closed && p.err == nil {
		n, err := p.stdin.write(data)
		if data, p.err = data[n:], err; n > 0 {
			p.moved += n
			p.options.Alive()
		}
		if len(data) > 0 && p.err == nil {
			p.await()
		}
	}
}

// await waits until the command has done something, and takes what it has written.
func (p *Process) await() {
	p.pace()
	events := [...]unix.PollFd{
		{Fd: int32(p.stdin), Events: unix.POLLOUT},
		{Fd: int32(p.stdout), Events: unix.POLLIN},
		{Fd: int32(p.stderr.pipe), Events: unix.POLLIN},
		{Fd: int32(p.ended), Events: unix.POLLIN},
	}
	if _, err := unix.Poll(events[:], int(watchInterval.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		p.err = err
		return
	}
	p.watch()
	if events[1].Revents != 0 {
		p.readOutput()
	}
	if events[2].Revents != 0 && p.err == nil {
		p.err = p.stderr.catchUp()
	}
	if events[3].Revents != 0 {
		p.stdin.close()
		p.ended.close()
	}
}

func (p *Process) pace() {
	if p.trickles++; p.moved >= 4*trickle {
		p.trickles = 0
	}
	if p.trickles > steadyTrickle && p.moved > 0 && p.moved < trickle {
		pause(headStart)
	}
	p.moved = 0
}

// watch counts it as progress when a command takes its time over input that is already in its pipe.
func (p *Process) watch() {
	if unread := queued(int(p.theirs.in.Fd())); unread != p.unread {
		if p.unread = unread; p.options.Unread != nil {
			p.options.Unread(unread)
		}
		p.options.Alive()
	}
}

// readOutput reads once, and says how many bytes that gave.
func (p *Process) readOutput() int {
	had := len(p.output)
	if cap(p.output)-had < smallWrite {
		p.output = slices.Grow(p.output, had)
	}
	n, err := p.stdout.read(p.output[had:cap(p.output)])
	if p.output, p.err = p.output[:had+n], err; n == 0 {
		return 0
	}
	p.moved += n
	p.options.Alive()
	if last := bytes.LastIndexByte(p.output[had:], '\n'); last >= 0 {
		p.pass(had + last + 1)
	} else if limit := p.options.MaxLine; len(p.output) > limit {
		p.err = wire.Errorf(wire.Invalid, "a line of its output is longer than %s", humanize.IBytes(uint64(limit))).
			Fix("End each record with a newline, or raise the limit with --set max-record=SIZE.")
	}
	return n
}

func (p *Process) pass(size int) {
	p.err = p.options.Output(run.View(p.output[:size]))
	p.output = p.output[:copy(p.output, p.output[size:])]
}

// Wait ends the command's input, and passes on the rest of its output. If the command failed, the error is a [*Failure].
// Processes that it leaves in the background are not waited for.
func (p *Process) Wait() error {
	p.flush()
	p.watch()
	p.stdin.close()
	for p.ended != closed && p.err == nil {
		p.await()
	}
	// All that the command wrote is in the pipe by now. Any more is a stray process's, which may write for ever.
	for rest := queued(int(p.stdout)); rest > 0 && p.err == nil; {
		n := p.readOutput()
		if rest -= n; n == 0 {
			break
		}
	}
	if p.err != nil {
		return p.err
	}
	tail, stderrErr := p.stderr.finish()
	err := <-p.result
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Stderr = strings.Trim(tail, "\n")
	}
	if p.err = errors.Join(err, stderrErr); p.err == nil && len(p.output) > 0 {
		p.output = append(p.output, '\n')
		p.pass(len(p.output))
	}
	return p.err
}

// Counters gives the sums that the command has reported. Past [wire.MaxCounters] it gives one more, and drops the rest.
func (p *Process) Counters() []wire.Counter { return p.stderr.counted() }

// Close kills the command if it still runs. Those of its descendants that it has not started itself are left to
// the end of the task.
func (p *Process) Close() {
	p.cancel()
	p.closePipes()
	if cap(p.output) == pipeSize {
		p.pending, p.output = p.pending[:0], p.output[:0]
		spareBuffers.Put(p.buffers)
	}
	p.buffers, p.err = nil, io.ErrClosedPipe
}

func (p *Process) closePipes() {
	p.stdin.close()
	p.stdout.close()
	p.stderr.close()
	p.ended.close()
}
