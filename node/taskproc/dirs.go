package taskproc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"mrnode/mr/wire"
	"mrnode/store"
)

// Each work directory holds one directory for each job, and in that one for each process. The node's own also has the cache.
// Only a process's belongs to the task's user, so a task can put no link where the node would follow it.
const (
	private    = 0o700
	passable   = 0o711
	executable = 0o555
	readable   = 0o444
)

// makeJobDir makes the job's directory on the next disk in turn. The caller closes the disk.
func (p *Pool) makeJobDir(job wire.JobID) (dir string, disk *store.Workspace, err error) {
	if disk, err = p.config.Store.Workspace(); err != nil {
		return "", nil, err
	}
	if dir, err = filepath.Abs(filepath.Join(disk.Root, job.String())); err == nil {
		err = os.MkdirAll(dir, passable)
	}
	if err != nil {
		disk.Close()
	}
	return dir, disk, err
}

// Spool gives an empty file in a work directory that has no name, and so goes when it is closed.
func (p *Pool) Spool(job wire.JobID) (*os.File, error) {
	dir, disk, err := p.makeJobDir(job)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	file, err := os.CreateTemp(dir, "spool")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

func (p *Pool) removeAllWork() error {
	return errors.Join(p.cache.clear(), p.sweepWork(func(wire.JobID) bool { return false }))
}

// sweepWork fails only for the node's own disk. The store reports any other that has gone bad.
func (p *Pool) sweepWork(keeps func(wire.JobID) bool) error {
	for _, dir := range p.config.Store.WorkDirs()[1:] {
		if err := sweepJobs(dir, keeps); err != nil {
			p.config.Log.Debug("cannot remove working files", "error", err)
		}
	}
	return sweepJobs(p.config.Work, keeps)
}

// sweepJobs removes the entries of dir that are named for a job that is not kept.
func sweepJobs(dir string, keeps func(wire.JobID) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if job, notJob := wire.ParseJobID(entry.Name()); notJob == nil && !keeps(job) {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// removeTree removes what a task left, even directories that it made read-only. It follows no link out of path.
func removeTree(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	// The second removal reports whatever this could not open up.
	_ = fs.WalkDir(parent.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = parent.Chmod(name, private)
		}
		return nil
	})
	return os.RemoveAll(path)
}
