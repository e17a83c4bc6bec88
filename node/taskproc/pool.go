// Package taskproc runs tasks in child processes: it starts, feeds, reuses and ends them,
// and looks after their directories and what they print.
package taskproc

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/store"
)

const (
	defaultGreeting = 10 * time.Second
	defaultIdle     = 15 * time.Second
)

// Config is a pool's settings.
type Config struct {
	Work, Logs string        // absolute paths of directories for installed files and for logs, made if missing
	Store      *store.Store  // says on which disks tasks work, and how full those may get
	Slots      int           // the most processes alive at once, but for those of attempts that run aside
	Memory     int64         // for all task processes together; 0 for no limit
	DropRoot   bool          // if this process is root's, run tasks as nobody
	Greeting   time.Duration // how long a program may take to reach mr.Main; 0 for the default
	Idle       time.Duration // how long a process waits for another task; 0 for the default
	Linger     time.Duration // how long an installed file outlasts the last job that uses it
	Log        *slog.Logger
}

// Program is how to start a job's processes.
type Program struct {
	Path string // of the executable, as [Pool.Install] or [Pool.Self] gave it
	Name string // for messages and process listings
	Args []string

	Resources []Resource
}

func (p Program) equal(other Program) bool {
	return p.Path == other.Path && p.Name == other.Name && slices.Equal(p.Args, other.Args) && slices.Equal(p.Resources, other.Resources)
}

// Attempt is a task, and the node's side of what it reads and writes.
// An error from one of the functions ends the attempt, and [Pool.Run] returns it.
type Attempt struct {
	Program Program
	Task    taskwire.Task
	Meter   *Meter
	Watcher Watcher

	Aside    bool  // it takes no slot, and so waits for none
	Unlogged bool  // what it prints serves only to explain a crash
	Last     bool  // its process is not to be used again
	Limit    int64 // on its memory; with 0 it may pass [taskwire.Task.Memory] for as long as the node has room

	// Open gives the file that holds a byte of a piece. The file stays the callee's, and open until the next call.
	Open func(piece int, offset int64) (*os.File, taskwire.Extent, error)
	// Read gives the whole file of a piece that is small by [taskwire.Task.SmallFile], valid until the next call.
	Read func(piece int) ([]byte, error)
	// Put takes a map's next block, and must not keep it.
	Put func(partition int, block []byte) error
	// Next gives the next block of a reduce's run, valid until the next call.
	Next func(run int) ([]byte, error)
	// Create gives the file for an extra, or for the part if name is empty. The file stays the callee's.
	Create func(name string) (*os.File, taskwire.Created, error)
}

// Report is what a task process said at the end of its task.
type Report struct {
	taskwire.Report
	Taken int64 // as in [taskwire.Cursor]; known even after a crash
}

// Pool is a node's task processes. It is safe for concurrent use.
type Pool struct {
	config Config
	mark   poolMark
	user   *account      // nil if tasks run as this process does
	slots  chan struct{} // holds a token for each running attempt
	ending sync.WaitGroup
	cache  cache
	shelf  shelf
	open   openLogs

	mu      sync.Mutex
	running int
	busy    map[*process]*allowance
	watch   *time.Timer // set while memory is being watched
	idle    []*process  // the longest idle first
	closed  bool
}

// New makes a pool, and removes the processes and working files that an earlier one left.
func New(config Config) (*Pool, error) {
	config.Slots = max(config.Slots, 1)
	config.Greeting = cmp.Or(config.Greeting, defaultGreeting)
	config.Idle = cmp.Or(config.Idle, defaultIdle)
	p := &Pool{config: config, slots: make(chan struct{}, config.Slots), shelf: shelf{budget: logBudget}}
	p.busy = map[*process]*allowance{}
	p.shelf.stock(config.Logs)
	p.cache = cache{dir: filepath.Join(config.Work, "cache"), linger: config.Linger, entries: map[string]*entry{}}
	if config.DropRoot && os.Geteuid() == 0 {
		p.user = nobody()
	}
	if err := errors.Join(os.MkdirAll(config.Work, passable), os.MkdirAll(config.Logs, private)); err != nil {
		return nil, err
	}
	var err error
	if p.mark, err = markOf(config.Work); err != nil {
		return nil, err
	}
	p.killStrays()
	if err := p.removeAllWork(); err != nil {
		config.Log.Warn("cannot remove old working files", "error", err)
	}
	return p, nil
}

