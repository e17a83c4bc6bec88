package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// parallelSyncs lets many small files share the disk's flushes.
const parallelSyncs = 32

// AddFile writes one file of a tree, under a relative path that must lead only downward.
type AddFile func(name string, content io.Reader) error

// MakeTree durably makes the directory path on this machine, with the files that fill adds.
// It appears whole or not at all, and never replaces anything.
func MakeTree(path string, fill func(AddFile) error) error {
	o := Output{Tree: OS{}, Path: path, Cluster: rand.Text()}
	defer o.Discard() //nolint:errcheck // a hidden leftover is no reason to fail, nor to hide another error
	if err := o.Stage(); err != nil {
		return err
	}
	return o.inParent(func(parent *os.Root) error {
		root, err := parent.OpenRoot(filepath.Join(o.staging(), assembly))
		if err != nil {
			return o.explain(err)
		}
		defer root.Close()
		t := &treeWriter{output: o, root: root, dirs: map[string]bool{".": true}}
		t.syncs.SetLimit(parallelSyncs)
		if err := cmp.Or(fill(t.add), o.explain(t.finish())); err != nil {
			return err
		}
		err = withDir(parent, o.staging(), func(from *os.File) error {
			return withDir(parent, ".", func(to *os.File) error {
				return cmp.Or(renameDir(from, assembly, to, o.base()), o.syncDir(to))
			})
		})
		if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) {
			return o.exists()
		}
		return o.explain(err)
	})
}

type treeWriter struct {
	output Output
	root   *os.Root
	dirs   map[string]bool // that exist
	syncs  errgroup.Group
}

func (t *treeWriter) add(name string, content io.Reader) error {
	if dir := filepath.Dir(name); !t.dirs[dir] {
		if err := t.root.MkdirAll(dir, 0o777); err != nil {
			return t.output.explain(err)
		}
		for ; !t.dirs[dir]; dir = filepath.Dir(dir) {
			t.dirs[dir] = true
		}
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return t.output.explain(err)
	}
	if _, err := io.Copy(explainedWriter{file, t.output}, content); err != nil {
		file.Close()
		return err
	}
	t.syncs.Go(func() error { return cmp.Or(file.Sync(), file.Close()) })
	return nil
}

func (t *treeWriter) finish() error {
	for dir := range t.dirs {
		t.syncs.Go(func() error { return withDir(t.root, dir, t.output.syncDir) })
	}
	return t.syncs.Wait()
}

// explainedWriter words its own errors, so that they are not taken for those of the source.
type explainedWriter struct {
	file   io.Writer
	output Output
}

func (w explainedWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, w.output.explain(err)
}
