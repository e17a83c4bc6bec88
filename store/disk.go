package store

import (
	"cmp"
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"mrnode/mr/wire"
)

const (
	// The default floor is a fiftieth of the disk, within these bounds. It is what Raft lives on when the rest is full.
	minFloor = 24 << 20
	maxFloor = 512 << 20

	// headroom is more than any ordinary write asks for, so a disk that refuses one also reports trouble.
	headroom = 2 * wire.ChunkSize

	// faultMemory is how long an I/O error counts as trouble.
	faultMemory = 10 * time.Second
)

// IsDiskFault reports whether err means that this node's disk is full or failing.
func IsDiskFault(err error) bool {
	return wire.HasCode(err, wire.DiskFault) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EROFS)
}

// disk watches the file system under a store.
type disk struct {
	dir       string
	mount     string // dir, or for a scratch directory the one above, which the store does not make
	floor     int64  // 0 suits it to the disk's size
	quota     *quota
	failing   atomic.Bool // as last probed
	lastFault atomic.Pointer[fault]
}

type fault struct {
	err error
	at  time.Time
}

func space(dir string) (free, total int64, err error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), int64(stat.Blocks * uint64(stat.Bsize)), nil
}

func (d *disk) room(n int64) error { return cmp.Or(d.quota.room(n), d.roomAbove(d.floor, n)) }

// roomForTable lets a database dip into the floor to close, which frees more than it takes.
func (d *disk) roomForTable() error { return d.roomAbove(minFloor/2, memTableSize) }

func (d *disk) roomAbove(floor, n int64) error {
	free, total, err := space(d.mount)
	if err != nil {
		return d.fail(err)
	}
	if floor = cmp.Or(floor, min(max(total/50, minFloor), maxFloor)); free-n < floor {
		return wire.Errorf(wire.DiskFault, "the disk under %s is full: it has %s free against a reserve of %s%s",
			d.mount, sizeText(free), sizeText(floor), andNeeds(n)).
			Fix("Free some space there. The node resumes by itself.")
	}
	return nil
}

func (d *disk) trouble() error { return cmp.Or(d.room(headroom), d.recentFault()) }

func (d *disk) recentFault() error {
	if last := d.lastFault.Load(); last != nil && time.Since(last.at) < faultMemory {
		return last.err
	}
	return nil
}

// check passes err on. If the disk is to blame, it is worded and remembered.
func (d *disk) check(err error) error {
	if !IsDiskFault(err) {
		return err
	}
	return d.fail(err)
}

// fail blames err on the disk, unless it is nil or already worded.
func (d *disk) fail(err error) error {
	if _, worded := errors.AsType[*wire.Error](err); worded || err == nil {
		return err
	}
	err = wire.Errorf(wire.DiskFault, "the disk under %s is full or failing: %v", d.mount, err).
		Fix("Free some space there or repair the disk. The node resumes by itself.")
	d.lastFault.Store(&fault{err, time.Now()})
	return err
}

// fill claims a range of a file by writing zeros over it, where the system has no better way.
func fill(file *os.File, from, to int64) error {
	zeros := make([]byte, min(to-from, 256<<10))
	for ; from < to; from += int64(len(zeros)) {
		if _, err := file.WriteAt(zeros[:min(int64(len(zeros)), to-from)], from); err != nil {
			return err
		}
	}
	return nil
}
