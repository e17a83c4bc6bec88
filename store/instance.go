package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
)

// limits bound a store's Badger instances.
type limits struct {
	capacity int64         // bytes in one instance
	mapped   int64         // address space of all that are open
	open     int           // how many are open; each takes three descriptors and about 80 KiB, and every synced output ends one
	lanes    int           // how many of one job's instances are written at once
	idle     time.Duration // how long one stays open unused
}

func defaultLimits() limits {
	l := limits{capacity: 256 << 20, mapped: 32 << 30, open: 256, lanes: min(runtime.GOMAXPROCS(0), 4), idle: 30 * time.Second}
	if bits.UintSize == 32 {
		l.capacity, l.mapped = 32<<20, 768<<20
	}
	return l
}

// instance is a directory with one Badger database of one job. It is written only until it is first closed,
// reopened whenever it is read, and deleted once nothing in it is wanted.
type instance struct {
	store *Store
	disk  *disk
	claim claim
	job   wire.JobID
	id    uint64

	refs     int          // values that are wanted, and writes under way; guarded by the store's lock
	mapped   atomic.Int64 // address space; 0 while closed
	lastUsed atomic.Pointer[time.Time]
	wedged   atomic.Bool // see [errPanicked]

	mu        sync.RWMutex // held for reading while db is in use
	db        *database    // nil while closed
	idleTimer *time.Timer
	gone      bool
	secured   bool // see [instance.secure]
}

// instanceName is the format of a directory's name.
const instanceName = "%d-%016x"

var (
	errGone       = errors.New("its files have been deleted")
	errUnopenable = errors.New("cannot open its files")
)

func (in *instance) dir() string {
	return filepath.Join(in.disk.shuffleDir(), fmt.Sprintf(instanceName, in.job, in.id))
}

// createInstance makes an instance with room for a value of that size, and gives the caller a reference to it.
func (s *Store) createInstance(job wire.JobID, size int) (*instance, error) {
	d, err := s.nextScratch(&s.mapTurn, 2*memTableSize+allocationStep+int64(size))
	if err != nil {
		return nil, err
	}
	if entries, _ := footprint(size); entries > maxEntries {
		return nil, wire.Errorf(wire.Invalid, "a map's output has too many blocks: its index takes %d bytes", size).Fix("Use smaller splits.")
	}
	capacity := max(s.limits.capacity, int64(size)+allocationStep)
	s.makeAddressSpace(2 * capacity)

	in := &instance{store: s, disk: d, job: job, id: rand.Uint64(), refs: 1}
	in.mu.Lock()
	s.mu.Lock()
	err = s.admit(job)
	s.instances[in] = struct{}{}
	s.mu.Unlock()
	if err == nil {
		err = cmp.Or(os.Mkdir(in.dir(), 0o700), markUnsynced(in.dir()))
	}
	if err == nil {
		in.db, err = createDatabase(in.dir(), capacity, in.store.log)
	}
	if err == nil {
		in.opened()
	}
	in.mu.Unlock()
	if err != nil {
		return nil, d.fail(cmp.Or(err, in.discard()))
	}
	return in, nil
}

// opened starts the watch for idleness. The caller holds in.mu.
func (in *instance) opened() {
	in.lastUsed.Store(new(time.Now()))
	in.mapped.Store(in.db.mapped)
	in.idleTimer = time.AfterFunc(in.store.limits.idle, in.closeIfIdle)
}

// read calls f with the database, which it opens if need be.
func (in *instance) read(f func(*database) error) error {
	in.mu.RLock()
	for in.db == nil {
		in.mu.RUnlock()
		if err := in.reopen(); err != nil {
			return err
		}
		in.mu.RLock()
	}
	defer in.mu.RUnlock()
	in.lastUsed.Store(new(time.Now()))
	err := guard(func() error { return f(in.db) })
	if errors.Is(err, errPanicked) {
		in.wedged.Store(true)
	}
	return err
}

func (in *instance) reopen() error {
	in.store.makeAddressSpace(in.store.limits.capacity)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.store.mu.Lock()
	closed := in.store.closed
	in.store.mu.Unlock()
	switch {
	case closed:
		return errClosed
	case in.gone:
		return errGone
	case in.db != nil:
		return nil
	}
	err := checkSynced(in.dir())
	if err == nil {
		in.db, err = readDatabase(in.dir(), in.store.log)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errUnopenable, err)
	}
	in.opened()
	return nil
}

// write stores a value, unless the instance is full or has been closed. Only one call may run at a time.
func (in *instance) write(key, value []byte) (stored bool, err error) {
	in.mu.RLock()
	defer in.mu.RUnlock()
	if in.db == nil || !in.db.fits(value) {
		return false, nil
	}
	in.lastUsed.Store(new(time.Now()))
	err = in.db.set(in.disk, key, value)
	in.claim.set(in.disk.quota, 2*memTableSize+in.db.allocated)
	return err == nil, err
}

