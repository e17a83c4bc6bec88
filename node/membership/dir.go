package membership

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"mrnode/mr/wire"
	"mrnode/store/durable"
)

// The files of a state directory.
const (
	identityFile = "identity"
	tokenFile    = "token"
	peersFile    = "peers"

	formatVersion = 1
)

// stateDir is a node's state directory, locked against other processes.
type stateDir struct {
	path string
	lock *os.File
	made []string // what a failed first start removes, in order of making
}

// makeDir locks the directory at path, making it and its parents if need be.
func makeDir(path string) (*stateDir, error) {
	d := &stateDir{path: filepath.Clean(path)}
	if err := d.make(d.path, 0o700); err != nil {
		d.undo()
		return nil, d.unusable(err)
	}
	// If the lock is taken, its holder has come to rely on what was made.
	return d, d.acquire()
}

func (d *stateDir) make(path string, perm fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	// Tasks run as another user, who must be able to pass through to a work directory.
	if err := d.make(parent, 0o711); err != nil {
		return err
	}
	if err := os.Mkdir(path, perm); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	d.made = append(d.made, path)
	return errors.Join(os.Chmod(path, perm), durable.SyncDir(parent))
}

// acquire locks the directory itself, so that there is no lock file to leave behind.
func (d *stateDir) acquire() error {
	lock, err := os.OpenFile(d.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return d.unusable(err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return wire.Errorf(wire.Conflict, "the directory %q is in use by a running node", d.nodeDir()).
				Fix("Stop that node first, or give another node its own --dir.")
		}
		return d.unusable(err)
	}
	d.lock = lock
	return nil
}

func (d *stateDir) release() error {
	// A child between fork and exec shares the descriptor, so closing alone might not unlock.
	return errors.Join(syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN), d.lock.Close())
}

// undo removes what this process has made here.
func (d *stateDir) undo() {
	for _, path := range slices.Backward(d.made) {
		_ = os.Remove(path) // a directory that someone has since filled stays
	}
}

func (d *stateDir) unusable(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	message := fmt.Sprintf("cannot use the directory %q: %v", d.nodeDir(), err)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return wire.Errorf(wire.Denied, "%s", message).Fix("Run as the user who owns it, or give another --dir.")
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrNotExist):
		return wire.Errorf(wire.Invalid, "%s", message).Fix("Give --dir the path of a directory.")
	}
	return wire.Errorf(wire.DiskFault, "%s", message).Fix("Free space on its disk or repair it, or give another --dir.")
}

// nodeDir is the --dir that holds the state directory, and so what a message names.
func (d *stateDir) nodeDir() string { return filepath.Dir(d.path) }

func (d *stateDir) file(name string) string { return filepath.Join(d.path, name) }

// write replaces a file, unless it already holds data.
func (d *stateDir) write(name string, data []byte) error {
	old, err := os.ReadFile(d.file(name))
	if err == nil && bytes.Equal(old, data) {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		d.made = append(d.made, d.file(name))
	}
	if err := durable.WriteFile(d.file(name), data, 0o600); err != nil {
		return d.unusable(err)
	}
	return nil
}

// versioned is the form of a stored file: JSON, for an operator to read.
type versioned[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

func save[T any](d *stateDir, name string, content T) error {
	data, err := json.MarshalIndent(versioned[T]{formatVersion, content}, "", "  ")
	if err != nil {
		return err
	}
	return d.write(name, append(data, '\n'))
}

// load reads what save wrote. It gives nil if there is no such file.
func load[T any](d *stateDir, name string) (*T, error) {
	data, err := os.ReadFile(d.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, d.unusable(err)
	}
	var file versioned[json.RawMessage]
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file); err != nil {
		return nil, d.damaged(name, err.Error())
	}
	if file.Version != formatVersion {
		return nil, wire.Errorf(wire.Invalid, "%q has format version %d, and this mrnode reads version %d", d.file(name), file.Version, formatVersion).
			Fix("Run the release of mrnode that wrote it.")
	}
	content := new(T)
	if err := json.Unmarshal(file.Content, content); err != nil {
		return nil, d.damaged(name, err.Error())
	}
	return content, nil
}

func (d *stateDir) damaged(name, how string) error {
	return wire.Errorf(wire.Invalid, "%q is damaged: %s", d.file(name), how).Fix(rejoinRemedy)
}
