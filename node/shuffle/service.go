// Package shuffle carries map output from the nodes that hold it to the nodes that reduce it.
//
// The unit is a segment: some partitions of one version of one map. Every event changes a job's state under
// one lock and then calls advance, which starts the fetches and ends the waits that have become possible.
package shuffle

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/pace"
	"mrnode/store"
)

// ErrStarved means that a reduce cannot have its input as it stands, through no fault of its own.
var ErrStarved = errors.New("map output is unavailable")

// Config is what a [Service] needs.
type Config struct {
	Self     wire.NodeID
	Store    *store.Store
	Peers    *rpc.Client // reaches a node by its ID
	Cap      *pace.Cap   // for what is served; Peers sees to what is fetched
	Memory   int64       // for fetched blocks; the rest go to the store
	Patience time.Duration
	Log      *slog.Logger
	// Failed is told of output that is wanted here and could not be had. Calls are made one at a time.
	Failed func(wire.FetchFailure)
}

// Service serves this node's map output and fetches that of others. It is safe for concurrent use.
type Service struct {
	config   Config
	memory   *memory
	ctx      context.Context
	stop     context.CancelFunc
	fetching sync.WaitGroup

	mu       sync.Mutex
	jobs     map[wire.JobID]*job
	running  [priorities]int // fetches
	reported chan struct{}   // closed once every failure so far has been told
}

// New starts a service.
func New(config Config) *Service {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Service{config: config, memory: &memory{budget: config.Memory}, jobs: map[wire.JobID]*job{}, reported: make(chan struct{})}
	close(s.reported)
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Register has mux answer peers' fetches, and their requests for a mirror.
func (s *Service) Register(mux *http.ServeMux) {
	mux.HandleFunc("POST "+fetchPath, s.serve)
	mux.HandleFunc("POST "+mirrorPath, s.serveMirror)
}

// Close ends all fetches and waits.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	for _, j := range s.jobs {
		s.forget(j)
	}
	s.mu.Unlock()
	s.fetching.Wait()
}

// Configure applies a job's settings for the shuffle. Until then it has the defaults. It never blocks.
func (s *Service) Configure(id wire.JobID, settings wire.Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.job(id)
	j.configure(settings)
	s.advance(j)
}

// Update says where maps' outputs now are. Holders that had failed are tried afresh. It never blocks.
func (s *Service) Update(id wire.JobID, sources []wire.MapSource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.job(id)
	for _, update := range sources {
		src := j.source(update.Output.Map)
		if src != nil && src.output != update.Output {
			j.remove(src)
			src = nil
		}
		if update.Output.Digest == 0 {
			continue
		}
		if src == nil {
			src = &source{output: update.Output}
			j.sources = append(j.sources, make([]*source, max(update.Output.Map+1-len(j.sources), 0))...)
			j.sources[update.Output.Map] = src
		}
		src.holders = slices.Clone(update.Holders)
		src.pardon()
		if src.fetch != nil && !slices.Contains(src.holders, src.fetch.holder) {
			src.fetch.cancel()
		}
		j.unsettled[src] = struct{}{}
	}
	s.advance(j)
}

// Prefetch replaces the partitions to pull in the background, and frees all others that are not open. It never blocks.
func (s *Service) Prefetch(id wire.JobID, partitions []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.job(id)
	j.prefetch = slices.Compact(slices.Sorted(slices.Values(partitions)))
	for number, p := range j.partitions {
		if _, kept := slices.BinarySearch(j.prefetch, number); !kept {
			p.kept = false
			j.freeIfUnwanted(number)
		}
	}
	more := false
	for _, number := range j.prefetch {
		if p := j.partition(number); !p.kept && !p.consumed {
			p.kept, more = true, true
		}
	}
	if j.listAhead(); more {
		j.unsettleAll()
	}
	s.advance(j)
}

// Forget stops pulling for a job and frees what was fetched. Open inputs stay readable. It never blocks.
func (s *Service) Forget(id wire.JobID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id]; j != nil {
		s.forget(j)
	}
}

func (s *Service) forget(j *job) {
	for src := range j.all {
		j.remove(src)
	}
	s.advance(j)
	delete(s.jobs, j.id)
	s.memory.leave()
}

// job gives a job's state, which it makes if need be. The caller holds s.mu.
func (s *Service) job(id wire.JobID) *job {
	if s.jobs[id] == nil {
		s.jobs[id] = newJob(id, s.memory)
		s.memory.join()
	}
	return s.jobs[id]
}

// report has Failed called in the background, after every earlier call. The caller holds s.mu.
func (s *Service) report(failure wire.FetchFailure) {
	earlier, done := s.reported, make(chan struct{})
	s.reported = done
	go func() {
		defer close(done)
		<-earlier
		if s.ctx.Err() == nil {
			s.config.Log.Debug("cannot fetch map output", "job", failure.Output.Job, "map", failure.Output.Map,
				"holder", failure.Holder, "cause", failure.Cause)
			s.config.Failed(failure)
		}
	}()
}
