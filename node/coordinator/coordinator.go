package coordinator

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/wake"
	"mrnode/raftfsm"
)

// World is what a coordinator acts on.
type World struct {
	Log     *raftfsm.Log
	Machine *raftfsm.Machine
	Dial    func(context.Context, wire.NodeID) (net.Conn, error)
	Confirm func(context.Context) error // see [Coordinator.Confirm]
	Peers   func() []gossip.Peer
	Logger  *slog.Logger
}

// Coordinator runs a [Core] for one term. The machine's lock guards the core and the fields below it.
type Coordinator struct {
	world    World
	follower *raftfsm.Follower
	ctx      context.Context // ends with the term
	cancel   context.CancelFunc
	group    sync.WaitGroup
	commit   wake.Signal // there are commands
	hurry    wake.Signal // they should not wait for more

	core     *Core
	streams  map[Stream]*stream
	commands []raftfsm.Command
	jobsNews chan struct{} // closed and replaced when a job changes as a whole
}

type stream struct {
	cancel context.CancelFunc
	outbox *orders.Outbox[orders.Orders] // nil while dialing
}

// Lead starts coordinating on a node that has just been elected. It fails if the node is deposed first.
func Lead(ctx context.Context, config Config, world World) (*Coordinator, error) {
	if _, err := world.Log.Commit(ctx, raftfsm.Command{Elected: &raftfsm.Elected{Epoch: config.Term.Epoch, Raft: config.Term.Raft, Leader: config.Self}}); err != nil {
		return nil, err
	}
	c := &Coordinator{
		world: world, follower: world.Machine.Follow(),
		commit: wake.New(), hurry: wake.New(), streams: map[Stream]*stream{}, jobsNews: make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.follower.Read(func(state *raftfsm.State, _ []raftfsm.Change) { c.core = NewCore(config, state, time.Now()) })
	c.Observe()
	c.group.Go(c.commitCommands)
	c.group.Go(func() { c.tick(config.Timing.Tick()) })
	return c, nil
}

// Close ends the term's work.
func (c *Coordinator) Close() {
	c.cancel()
	c.follower.Close() // takes the lock, so no step is under way or will start
	c.group.Wait()
}

// Deposed is the error of a request that came to a node which does not lead.
func Deposed() *wire.Error { return wire.Errorf(wire.Unavailable, "the leader has changed") }

// Do calls f with the core and the state, and then carries out whatever the core decides.
func (c *Coordinator) Do(f func(*Core, *raftfsm.State) error) error {
	var err error = Deposed()
	c.follower.Read(func(state *raftfsm.State, changes []raftfsm.Change) {
		if c.ctx.Err() != nil {
			return
		}
		c.core.Advance(time.Now(), changes)
		c.announce(changes)
		err = f(c.core, state)
		c.carryOut(c.core.Decide())
	})
	return err
}

// step gives the core an event, unless the term is over.
func (c *Coordinator) step(event func(*Core)) {
	_ = c.Do(func(core *Core, _ *raftfsm.State) error {
		event(core)
		return nil
	})
}

// Observe tells the core what gossip and Raft's configuration say now.
func (c *Coordinator) Observe() { c.step(c.observe) }

func (c *Coordinator) observe(core *Core) {
	voters, standbys := c.world.Log.Seats()
	core.Observe(c.world.Peers(), voters, standbys)
}

// Commit puts a user's commands in the log, and returns the first refusal or else the last result.
func (c *Coordinator) Commit(ctx context.Context, commands ...raftfsm.Command) (raftfsm.Result, error) {
	results, err := c.world.Log.Commit(ctx, commands...)
	if err != nil {
		return raftfsm.Result{}, err
	}
	c.step(func(*Core) {})
	for _, result := range results {
		if result.Refusal != nil {
			return result, result.Refusal
		}
	}
	return results[len(results)-1], nil
}

// Confirm proves that this node still leads, so that what is read next is current.
func (c *Coordinator) Confirm(ctx context.Context) error { return c.world.Confirm(ctx) }

// Await describes a job once it has ended, or when the time is up.
func (c *Coordinator) Await(ctx context.Context, id wire.JobID, atMost time.Duration) (wire.JobStatus, error) {
	timeUp := time.After(atMost)
	for last := atMost <= 0; ; {
		var status wire.JobStatus
		var news <-chan struct{}
		err := c.Do(func(core *Core, _ *raftfsm.State) (err error) {
			news = c.jobsNews
			status, err = core.Status(id)
			return err
		})
		if err != nil || last || status.State.Ended() {
			return status, err
		}
		select {
		case <-news:
		case <-timeUp:
			last = true
		case <-c.ctx.Done():
		case <-ctx.Done():
			return status, ctx.Err()
		}
	}
}

func (c *Coordinator) announce(changes []raftfsm.Change) {
	for _, change := range changes {
		if change.Job != 0 && change.Task == nil {
			close(c.jobsNews)
			c.jobsNews = make(chan struct{})
			return
		}
	}
}

func (c *Coordinator) carryOut(d Decisions) {
	for _, id := range d.Dial {
		ctx, cancel := context.WithCancel(c.ctx)
		c.streams[id] = &stream{cancel: cancel}
		c.group.Go(func() {
			err := c.listen(ctx, id)
			closedByNode := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
			c.step(func(core *Core) { core.Lost(id, closedByNode) })
		})
	}
	for _, message := range d.Messages {
		c.streams[message.To].outbox.Send(message.Orders)
		for _, start := range message.Orders.Start {
			a := start.Attempt
			c.world.Logger.Debug("assigned", "job", a.Job, "task", a.Task, "attempt", a.ID, "node", message.To.Node)
		}
	}
	for _, id := range d.HangUp {
		if s := c.streams[id]; s.outbox != nil {
			c.world.Logger.Info("lost touch with a node", "node", c.core.state.NameOf(id.Node))
		}
		c.streams[id].cancel()
		delete(c.streams, id)
	}
	if c.commands = append(c.commands, d.Commands...); len(d.Commands) > 0 {
		c.commit.Raise()
		if d.Urgent || len(c.commands) >= maxBatch {
			c.hurry.Raise()
		}
	}
	if d.Seat != nil {
		c.world.Logger.Info("changing a seat", "move", d.Seat.Move, "node", c.core.state.NameOf(d.Seat.Node))
		c.group.Go(func() { c.changeSeat(*d.Seat) })
	}
}

// listen opens a stream and gives its reports to the core until it ends.
func (c *Coordinator) listen(ctx context.Context, id Stream) error {
	conn, err := c.world.Dial(ctx, id.Node)
	if err != nil {
		return err
	}
	outbox := orders.NewOutbox[orders.Orders](conn)
	context.AfterFunc(ctx, outbox.HangUp)
	if err := wire.WriteFrame(conn, orders.Call{Term: c.core.Term, Leader: c.core.Self}); err != nil {
		return err
	}
	for reader := bufio.NewReader(conn); ; {
		report, err := wire.ReadFrame[orders.Report](reader)
		if err != nil {
			return err
		}
		c.step(func(core *Core) {
			if s := c.streams[id]; s != nil {
				s.outbox = outbox
				core.Receive(id, report)
			}
		})
	}
}

// maxBatch bounds the commands in one entry, which with the limits on their texts bounds its size.
const maxBatch = 64

// leisure is how long commands that nothing waits for are held. A write costs every voter more than a small task does.
const leisure = 25 * time.Millisecond

// commitCommands commits the core's commands in order. Those that come during one write share the next.
func (c *Coordinator) commitCommands() {
	for {
		select {
		case <-c.commit:
		case <-c.ctx.Done():
			return
		}
		select {
		case <-c.hurry:
		case <-time.After(leisure):
		}
		var due []raftfsm.Command
		c.world.Machine.Read(func(*raftfsm.State) { due, c.commands = c.commands, nil })
		for batch := range slices.Chunk(due, maxBatch) {
			if !c.commitBatch(batch) {
				return
			}
		}
	}
}

// commitBatch tries until it succeeds, or the term ends.
func (c *Coordinator) commitBatch(batch []raftfsm.Command) bool {
	for c.ctx.Err() == nil {
		if _, err := c.world.Log.Commit(c.ctx, batch...); err == nil {
			c.step(func(core *Core) { core.Committed(batch) })
			return true
		}
		c.pause() // the term is about to end, unless this was a handover that fails
	}
	return false
}

func (c *Coordinator) changeSeat(change raftfsm.SeatChange) {
	if err := c.world.Log.ChangeSeat(c.ctx, change); err != nil {
		c.world.Logger.Debug("a seat change failed", "error", err)
		c.pause()
	}
	c.step(func(core *Core) {
		core.SeatTried()
		c.observe(core)
	})
}

func (c *Coordinator) pause() {
	select {
	case <-time.After(c.core.Timing.Tick()):
	case <-c.ctx.Done():
	}
}

func (c *Coordinator) tick(every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.step((*Core).Tick)
		case <-c.ctx.Done():
			return
		}
	}
}
