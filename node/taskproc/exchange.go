package taskproc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// exitGrace is how long a process that has dropped its link may take to exit by itself, which tells why.
const exitGrace = 2 * time.Second

// brokenLink is a failure to talk to a process, as opposed to one of the node's side of the attempt.
type brokenLink struct{ error }

// run takes the process through one attempt. After an error the process is dead.
func (p *process) run(ctx context.Context, a Attempt, logs *logs, greeting time.Duration) (Report, error) {
	p.stdout.sendTo(&logs.stdout)
	p.stderr.sendTo(&logs.stderr)
	status := p.shared.Status()
	status.Done.Store(0)
	status.Say("")
	status.Cursor = taskwire.Cursor{Piece: -1}
	defer a.Meter.follow(status)()

	stop := context.AfterFunc(ctx, p.kill)
	var report Report
	err := p.greet(a, greeting)
	if err == nil {
		a.Watcher.hold(p)
		report.Report, err = (&exchange{Attempt: a, link: p.link, shared: p.shared}).run(p.workspace.unsent()...)
	}
	broken, isBroken := errors.AsType[brokenLink](err)
	if isBroken {
		select {
		case <-p.exited:
			broken.error = nil // the exit is the better explanation
		case <-time.After(exitGrace):
		}
	}
	cancelled := !stop()
	if err != nil || cancelled {
		p.kill()
		<-p.exited
	}
	p.stdout.sendTo(nil)
	p.stderr.sendTo(nil)
	report.Taken = status.Cursor.Taken
	if cancelled {
		err = &Stopped{ctx.Err(), recordAt(status.Cursor, a.Task.Pieces)}
	} else if isBroken {
		err = autopsy{
			attempt: a, greeted: p.tripwire == nil, state: p.cmd.ProcessState, linkErr: broken.error,
			cursor: status.Cursor, stderr: logs.stderr.tail,
		}.crash()
	}
	return report, err
}

// greet waits for a new process to say that it speaks our protocol.
func (p *process) greet(a Attempt, patience time.Duration) error {
	if p.tripwire == nil {
		return nil
	}
	timer := time.AfterFunc(patience, p.kill)
	hello, err := taskwire.Receive[taskwire.Hello](p.link)
	switch {
	case !timer.Stop():
		return neverGreeted(a, patience)
	case err != nil:
		return brokenLink{err}
	case hello.Version != taskwire.Version:
		return wrongVersion(a.Program, hello.Version)
	}
	p.lowerPriority()
	disarmTripwire(p.tripwire)
	p.tripwire.Close()
	p.tripwire = nil
	return nil
}

// exchange is the node's side of the protocol for one task.
type exchange struct {
	Attempt
	link   *taskwire.Link
	shared *taskwire.Shared

	unpacker  taskwire.Unpacker
	partition int // of the last short block that was put

	owed    []int  // a run for each block that was asked for and is not yet wholly sent
	started bool   // the first of those has been read
	rest    []byte // and this is what is left of it
}

func (e *exchange) run(dir ...*os.File) (taskwire.Report, error) {
	for err := e.begin(dir); ; {
		if err != nil {
			return taskwire.Report{}, err
		}
		var request taskwire.Request
		switch request, err = taskwire.Receive[taskwire.Request](e.link); {
		case err != nil:
			err = brokenLink{err}
		case request.Done != nil:
			return *request.Done, nil
		case request.Open != nil && e.Open != nil:
			err = e.open(*request.Open)
		case request.Read != nil && e.Read != nil:
			err = e.read(*request.Read)
		case request.Put != nil && e.Put != nil:
			err = e.put(*request.Put)
		case request.Fetch != nil && e.Next != nil:
			err = e.fetch(request.Fetch.Runs)
		case request.Create != nil && e.Create != nil:
			err = e.create(*request.Create)
		default:
			err = violation("made a request that a %s task cannot make", e.Task.Attempt.Task.Kind)
		}
		e.Meter.Pulse()
	}
}

func (e *exchange) begin(dir []*os.File) (err error) {
	order := taskwire.Order{Task: e.Task}
	if e.Task.Attempt.Task.Kind == wire.MapTask && e.Read != nil {
		if order.Small, err = e.packSmall(taskwire.Read{}); err != nil {
			return err
		}
	}
	return send(e.link, order, dir...)
}

func (e *exchange) open(at taskwire.Cursor) error {
	if at.Piece < 0 || at.Piece >= int64(len(e.Task.Pieces)) || at.Offset < 0 || at.Offset >= e.Task.Pieces[at.Piece].FileSize {
		return violation("asked for offset %d of piece %d, which is not in its input", at.Offset, at.Piece)
	}
	file, extent, err := e.Open(int(at.Piece), at.Offset)
	if err != nil {
		return err
	}
	return send(e.link, extent, file)
}

func (e *exchange) create(name string) error {
	file, created, err := e.Create(name)
	if err != nil {
		return err
	}
	return send(e.link, created, file)
}

func (e *exchange) read(request taskwire.Read) error {
	batch, err := e.packSmall(request)
	if err != nil {
		return err
	}
	if batch.Size == 0 {
		return violation("asked for piece %d in slab %d, which is not a small file of its input", request.Piece, request.Slab)
	}
	return send(e.link, batch)
}

func (e *exchange) packSmall(request taskwire.Read) (taskwire.Batch, error) {
	batch := taskwire.Batch{Slab: request.Slab}
	for i := request.Piece; i >= 0 && i < len(e.Task.Pieces); i++ {
		if size := e.Task.Pieces[i].FileSize; size > e.Task.SmallFile || !batch.Fits(size) {
			break
		}
		content, err := e.Read(i)
		if err != nil {
			return batch, err
		}
		e.shared.Pack(&batch, i, content)
		e.Meter.Pulse()
	}
	return batch, nil
}

func (e *exchange) put(batch taskwire.Batch) error {
	err := e.unpacker.Unpack(e.shared, batch, func(partition int, block []byte) error {
		if partition < e.partition || partition >= e.Task.Reducers {
			return violation("sent a block for partition %d of %d, after partition %d", partition, e.Task.Reducers, e.partition)
		}
		if len(block) < taskwire.BlockSize {
			e.partition = partition
		}
		return e.Put(partition, block)
	})
	if errors.Is(err, taskwire.ErrBadBatch) {
		return violation("sent a %v", err)
	} else if err != nil {
		return err
	}
	return send(e.link, batch)
}

func (e *exchange) fetch(runs []int) error {
	var batch taskwire.Batch
	for e.owed = append(e.owed, runs...); len(e.owed) > 0; e.owed = e.owed[1:] {
		run := e.owed[0]
		if run < 0 || run >= len(e.Task.Runs) {
			return violation("asked for run %d of %d", run, len(e.Task.Runs))
		}
		if !e.started {
			var err error
			if e.rest, err = e.Next(run); err != nil {
				return fmt.Errorf("read map output: %w", err)
			}
		}
		var whole bool
		e.rest, whole = e.shared.Pack(&batch, run, e.rest)
		if e.started = !whole; e.started {
			break
		}
	}
	return send(e.link, batch)
}

func send[T any](link *taskwire.Link, message T, files ...*os.File) error {
	if err := taskwire.Send(link, message, files...); err != nil {
		return brokenLink{err}
	}
	return nil
}
