package location

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"mrnode/mr/files"
)

// identity tells a file from the others that exist at the same time.
type identity struct{ device, inode uint64 }

func identify(stat *unix.Stat_t) identity {
	return identity{uint64(stat.Dev), uint64(stat.Ino)} //nolint:unconvert // their types vary by platform
}

// handle is an open file. It is no [os.File], which takes more system calls to set up than a small file takes to read.
type handle struct {
	fd   int
	stat unix.Stat_t
}

func (h *handle) regular() bool { return h.stat.Mode&unix.S_IFMT == unix.S_IFREG }

// ReadAt is as for [io.ReaderAt].
func (h *handle) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		switch read, err := unix.Pread(h.fd, p[n:], offset+int64(n)); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return n, err
		case read == 0:
			return n, io.EOF
		default:
			n += read
		}
	}
	return n, nil
}

func (h *handle) close() { _ = unix.Close(h.fd) } // nothing was written

// opener opens files of a tree. It keeps the last one's directory open, so that the tree's
// checks are paid once for a directory and not for each file in it. Links go the long way.
type opener struct {
	tree files.Tree
	path string
	dir  *os.File // nil if path could not be opened
	fd   int
}

// enter opens the directory of path if it can, and gives the name of path within it.
func (o *opener) enter(path string) (name string, ok bool) {
	dir, name := filepath.Split(path)
	if dir = cmp.Or(dir, "."); dir != o.path {
		o.close()
		if o.dir, _ = o.tree.Open(dir); o.dir != nil { // the long way has the error, if it matters
			o.fd = int(o.dir.Fd())
		}
		o.path = dir
	}
	return name, o.dir != nil && name != ".."
}

func (o *opener) open(path string) (*handle, error) {
	h := &handle{fd: -1}
	if name, ok := o.enter(path); ok {
		h.fd, _ = unix.Openat(o.fd, name, files.ReadFlags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if h.fd < 0 {
		file, err := o.tree.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if h.fd, err = unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			return nil, err
		}
	}
	err := unix.Fstat(h.fd, &h.stat)
	if tree, ok := o.tree.(confined); ok && err == nil {
		err = tree.checkNotSecret(path, h)
	}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

// stat describes the file at path, and says whether path is a link to it.
func (o *opener) stat(path string) (stat unix.Stat_t, linked bool, err error) {
	name, ok := o.enter(path)
	if ok && unix.Fstatat(o.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		return stat, false, nil
	}
	h, err := o.open(path)
	if err != nil {
		return stat, false, err
	}
	h.close()
	return h.stat, true, nil
}

func (o *opener) close() {
	if o.dir != nil {
		o.dir.Close()
	}
	o.dir, o.path = nil, ""
}
