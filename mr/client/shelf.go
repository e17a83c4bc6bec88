package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// shelf is where a [Series] keeps its outputs and records, each a set of files under a name.
type shelf interface {
	locate(name string) wire.Location
	list(ctx context.Context) ([]string, error)
	save(ctx context.Context, name string, data []byte) error // durably, as one file, all or nothing
	remove(ctx context.Context, name string) error            // if it is there
	close()
}

const recordFile = "record"

// datasetShelf is the datasets whose names have a prefix and no slash after it.
type datasetShelf struct {
	c      *Client
	prefix string
}

func (s datasetShelf) locate(name string) wire.Location {
	return wire.Location{Scheme: wire.Stored, Path: s.prefix + name}
}

func (s datasetShelf) list(ctx context.Context) (names []string, err error) {
	datasets, err := s.c.Datasets(ctx)
	for _, dataset := range datasets {
		if name, ok := strings.CutPrefix(dataset.Name, s.prefix); ok && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return names, err
}

func (s datasetShelf) save(ctx context.Context, name string, data []byte) error {
	_, err := s.c.put(ctx, s.prefix+name, func(ctx context.Context, owner wire.Owner) (wire.Pack, error) {
		size := int64(len(data))
		stored, err := blob.WriteStriped(ctx, chunks{s.c}, owner, wire.Striping{Run: wire.StripeRun(size)}, bytes.NewReader(data))
		return wire.Pack{Data: stored, Files: []wire.PackedFile{{Name: recordFile, Size: size}}}, err
	})
	return err
}

func (s datasetShelf) remove(ctx context.Context, name string) error {
	if err := s.c.RemoveDataset(ctx, s.prefix+name); !wire.HasCode(err, wire.NotFound) {
		return err
	}
	return nil
}

func (datasetShelf) close() {}

// dirShelf is a directory that is locked while it is open, and exists afterwards only if it holds something.
type dirShelf struct {
	path string
	lock *os.File
}

func openDirShelf(path string) (*dirShelf, error) {
	s := &dirShelf{path: path}
	err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.MkdirAll(path, 0o700))
	if err == nil {
		s.lock, err = os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0) // all that is in it may be deleted
	}
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "cannot keep rounds in %q: %v", path, errors.Unwrap(err)).Fix("Give -o a new directory in one that you may write to.")
	}
	// On a file system without locks, there is no telling.
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		s.lock.Close()
		return nil, wire.Errorf(wire.Conflict, "another command is running the rounds in %q", path).Fix("Wait for it, or stop it.")
	}
	return s, nil
}

func (s *dirShelf) locate(name string) wire.Location {
	return wire.Location{Scheme: wire.InPlace, Path: filepath.Join(s.path, name)}
}

func (s *dirShelf) list(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (s *dirShelf) save(_ context.Context, name string, data []byte) error {
	return files.MakeTree(s.locate(name).Path, func(add files.AddFile) error { return add(recordFile, bytes.NewReader(data)) })
}

func (s *dirShelf) remove(_ context.Context, name string) error {
	return os.RemoveAll(s.locate(name).Path)
}

func (s *dirShelf) close() {
	_ = os.Remove(s.path) // which fails unless it is empty
	s.lock.Close()
}
