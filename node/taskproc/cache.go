package taskproc

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"mrnode/mr/wire"
)

// cache holds programs and resources by their content, for as long as a job uses them and a little longer.
type cache struct {
	dir    string
	linger time.Duration

	mu      sync.Mutex
	entries map[string]*entry // by path
}

type entry struct {
	writing chan struct{} // holds a token while the file is looked for or written
	users   map[wire.JobID]bool
	expiry  *time.Timer // set while there are no users
}

// Install gives the path of a file that job needs, which write supplies unless it is already here.
// Files with the same key must have the same bytes.
func (p *Pool) Install(ctx context.Context, job wire.JobID, key wire.Hash, runnable bool, write func(io.Writer) error) (string, error) {
	name, mode := key.String(), fs.FileMode(readable)
	if runnable {
		name, mode = name+".x", executable
	}
	return p.install(ctx, job, name, func(path string) error { return writeFile(path, mode, write) })
}

// InstallTree is like [Pool.Install] for a directory, which fill gets empty. Tasks can only read it.
func (p *Pool) InstallTree(ctx context.Context, job wire.JobID, key wire.Hash, fill func(*os.Root) error) (string, error) {
	return p.install(ctx, job, key.String()+".d", func(path string) error { return writeTree(path, fill) })
}

// Self gives the path of the node's own executable, or of a copy if the tasks' user could not run that or would gain by it.
func (p *Pool) Self(ctx context.Context, job wire.JobID) (string, error) {
	path, err := selfPath()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	privileged := info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 || grantsCapabilities(path)
	if !privileged && (p.user == nil || info.Mode()&executable == executable) {
		return path, nil
	}
	return p.install(ctx, job, "mrnode", func(target string) error { return copyFile(path, target, executable) })
}

func (p *Pool) install(ctx context.Context, job wire.JobID, name string, create func(path string) error) (string, error) {
	path := filepath.Join(p.cache.dir, name)
	e := p.cache.use(job, path)
	select {
	case e.writing <- struct{}{}:
		defer func() { <-e.writing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(p.cache.dir, passable); err != nil {
		return "", err
	}
	defer awaitForks()
	return path, create(path)
}

// awaitForks waits for the children that were forked while a file was being written.
// Until they execute their programs they hold it open for writing, and nobody can run it.
func awaitForks() {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
}

// writeFile does not sync: a node that restarts discards its work directory.
func writeFile(path string, mode fs.FileMode, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial")
	if err != nil {
		return err
	}
	if err = cmp.Or(write(file), file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(to, mode, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

func writeTree(path string, fill func(*os.Root) error) (err error) {
	partial, err := os.MkdirTemp(filepath.Dir(path), ".partial")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = removeTree(partial) // or else it goes when the node stops
		}
	}()
	root, err := os.OpenRoot(partial)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := fill(root); err != nil {
		return err
	}
	if err := sealDirs(partial); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

// sealDirs lets anyone search the directories under path, and nobody change them.
func sealDirs(path string) error {
	return filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, executable)
		}
		return err
	})
}

func (c *cache) use(job wire.JobID, path string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[path]
	if e == nil {
		e = &entry{writing: make(chan struct{}, 1), users: map[wire.JobID]bool{}}
		c.entries[path] = e
	}
	if e.expiry != nil {
		e.expiry.Stop()
	}
	e.users[job], e.expiry = true, nil
	return e
}

// sweep forgets the users that are not kept, and sets a term for the files that this leaves with none.
func (c *cache) sweep(keeps func(wire.JobID) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path, e := range c.entries {
		maps.DeleteFunc(e.users, func(job wire.JobID, _ bool) bool { return !keeps(job) })
		if len(e.users) == 0 && e.expiry == nil {
			e.expiry = time.AfterFunc(c.linger, func() { c.evict(path, e) })
		}
	}
}

func (c *cache) evict(path string, e *entry) {
	e.writing <- struct{}{} // an attempt that outlived its job may still be at it
	defer func() { <-e.writing }()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[path] == e && len(e.users) == 0 {
		delete(c.entries, path)
		_ = removeTree(path) // or else it goes when the node stops
	}
}

func (c *cache) clear() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
	return removeTree(c.dir)
}