// Run runs an attempt to its end, waiting first for a slot. Cancelling ctx kills its process tree.
// The error is ctx's, perhaps in a [*Stopped], one from the attempt's functions, a [*Crash], or else a fault of this node.
func (p *Pool) Run(ctx context.Context, a Attempt) (Report, error) {
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	if !a.Aside {
		select {
		case p.slots <- struct{}{}:
			defer func() { <-p.slots }()
		case <-ctx.Done():
			return Report{}, ctx.Err()
		}
	}
	logs := new(logs)
	if !a.Unlogged {
		logs = newLogs(p.config.Logs, a.Task.Attempt)
		logs.stdout.echo, logs.stderr.echo = a.Watcher.Stdout, a.Watcher.Stderr
		defer p.open.add(a.Task.Attempt, logs)()
	}
	defer logs.close(&p.shelf)

	proc := p.acquire(a.Task.Root, a.Program)
	if proc == nil {
		var err error
		if proc, err = p.startProcess(a.Task.Root, a.Program, logs); err != nil {
			p.release(nil)
			return Report{}, err
		}
	}
	unwatchMemory, unwatchDisk := p.watchMemory(proc, a), proc.workspace.watch(proc.kill)
	report, err := proc.run(ctx, a, logs, p.config.Greeting)
	excess, full := unwatchMemory(), unwatchDisk()
	if crash, crashed := errors.AsType[*Crash](err); crashed && excess != nil {
		excess.Failure.At = crash.Failure.At
		err = excess
	} else if crashed && full != nil {
		err = full
	}
	sound := err == nil && excess == nil && full == nil &&
		report.Result.Ending == wire.Succeeded && report.ReadError == nil && report.WriteError == nil
	if !sound || a.Last || !p.tidy(proc) {
		p.end(proc)
		proc = nil
	}
	p.release(proc)
	return report, err
}

// acquire gives an idle process of the job, or else makes room for a new one and returns nil.
func (p *Pool) acquire(job wire.JobID, program Program) *process {
	fits := func(proc *process) bool { return proc.job == job && proc.program.equal(program) }
	p.mu.Lock()
	p.running++
	var found *process
	if i := slices.IndexFunc(p.idle, fits); i >= 0 {
		found = p.takeIdle(i)
	} else if len(p.idle) > 0 && p.running+len(p.idle) > p.config.Slots {
		found = p.takeIdle(0)
	}
	p.mu.Unlock()
	if found != nil && (!fits(found) || found.hasExited()) {
		p.end(found)
		return nil
	}
	return found
}

// end kills a process, waits for it and frees all that it had.
func (p *Pool) end(proc *process) {
	proc.kill()
	<-proc.exited
	proc.free()
	p.removeWorkspace(proc.workspace)
}

// release ends a turn that began with acquire. proc, if not nil, is fit for another task.
func (p *Pool) release(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	switch {
	case proc == nil:
	case p.closed:
		p.end(proc)
	default:
		p.idle = append(p.idle, proc)
		proc.idleTimer = time.AfterFunc(p.config.Idle, func() {
			p.endIdle(func(other *process) bool { return other == proc })
		})
	}
}

func (p *Pool) takeIdle(i int) *process {
	proc := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	proc.idleTimer.Stop()
	return proc
}

func (p *Pool) endIdle(chosen func(*process) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, proc := range slices.Backward(p.idle) {
		if chosen(proc) {
			p.takeIdle(i)
			p.ending.Go(func() { p.end(proc) })
		}
	}
}

// EndJob ends a job's idle processes, without waiting for them. The stages of a job share those of its root.
func (p *Pool) EndJob(job wire.JobID) {
	p.endIdle(func(proc *process) bool { return proc.job == job })
}

// Sweep removes the processes, working files and logs that r does not keep.
func (p *Pool) Sweep(r wire.Retention) error {
	p.endIdle(func(proc *process) bool { return !r.KeepsWork(proc.job) })
	p.cache.sweep(r.KeepsWork)
	return errors.Join(p.sweepWork(r.KeepsWork), sweepJobs(p.config.Logs, r.KeepsLogs))
}

// Close ends the idle processes and removes all working files. The caller ends its attempts first.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.endIdle(func(*process) bool { return true })
	p.ending.Wait()
	return p.removeAllWork()
}
