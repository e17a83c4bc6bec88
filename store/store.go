// Package store keeps one node's bytes: map output as blocks in Badger, and durable chunks in files.
//
// Whatever it returns has been checked. What it finds damaged it forgets, and reports as [wire.NotFound].
package store

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mrnode/mr/wire"
)

// Options are a store's settings.
type Options struct {
	Floor int64 // free bytes to leave on each disk; 0 suits it to the disk's size
	Quota int64 // for chunks, map output and attempts' files together; 0 for none
	// ScratchDirs take map output and attempts' files in turn, in place of the store's own directory.
	// The store makes each and has it to itself.
	ScratchDirs []string

	Scratch bool          // nothing need outlive the process, so nothing is synced
	Linger  time.Duration // how long a finished job's program can still be reused
	Log     *slog.Logger
}

// Store is safe for concurrent use. Only one may be open on a directory.
type Store struct {
	chunkDir          string
	fleeting          bool // see [Options.Scratch]
	log               *slog.Logger
	quota             *quota
	disk              *disk         // under the store's own directory
	disks             []*disk       // that and all others
	scratch           []*disk       // those that take map output and attempts' files
	mapTurn, workTurn atomic.Uint32 // among scratch
	limits            limits
	spares            *spares
	onDamage          atomic.Pointer[func(Chunk)]

	// placing is held for reading from a check of the retention until the chunk is in place.
	placing sync.RWMutex

	mu        sync.Mutex // taken after an instance's lock, never before
	closed    bool
	retention wire.Retention
	instances map[*instance]struct{}
	lanes     map[wire.JobID]*lanes
	held      map[wire.MapOutput]*Output
	serial    uint64 // of the latest commit
}

var errClosed = wire.Errorf(wire.Unavailable, "the node is stopping")

// Open opens the store in a node's directory, and takes back the map output that can still be trusted.
func Open(dir string, options Options) (*Store, error) {
	s := &Store{
		chunkDir:  filepath.Join(dir, "chunks"),
		fleeting:  options.Scratch,
		quota:     &quota{limit: options.Quota},
		log:       cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		limits:    defaultLimits(),
		spares:    &spares{linger: options.Linger, expiry: map[string]*time.Timer{}},
		instances: map[*instance]struct{}{},
		lanes:     map[wire.JobID]*lanes{},
		held:      map[wire.MapOutput]*Output{},
	}
	s.disk = &disk{dir: dir, mount: dir, floor: options.Floor, quota: s.quota}
	if err := s.addScratch(options.ScratchDirs, options.Floor); err != nil {
		return nil, err
	}
	err := cmp.Or(os.MkdirAll(s.disk.shuffleDir(), 0o700), os.MkdirAll(s.chunkDir, 0o700))
	if err == nil {
		err = cmp.Or(s.syncPath(dir), s.removeLeftovers(), s.restore())
	}
	if err != nil {
		return nil, wire.Errorf(wire.DiskFault, "cannot open the store in %s: %v", dir, err).
			Fix("Check that the directory is writable and that its disk has room.")
	}
	s.quota.used.Add(s.quota.measure(s.chunkDir))
	return s, nil
}

// Close syncs the map output, so that it outlasts a reboot. A scratch store deletes it instead.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	instances := slices.Collect(maps.Keys(s.instances))
	s.mu.Unlock()

	s.spares.close()
	errs := make([]error, len(instances))
	var closing sync.WaitGroup
	for i, in := range instances {
		closing.Go(func() {
			if s.fleeting {
				errs[i] = in.discard()
			} else {
				errs[i] = in.shutDown()
			}
		})
	}
	closing.Wait()
	return errors.Join(errs...)
}

// Sweep deletes what r does not keep, and from then on refuses to write any of it.
func (s *Store) Sweep(r wire.Retention) error {
	s.placing.Lock()
	s.mu.Lock()
	s.retention = r
	maps.DeleteFunc(s.held, func(name wire.MapOutput, _ *Output) bool { return !r.KeepsWork(name.Job) })
	maps.DeleteFunc(s.lanes, func(job wire.JobID, _ *lanes) bool { return !r.KeepsWork(job) })
	instances := slices.Collect(maps.Keys(s.instances))
	s.mu.Unlock()
	s.placing.Unlock()

	var errs []error
	for _, in := range instances {
		if !r.KeepsWork(in.job) {
			errs = append(errs, in.disk.check(in.discard()))
		}
	}
	return errors.Join(append(errs, s.disk.check(s.sweepChunks(r)))...)
}

// Held lists the map outputs here, in order.
func (s *Store) Held() []wire.MapOutput {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Keys(s.held), func(a, b wire.MapOutput) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Map, b.Map), cmp.Compare(a.Digest, b.Digest))
	})
}

// Trouble says why the store's own disk or every scratch disk is full or failing, or returns nil. It is cheap, and clears by itself.
func (s *Store) Trouble() error { return cmp.Or(s.disk.trouble(), s.anyScratch((*disk).trouble)) }

// Room returns a [wire.DiskFault] unless n more bytes in the store's own directory would keep to the floor and the quota.
func (s *Store) Room(n int64) error { return s.disk.room(n) }

// admit says whether job may still write map output. The caller holds s.mu.
func (s *Store) admit(job wire.JobID) error {
	switch {
	case s.closed:
		return errClosed
	case !s.retention.KeepsWork(job):
		return ended(job)
	}
	return nil
}

func ended(job wire.JobID) error {
	return wire.Errorf(wire.Conflict, "job %s has ended, so nothing more is stored for it", job)
}

func (s *Store) syncPath(path string) error {
	if s.fleeting {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