func (in *instance) closeIfIdle() {
	idle := in.store.limits.idle
	wait := idle - time.Since(*in.lastUsed.Load())
	if wait <= 0 {
		wait = idle
		_ = in.disk.check(in.close()) // one that stays open is tried again
	}
	in.mu.RLock()
	defer in.mu.RUnlock()
	if in.db != nil {
		in.idleTimer.Reset(wait)
	}
}

// close syncs and closes the database, unless the disk is too full or broken for that to be safe.
func (in *instance) close() error {
	if err := in.sync(); err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	db := in.db
	if db == nil || in.wedged.Load() {
		return nil
	}
	written := !db.Opts().ReadOnly
	if written {
		// Badger is about to write its table through a mapping that cannot be allocated beforehand.
		// With the slow part over, it does so the moment that there is seen to be room.
		// Where it cannot make the table's file, it tries for ever.
		if err := cmp.Or(in.disk.roomForTable(), in.disk.fail(tryFile(in.dir()))); err != nil {
			return err
		}
	}
	in.detach()
	if err := db.close(); err != nil || !written {
		return err
	}
	in.recount()
	return markSynced(in.dir())
}

// recount claims what the instance takes while it is closed.
func (in *instance) recount() { in.claim.set(in.disk.quota, spaceUnder(in.dir())) }

// secure closes the instance, and syncs what Badger does not: the files that vouch for it, and its own name.
func (in *instance) secure() error {
	in.mu.RLock()
	secured := in.secured
	in.mu.RUnlock()
	if secured {
		return nil
	}
	if err := in.close(); err != nil {
		return err
	}
	entries, err := os.ReadDir(in.dir())
	if err != nil {
		return err
	}
	paths := []string{filepath.Join(in.dir(), syncedFile), in.dir(), in.disk.shuffleDir()} // the first is missing if the close failed
	if in.disk != in.store.disk {
		paths = append(paths, in.disk.dir, in.disk.mount)
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(in.dir(), entry.Name()))
	}
	var syncs errgroup.Group // together, so that they can share a commit of the file system's journal
	for _, path := range paths {
		syncs.Go(func() error { return in.store.syncPath(path) })
	}
	err = syncs.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.secured = err == nil
	return err
}

// sync does the slow part of closing without keeping readers out.
func (in *instance) sync() error {
	in.mu.RLock()
	defer in.mu.RUnlock()
	if in.db == nil || in.db.valueLog == nil {
		return nil
	}
	return in.db.valueLog.Sync()
}

// shutDown closes the instance if it can. One left open is as after a crash: good until the next boot.
func (in *instance) shutDown() error {
	err := in.close()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.detach()
	if IsDiskFault(err) {
		in.store.log.Warn("leaving map output unsynced", "dir", in.dir(), "cause", err)
		return nil
	}
	return err
}

// detach lets go of the database. The caller holds in.mu.
func (in *instance) detach() {
	in.db = nil
	in.mapped.Store(0)
	if in.idleTimer != nil {
		in.idleTimer.Stop()
	}
}

// discard deletes the instance. Badger is freed in the background, and can make no file by then.
func (in *instance) discard() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.gone = true
	in.claim.end(in.disk.quota)
	if err := os.RemoveAll(in.dir()); err != nil {
		return err
	}
	if in.db != nil {
		go in.db.abandon(in.wedged.Load())
	}
	in.detach()
	in.store.mu.Lock()
	defer in.store.mu.Unlock()
	delete(in.store.instances, in)
	return nil
}

// release gives up references, and deletes the instances that have none left.
func (s *Store) release(instances ...*instance) {
	var unwanted []*instance
	s.mu.Lock()
	for _, in := range instances {
		if in.refs--; in.refs == 0 {
			unwanted = append(unwanted, in)
		}
	}
	s.mu.Unlock()
	for _, in := range unwanted {
		_ = in.disk.check(in.discard()) // what stays is left to Sweep
	}
}

// makeAddressSpace closes the instances used longest ago until one more can be opened, with n bytes mapped.
func (s *Store) makeAddressSpace(n int64) {
	s.mu.Lock()
	instances := slices.Collect(maps.Keys(s.instances))
	s.mu.Unlock()
	open := slices.DeleteFunc(instances, func(in *instance) bool { return in.mapped.Load() == 0 })
	for _, in := range open {
		n += in.mapped.Load()
	}
	slices.SortFunc(open, func(a, b *instance) int { return a.lastUsed.Load().Compare(*b.lastUsed.Load()) })
	for i, in := range open {
		if n <= s.limits.mapped && len(open)-i < s.limits.open {
			return
		}
		if mapped := in.mapped.Load(); in.disk.check(in.close()) == nil {
			n -= mapped
		}
	}
}
