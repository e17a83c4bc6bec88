// Package runner executes attempts on one node, and says fairly how each ended.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/node/location"
	"mrnode/node/location/s3store"
	"mrnode/node/shuffle"
	"mrnode/node/taskproc"
	"mrnode/store"
)

// Config is what a [Runner] needs of its node.
type Config struct {
	Dir               string // the node's --dir
	Node              wire.NodeID
	Name              string
	Cluster           string // tells this cluster's outputs from others', so an embedded node needs a fresh one
	Slots             int
	Memory            int64 // tasks that are over their share are killed when all together take more; 0 for no limit
	MachineMemory     int64 // which the page cache shares; 0 if unknown
	Allow, AllowWrite []string
	Secrets           []string // files that no job may read
	Embedded          bool
	Linger            time.Duration // how long a program that no job uses stays installed
	Store             *store.Store
	Chunks            Chunks
	Shuffle           *shuffle.Service
	S3                *s3store.Store
	Log               *slog.Logger
}

// Chunks is the cluster's chunk store.
type Chunks interface {
	blob.Store
	// OpenChunk opens a file that begins with a chunk's checked bytes, and says whether they came from elsewhere.
	OpenChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) (file *os.File, fetched bool, err error)
}

// Meter shows how far a running attempt has come. The zero value is ready.
type Meter = taskproc.Meter

// Runner is safe for concurrent use.
type Runner struct {
	config      Config
	access      atomic.Pointer[location.Access]
	pool        *taskproc.Pool
	watcher     taskproc.Watcher // of a replay
	markers     markers
	interrupted []wire.Attempt
	describing  chan struct{} // holds a token for each call of Describe that runs a program

	open    context.Context // ends at Close
	close   context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	jobs map[wire.JobID]*jobCache
}

// New makes a runner, and clears away what an earlier one left in the node's directory.
func New(config Config) (*Runner, error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	r := &Runner{config: config, jobs: map[wire.JobID]*jobCache{}, describing: make(chan struct{}, maxDescribing)}
	r.pool, err = taskproc.New(taskproc.Config{
		Work: filepath.Join(dir, "work"), Logs: filepath.Join(dir, "logs"), Store: config.Store,
		Slots: config.Slots, Memory: config.Memory, DropRoot: !config.Embedded, Linger: config.Linger, Log: config.Log,
	})
	if err != nil {
		return nil, fmt.Errorf("prepare to run tasks: %w", err)
	}
	access, err := newAccess(config, dir)
	if err != nil {
		return nil, err
	}
	r.access.Store(&access)
	if !config.Embedded {
		r.markers.path = markersPath(dir)
		if r.interrupted, err = r.markers.collect(); err != nil {
			return nil, fmt.Errorf("look for interrupted attempts: %w", err)
		}
	}
	r.open, r.close = context.WithCancel(context.Background())
	return r, nil
}

func newAccess(config Config, dir string) (location.Access, error) {
	access := location.Access{Node: config.Name, Cluster: config.Cluster, Secrets: config.Secrets, Embedded: config.Embedded, S3: config.S3, Staged: new(location.Staged)}
	var errs [3]error
	access.Dir, errs[0] = filepath.EvalSymlinks(dir)
	for _, scratch := range config.Store.ScratchDirs() {
		if actual, err := filepath.EvalSymlinks(filepath.Dir(scratch)); err == nil { // a disk may be away
			scratch = filepath.Join(actual, filepath.Base(scratch))
		}
		access.Scratch = append(access.Scratch, scratch)
	}
	access.Allow, errs[1] = absolute(config.Allow)
	access.AllowWrite, errs[2] = absolute(config.AllowWrite)
	return access, errors.Join(errs[:]...)
}

// Allow replaces the absolute paths under which attempts read and write. Those that have begun keep what they have opened.
func (r *Runner) Allow(read, write []string) {
	access := *r.access.Load()
	access.Allow, access.AllowWrite = read, write
	r.access.Store(&access)
}

func absolute(paths []string) ([]string, error) {
	result := make([]string, len(paths))
	for i, path := range paths {
		if path == "" { // most likely an unset variable, and not a wish to open up the working directory
			return nil, wire.Errorf(wire.Invalid, "a path of --allow or --allow-write is empty").Fix("Name a directory.")
		}
		var err error
		if result[i], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// Run executes an assignment. A reduce reads the version of each map that digests names.
// Cancelling ctx kills the attempt's process tree, and the attempt ends as [wire.Killed].
// A killed map still has a Failure, which says only where it was, for a caller that killed it for hanging.
func (r *Runner) Run(ctx context.Context, job wire.Job, a wire.Assignment, digests []wire.Digest, meter *Meter) wire.Outcome {
	start := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &attempt{runner: r, job: &job, feeds: job.Feeds(), Assignment: a, digests: digests, meter: meter}
	t.outcome = wire.Outcome{Attempt: a.Attempt, Node: r.config.Node}
	if !r.begin() {
		t.outcome.Ending = wire.Killed
		return t.outcome
	}
	defer r.running.Done()
	defer context.AfterFunc(r.open, cancel)()
	t.cache = r.cacheOf(job.ID)

	switch err := t.run(ctx); {
	case err == nil:
	case ctx.Err() != nil:
		t.outcome.Ending, t.outcome.Failure = wire.Killed, whereabouts(err, t.input)
	default:
		t.outcome.Ending, t.outcome.Failure = judge(err, t.input)
	}
	if t.outcome.Ending != wire.Succeeded {
		t.outcome.Parts, t.outcome.Counters, t.outcome.Yield = nil, nil, nil
	}
	if t.ownFiles {
		nameNode(t.outcome.Failure, r.config.Name)
	}
	t.closeLogs()
	t.outcome.Elapsed = time.Since(start)
	return t.outcome
}

// begin counts an attempt as running, unless the runner is closed.
func (r *Runner) begin() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open.Err() != nil {
		return false
	}
	r.running.Add(1)
	return true
}

func (r *Runner) cacheOf(job wire.JobID) *jobCache {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.jobs[job] == nil {
		r.jobs[job] = newJobCache()
	}
	return r.jobs[job]
}

// Check reports why a job could not read its inputs or make its output from this node. It creates nothing.
func (r *Runner) Check(spec wire.JobSpec) error { return r.access.Load().Check(spec) }

// Read calls visit with each file that a task here would find at l, and its bytes.
func (r *Runner) Read(ctx context.Context, l wire.Location, visit func(name string, content io.Reader) error) error {
	return r.access.Load().Read(ctx, l, visit)
}

// Interrupted lists the attempts that were running when this node last stopped uncleanly.
func (r *Runner) Interrupted() []wire.Attempt { return r.interrupted }

// EndJob ends a job's idle processes and forgets what was loaded for it. It never blocks.
func (r *Runner) EndJob(job wire.JobID) {
	r.pool.EndJob(job)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.jobs, job)
}

// Sweep removes the processes, programs, working files and logs that retention does not keep.
func (r *Runner) Sweep(retention wire.Retention) error {
	r.mu.Lock()
	maps.DeleteFunc(r.jobs, func(job wire.JobID, _ *jobCache) bool { return !retention.KeepsWork(job) })
	r.mu.Unlock()
	return errors.Join(r.pool.Sweep(retention), r.access.Load().SweepStages(retention))
}

// Close kills the running attempts, waits for them and leaves no process behind.
func (r *Runner) Close() error {
	r.mu.Lock()
	r.close()
	r.mu.Unlock()
	r.running.Wait()
	r.markers.removeIfIdle()
	return r.pool.Close()
}
