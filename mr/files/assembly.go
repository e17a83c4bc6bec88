package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// assemblyName is the directory, within the staging directory, that becomes the output.
	assemblyName = "output"

	// parallelSyncs lets many small files share the disk's flushes.
	parallelSyncs = 32
	// writebackStep keeps the disk busy while a file arrives, so that its sync has little left to do.
	writebackStep = 4 << 20
	copySize      = 256 << 10
)

// assembly is that directory while it is being filled.
type assembly struct {
	Output
	root   *os.Root
	dirs   map[string]bool // that exist within it
	syncs  errgroup.Group
	buffer []byte // for copies, once there has been one
}

// assemble has fill add files to the assembly, makes them durable, and renames the assembly into place.
// It leaves the sync of parent to the caller.
func (o Output) assemble(parent *os.Root, fill func(staging *os.Root, a *assembly) error) error {
	staging, err := parent.OpenRoot(o.staging())
	if err != nil {
		return err
	}
	defer staging.Close()
	a := &assembly{Output: o, dirs: map[string]bool{".": true}}
	if a.root, err = staging.OpenRoot(assemblyName); err != nil {
		return err
	}
	defer a.root.Close()
	a.syncs.SetLimit(parallelSyncs)
	if err := cmp.Or(fill(staging, a), a.syncs.Wait()); err != nil {
		return err
	}
	for dir := range a.dirs {
		a.syncs.Go(func() error { return withDir(a.root, dir, o.syncDir) })
	}
	if err := a.syncs.Wait(); err != nil {
		return err
	}
	err = withDir(staging, ".", func(from *os.File) error {
		return withDir(parent, ".", func(to *os.File) error { return renameDir(from, assemblyName, to, o.base()) })
	})
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) {
		return o.exists()
	}
	return err
}

// makeParents makes the directories that a file of that name needs.
func (a *assembly) makeParents(name string) error {
	dir := filepath.Dir(name)
	if a.dirs[dir] {
		return nil
	}
	if err := a.root.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for ; !a.dirs[dir]; dir = filepath.Dir(dir) {
		a.dirs[dir] = true
	}
	return nil
}

// renameDir moves a directory to a name that must not exist.
func renameDir(from *os.File, name string, to *os.File, newName string) error {
	err := renameExclusive(int(from.Fd()), name, int(to.Fd()), newName)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// NFS has only the plain rename. All that it could replace is an empty directory made after this look.
	var stat unix.Stat_t
	if unix.Fstatat(int(to.Fd()), newName, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return fs.ErrExist
	}
	return unix.Renameat(int(from.Fd()), name, int(to.Fd()), newName)
}

// fileWriter writes a new file of an output. It words its own errors, so that they are not taken for those of the source.
type fileWriter struct {
	file          *os.File
	output        Output
	size, started int64 // the disk has been told of the first started bytes
}

func (o Output) createFile(dir *os.Root, name string) (*fileWriter, error) {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return &fileWriter{file: file, output: o}, err
}

func (w *fileWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.size += int64(n)
	if full := w.size - w.size%writebackStep; full > w.started && !w.output.Scratch {
		startWriteback(w.file, w.started, full-w.started)
		w.started = full
	}
	return n, w.output.explain(err)
}

func (w *fileWriter) finish() error { return cmp.Or(w.output.sync(w.file), w.file.Close()) }

// sourceError is a failure to get a file's bytes, which must not be worded as one of the output.
type sourceError struct{ error }
