package taskproc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"mrnode/mr/wire"
)

// The work directory holds the cache and one directory for each job, and in that one for each process.
// Only the last belongs to the task's user, so a task can put no link where the node would follow it.
const (
	private    = 0o700
	passable   = 0o711
	executable = 0o555
	readable   = 0o444
)

func (p *Pool) makeJobDir(job wire.JobID) (string, error) {
	dir := filepath.Join(p.config.Work, job.String())
	return dir, os.MkdirAll(dir, passable)
}

// Spool gives an empty file in the work directory that has no name, and so goes when it is closed.
func (p *Pool) Spool(job wire.JobID) (*os.File, error) {
	dir, err := p.makeJobDir(job)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "spool")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

func (p *Pool) removeAllWork() error {
	return errors.Join(p.cache.clear(), sweepJobs(p.config.Work, func(wire.JobID) bool { return false }))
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
