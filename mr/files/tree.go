// Package files lists a job's input files and publishes its output directory, in the same way
// on a client's machine and on a node.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"mrnode/mr/wire"
)

// ReadFlags open a file or directory for reading. They do not wait if it has turned into a named pipe.
const ReadFlags = os.O_RDONLY | syscall.O_NONBLOCK

// Tree is a file system, or the part of one that a job may reach. Its methods follow symbolic links.
// A [wire.Error] from one of them reaches the user as it is.
type Tree interface {
	Stat(path string) (fs.FileInfo, error)
	Open(path string) (*os.File, error) // with [ReadFlags]
	OpenRoot(path string) (*os.Root, error)
}

// OS is the [Tree] of all that this process can reach.
type OS struct{}

// Stat is [os.Stat].
func (OS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// Open opens path with [ReadFlags].
func (OS) Open(path string) (*os.File, error) { return os.OpenFile(path, ReadFlags, 0) }

// OpenRoot is [os.OpenRoot].
func (OS) OpenRoot(path string) (*os.Root, error) { return os.OpenRoot(path) }

// IsAbsent reports whether err says that nothing is at a path.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Unreadable words a failure to read the input at path.
func Unreadable(path string, err error) error {
	return explain(err, fmt.Sprintf("cannot read input %q", path), "Make it readable, or leave it out.")
}

// explain words a system's error, and leaves alone one that is already worded.
func explain(err error, what, ifDenied string) error {
	if _, worded := errors.AsType[*wire.Error](err); worded || err == nil {
		return err
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // without the system call and the path
	}
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return wire.Errorf(wire.Denied, "%s: %v", what, err).Fix("%s", ifDenied)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return wire.Errorf(wire.Unavailable, "%s: %v", what, err).Fix("Free some space there, or choose another place.")
	case IsAbsent(err), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENAMETOOLONG):
		return wire.Errorf(wire.NotFound, "%s: %v", what, err).Fix("Check the path, and any symbolic link in it.")
	}
	return wire.Errorf(wire.Internal, "%s: %v", what, err)
}
