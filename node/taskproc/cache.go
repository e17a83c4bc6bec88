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
	path, mode := filepath.Join(p.cache.dir, key.String()), fs.FileMode(readable)
	if runnable {
		path, mode = path+".x", executable
	}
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
	return path, writeFile(path, mode, write)
}

// writeFile does not sync: a node that restarts discards its work directory.
func writeFile(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), passable); err != nil {
		return err
	}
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
		_ = os.Remove(path) // or else it goes when the node stops
	}
}

func (c *cache) clear() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
	return os.RemoveAll(c.dir)
}

// Resource is a file for each attempt's directory.
type Resource struct {
	Name string
	Path string // as [Pool.Install] gave it
}

// placeIn links the resource into dir, or copies it on a file system that has no links.
// A symbolic link would not do, since the task's user may be unable to follow it.
func (r Resource) placeIn(dir string) error {
	target := filepath.Join(dir, r.Name)
	if os.Link(r.Path, target) == nil {
		return nil
	}
	source, err := os.Open(r.Path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return writeFile(target, info.Mode(), func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
