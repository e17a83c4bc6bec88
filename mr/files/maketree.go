package files

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
)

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
	err := o.inParent(func(parent *os.Root) error {
		err := o.assemble(parent, func(_ *os.Root, a *assembly) error {
			if err := fill(a.addFile); err != nil {
				return sourceError{err}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return withDir(parent, ".", o.syncDir)
	})
	if source, ok := errors.AsType[sourceError](err); ok {
		return source.error
	}
	return o.explain(err)
}

func (a *assembly) addFile(name string, content io.Reader) error {
	if err := a.makeParents(name); err != nil {
		return a.explain(err)
	}
	w, err := a.createFile(a.root, name)
	if err != nil {
		return a.explain(err)
	}
	if a.buffer == nil {
		a.buffer = make([]byte, copySize)
	}
	if _, err := io.CopyBuffer(w, content, a.buffer); err != nil {
		w.file.Close()
		return err
	}
	a.syncs.Go(w.finish)
	return nil
}
