package store

import (
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
)

// quota bounds what a node keeps on all its disks together. Without a limit it measures nothing.
type quota struct {
	limit    int64
	used     atomic.Int64
	changing sync.Mutex
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// andNeeds says what a refused write asked for, in a clause to append. A check after the fact asks for nothing.
func andNeeds(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return ", and needs " + sizeText(bytes) + " more to go on"
}

func (q *quota) room(n int64) error {
	if used := q.used.Load(); q.limit > 0 && used+n > q.limit {
		return wire.Errorf(wire.DiskFault, "the node's disk quota of %s is used up: it holds %s%s", sizeText(q.limit), sizeText(used), andNeeds(n)).
			Fix(`Raise --disk-quota, add a node, or delete datasets with "mrnode rm".`)
	}
	return nil
}

func (q *quota) measure(path string) int64 {
	if q.limit == 0 {
		return 0
	}
	return spaceUnder(path)
}

// spaceUnder gives the space that the files under path take.
func spaceUnder(path string) (size int64) {
	// Files come and go meanwhile, and what cannot be seen takes nothing.
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += 512 * info.Sys().(*syscall.Stat_t).Blocks
		}
		return nil
	})
	return size
}

// track counts what change does to the files under path.
func (q *quota) track(path string, change func() error) error {
	if q.limit == 0 {
		return change()
	}
	q.changing.Lock()
	defer q.changing.Unlock()
	before := q.measure(path)
	err := change()
	q.used.Add(q.measure(path) - before)
	return err
}

// claim is one directory's part of a quota.
type claim struct {
	mu    sync.Mutex
	bytes int64
	ended bool
}

func (c *claim) set(q *quota, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		q.used.Add(bytes - c.bytes)
		c.bytes = bytes
	}
}

// end gives the claim up for good.
func (c *claim) end(q *quota) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.used.Add(-c.bytes)
	c.bytes, c.ended = 0, true
}

func (c *claim) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
