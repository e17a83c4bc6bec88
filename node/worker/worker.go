package worker

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/replica"
	"mrnode/node/runner"
	"mrnode/node/shuffle"
	"mrnode/node/wake"
	"mrnode/raftfsm"
	"mrnode/store"
)

// Config is what a worker acts on.
type Config struct {
	Profile  raftfsm.Profile
	Timing   orders.Timing
	Listener net.Listener // of leaders' streams
	Store    *store.Store
	Chunks   *replica.Service
	Shuffle  *shuffle.Service
	Runner   *runner.Runner
	Logger   *slog.Logger

	Followed  func() uint64                            // for [orders.Health]
	Reach     func(context.Context, wire.NodeID) error // opens and closes a new connection to a node
	Viewed    func(orders.View)                        // may block; views that come meanwhile are skipped but for the last
	Dismissed func(error)
}

// Worker runs a [Core].
type Worker struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup

	admitted, drained *signal
	newView, doubt    wake.Signal
	idle              chan func()

	mu       sync.Mutex // guards the core and what follows
	core     *Core
	stream   *stream // nil without a leader
	relinked chan struct{}
	attempts map[wire.AttemptID]*process
	health   orders.Health
	space    wire.Space
	tally    Tally
}

// signal is a channel that is closed once.
type signal struct {
	done chan struct{}
	give func()
}

func newSignal() *signal {
	done := make(chan struct{})
	return &signal{done: done, give: sync.OnceFunc(func() { close(done) })}
}

// New makes a worker that has yet to start.
func New(config Config) *Worker {
	w := &Worker{
		Config: config, admitted: newSignal(), drained: newSignal(),
		newView: wake.New(), doubt: wake.New(), idle: make(chan func()),
		relinked: make(chan struct{}), attempts: map[wire.AttemptID]*process{},
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.core = NewCore(config.Profile, config.Timing, hands{w}, config.Runner.Interrupted())
	return w
}

// Start has the worker answer leaders until it is closed.
func (w *Worker) Start() {
	w.group.Go(w.accept)
	w.group.Go(w.tick)
	w.group.Go(w.sweep)
	w.group.Go(w.probe)
}

// Close kills the running attempts and waits for them.
func (w *Worker) Close() {
	w.cancel()
	w.Listener.Close()
	w.group.Wait()
}

// Admitted is closed once a leader has this node in the roster.
func (w *Worker) Admitted() <-chan struct{} { return w.admitted.done }

// View gives the last view that a leader sent.
func (w *Worker) View() orders.View {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.core.view
}

// Missed passes on to the leader that a map's output could not be fetched.
func (w *Worker) Missed(failure wire.FetchFailure) {
	if failure.Holder != "" {
		w.Logger.Warn("could not fetch map output", "job", failure.Output.Job, "map", failure.Output.Map, "from", failure.Holder, "cause", failure.Cause)
		w.Doubt()
	}
	w.step(func() { w.core.Missed(failure) })
}

// Leave tells the leader that this node is about to stop, and waits until its work has moved, there
// is no leader to move it, or ctx ends. Attempts that still run after the grace period are killed.
func (w *Worker) Leave(ctx context.Context, grace time.Duration) {
	w.step(func() { w.health.Leaving = true })
	giveUp := time.AfterFunc(grace, func() { w.step(w.core.KillAll) })
	defer giveUp.Stop()
	for {
		var leaderless <-chan time.Time
		leader, changed := w.Leader()
		if leader == "" {
			leaderless = time.After(w.Timing.Beat())
		}
		select {
		case <-changed:
			continue
		case <-leaderless:
		case <-w.drained.done:
		case <-ctx.Done():
		}
		return
	}
}

// step changes the core, and sends the leader whatever there then is to say.
func (w *Worker) step(event func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	event()
	if w.stream == nil {
		return
	}
	if report, due := w.core.Report(time.Now(), w.health); due {
		report.Space = w.space
		w.stream.outbox.Send(report)
	}
}

func (w *Worker) tick() {
	ticker := time.NewTicker(w.Timing.Tick())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-w.ctx.Done():
			return
		}
		disk, followed, settled, space := w.diskTrouble(), w.Followed(), w.Chunks.Settled(), w.Store.Space()
		w.step(func() {
			w.noteDisk(disk)
			w.health.Followed, w.health.Settled, w.space = followed, settled, space
			w.core.Tick(time.Now(), func(id wire.AttemptID) wire.Progress { return w.attempts[id].meter.Read() })
		})
	}
}

// noteDisk sets what the leader hears of the disk, and logs when the node stops or resumes taking work. The caller holds w.mu.
func (w *Worker) noteDisk(trouble string) {
	if (trouble == "") != (w.health.Disk == "") {
		w.Logger.Warn("the disk's state has changed", "takes work", trouble == "", "trouble", trouble)
	}
	w.health.Disk = trouble
}

func (w *Worker) diskTrouble() string {
	if err := w.Store.Trouble(); err != nil {
		return err.Error()
	}
	return ""
}

// sweep deletes what each new view says is no longer needed.
func (w *Worker) sweep() {
	for {
		select {
		case <-w.newView:
		case <-w.ctx.Done():
			return
		}
		view := w.View()
		w.Viewed(view)
		for _, sweep := range []func(wire.Retention) error{w.Store.Sweep, w.Runner.Sweep} {
			if err := sweep(view.Retention); err != nil {
				w.Logger.Warn("could not delete a finished job's files", "error", err)
			}
		}
	}
}
