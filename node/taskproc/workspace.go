package taskproc

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"mrnode/mr/wire"
	"mrnode/store"
)

// diskWatch is how often the disk's free space is looked at while a task runs.
const diskWatch = 250 * time.Millisecond

const workspacePrefix = "task-"

// workspace is the directory in which a process runs its tasks. To make and remove one costs more than
// all the rest of a short task, so the next task has the same one unless this has left a trace in it.
type workspace struct {
	disk   *store.Workspace
	dir    *os.File
	mode   fs.FileMode
	placed map[string]fs.FileInfo // the resources, by name
	sent   bool                   // the process has it
}

func (p *Pool) makeWorkspace(job wire.JobID, resources []Resource) (*workspace, error) {
	parent, disk, err := p.makeJobDir(job)
	if err != nil {
		return nil, err
	}
	w := &workspace{disk: disk, placed: make(map[string]fs.FileInfo, len(resources))}
	path, err := os.MkdirTemp(parent, workspacePrefix)
	if err == nil {
		if err = p.furnish(w, path, resources); err == nil {
			return w, nil
		}
		w.dir.Close()
		_ = removeTree(path) // or else it goes with its job
	}
	disk.Close()
	return nil, err
}

func (p *Pool) furnish(w *workspace, path string, resources []Resource) (err error) {
	if w.dir, err = os.Open(path); err != nil {
		return err
	}
	for _, resource := range resources {
		target := filepath.Join(path, resource.Name)
		if err := p.place(resource.Path, target); err != nil {
			return err
		}
		if w.placed[resource.Name], err = os.Lstat(target); err != nil {
			return err
		}
	}
	info, err := w.dir.Stat()
	if err != nil {
		return err
	}
	w.mode = info.Mode()
	return p.user.own(w.dir)
}

// watch calls kill if the disk runs short, and unwatch then says so. A task's spills and temporary
// files go past the store's accounts, and must not take the room that the node's own state needs.
func (w *workspace) watch(kill func()) (unwatch func() error) {
	stop, full := make(chan struct{}), make(chan error, 1)
	// Most attempts end before the first look, and so need no goroutine.
	first := time.AfterFunc(diskWatch, func() {
		defer close(full)
		for {
			if err := w.disk.Check(w.dir.Name()); err != nil {
				full <- err
				kill()
				return
			}
			select {
			case <-time.After(diskWatch):
			case <-stop:
				_ = w.disk.Check(w.dir.Name()) // so that what the task has deleted no longer counts
				return
			}
		}
	})
	return func() error {
		if first.Stop() {
			return nil
		}
		close(stop)
		return <-full
	}
}

// unsent gives the directory if the process has yet to be told of it.
func (w *workspace) unsent() []*os.File {
	if w.sent {
		return nil
	}
	w.sent = true
	return []*os.File{w.dir}
}

// untouched reports whether the directory is as it was made.
func (w *workspace) untouched() bool {
	if info, err := w.dir.Stat(); err != nil || info.Mode() != w.mode {
		return false
	}
	if _, err := w.dir.Seek(0, io.SeekStart); err != nil {
		return false
	}
	// With the resources all there, any more entries are the task's.
	if names, err := w.dir.Readdirnames(-1); err != nil || len(names) != len(w.placed) {
		return false
	}
	for name, was := range w.placed {
		// An inode's number may be given out again at once, but then its time is another.
		is, err := os.Lstat(filepath.Join(w.dir.Name(), name))
		if err != nil || !os.SameFile(is, was) || is.Mode() != was.Mode() || !is.ModTime().Equal(was.ModTime()) {
			return false
		}
	}
	return true
}

// tidy gives a process a new workspace if its task has changed the old one, and reports whether it has a clean one.
func (p *Pool) tidy(proc *process) bool {
	if proc.workspace.untouched() {
		return true
	}
	if _, err := os.Lstat(proc.workspace.dir.Name()); err != nil {
		return false // it was swept, so its job is over
	}
	fresh, err := p.makeWorkspace(proc.job, proc.program.Resources)
	if err != nil {
		return false // the next attempt meets the error itself
	}
	p.removeWorkspace(proc.workspace)
	proc.workspace = fresh
	return true
}

func (p *Pool) removeWorkspace(w *workspace) {
	defer w.disk.Close()
	w.dir.Close()
	if err := removeTree(w.dir.Name()); err != nil {
		p.config.Log.Warn("cannot remove an attempt's directory", "error", err)
	}
}
