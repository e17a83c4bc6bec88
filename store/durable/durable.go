// Package durable changes files so that a power cut leaves the old state or the new, never a mixture.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path, and returns once the new content is safe on disk.
//
// Calls for one path must not overlap. They share one temporary name, so that crashes leave no growing litter.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	temporary := path + ".tmp"
	_ = os.Remove(temporary) // a leftover may have other permissions; if it stays, writing reports it
	err := writeSynced(temporary, data, perm)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // the first error is the one to report
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func writeSynced(path string, data []byte, perm fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// SyncDir makes the creation, renaming and removal of a directory's entries safe on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
