// Package scratch makes the temporary directories of a command.
package scratch

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"mrnode/mr/wire"
)

const prefix = "mrnode-scratch-"

// A directory is locked for as long as its command lives. One that is younger than this may be about to be.
const lockDelay = time.Minute

// Dir is a private directory on disk.
type Dir struct {
	Path string // absolute
	lock *os.File
}

// New makes a directory in $TMPDIR, or else in /var/tmp, since /tmp is often memory.
// It also removes those that this user's commands left there when they were killed.
func New() (*Dir, error) {
	parent, err := filepath.Abs(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"))
	if err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "cannot make a scratch directory in %s: %v", parent, errors.Unwrap(err)).
			Fix("Set TMPDIR to a directory on a disk with room.")
	}
	sweep(parent)
	held, _ := lock(path) // on a file system without locks nothing is swept either
	return &Dir{Path: path, lock: held}, nil
}

// Remove deletes the directory and all that is in it.
func (d *Dir) Remove() error {
	defer d.lock.Close()
	return os.RemoveAll(d.Path)
}

func lock(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// sweep is a courtesy, so its errors are no reason to stop.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		info, err := entry.Info()
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || time.Since(info.ModTime()) < lockDelay {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if held, err := lock(path); err == nil {
			_ = (&Dir{Path: path, lock: held}).Remove()
		}
	}
}
