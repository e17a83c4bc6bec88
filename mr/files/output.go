package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
)

// Output is a job's output directory on its way into being. Parts are written to a hidden staging directory
// beside it. Publishing gathers the winners there, and renames them into place in one step.
//
// An error with code [wire.Conflict] means that trying again cannot help.
type Output struct {
	Tree    Tree
	Path    string
	Cluster string
	Job     wire.JobID
	Scratch bool // nobody would want it after a power loss, so nothing is synced
}

// CheckOutput reports why path cannot become an output on this machine: it exists,
// or its parent is missing or not writable.
func CheckOutput(path string) error {
	o := Output{Tree: OS{}, Path: path}
	if _, err := os.Stat(o.parent()); errors.Is(err, fs.ErrNotExist) {
		return wire.Errorf(wire.NotFound, "cannot create output %q: directory %q does not exist", path, o.parent()).
			Fix("Create that directory, or choose another output.")
	}
	return o.Check()
}

// Check reports why the output cannot be made. It creates nothing, and missing parents are no obstacle.
func (o Output) Check() error {
	if o.Path == "" {
		return wire.Errorf(wire.Invalid, "the output's path is empty").Fix("Name a directory that does not exist yet.")
	}
	if _, err := o.Tree.Stat(o.Path); err == nil {
		return o.exists()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return o.explain(err)
	}
	root, missing, err := o.openAncestor()
	if err != nil {
		return o.explain(err)
	}
	defer root.Close()
	if _, err := root.Lstat(filepath.Join(missing, o.base())); err == nil {
		return o.exists() // as a link to nothing
	}
	return o.explain(withDir(root, ".", func(dir *os.File) error {
		return unix.Faccessat(int(dir.Fd()), ".", unix.W_OK|unix.X_OK, 0)
	}))
}

// Stage durably makes the staging directory and any missing parents. It is safe to repeat.
func (o Output) Stage() error {
	if err := o.Check(); err != nil {
		return err
	}
	root, missing, err := o.openAncestor()
	if err != nil {
		return o.explain(err)
	}
	defer root.Close()
	dir := filepath.Join(missing, o.staging(), assemblyName)
	err = root.MkdirAll(dir, 0o777)
	for err == nil && dir != "." {
		dir = filepath.Dir(dir)
		err = withDir(root, dir, o.syncDir)
	}
	return o.explain(err)
}

// Discard durably removes the staging directory, if there is one. Nobody would come back for one that a power loss restored.
func (o Output) Discard() error {
	err := o.inParent(func(parent *os.Root) (err error) {
		// An attempt that lost may add its part while the others are being removed.
		for range 3 {
			if err = parent.RemoveAll(o.staging()); !errors.Is(err, unix.ENOTEMPTY) {
				break
			}
		}
		return cmp.Or(err, withDir(parent, ".", o.syncDir))
	})
	if IsAbsent(err) {
		return nil
	}
	return explain(err, fmt.Sprintf("cannot remove %q", o.stagingPath()), "Remove it by hand.")
}

// Unstage removes the staging directory if nothing has been written to it.
func (o Output) Unstage() error {
	return o.inParent(func(parent *os.Root) error {
		return cmp.Or(parent.Remove(filepath.Join(o.staging(), assemblyName)), parent.Remove(o.staging()))
	})
}

// StagedPart is one attempt's version of a part.
type StagedPart struct {
	File *os.File // empty and open for writing

	output  Output
	staging *os.Root
	name    string
}

// CreatePart begins a part under a name that is the attempt's own. It never makes the staging directory,
// so an attempt that comes after the job's end leaves nothing behind.
func (o Output) CreatePart(name string, attempt wire.AttemptID) (*StagedPart, error) {
	staging, err := o.Tree.OpenRoot(o.stagingPath())
	if err != nil {
		return nil, o.explainStaged(err)
	}
	part := &StagedPart{output: o, staging: staging, name: stagedName(name, attempt.String())}
	if part.File, err = staging.OpenFile(part.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		staging.Close()
		return nil, o.explainStaged(err)
	}
	return part, nil
}

// Commit makes the part and its directory entry durable. On failure it removes the part.
func (p *StagedPart) Commit() error {
	if err := cmp.Or(p.output.sync(p.File), p.File.Close(), withDir(p.staging, ".", p.output.syncDir)); err != nil {
		p.Abort()
		return p.output.explainStaged(err)
	}
	return p.staging.Close()
}

// Abort removes the part. After Commit it does nothing.
func (p *StagedPart) Abort() {
	p.File.Close()
	_ = p.staging.Remove(p.name) // at worst it goes with the staging directory
	p.staging.Close()
}

// stagedName has no directory in it, so that one sync covers every staged file's entry.
func stagedName(part, writer string) string {
	if dir, base := filepath.Split(part); dir != "" {
		part = fmt.Sprintf("%016x.%s", xxh3.HashString(dir), base)
	}
	return part + "." + writer
}

func (o Output) parent() string { return filepath.Dir(filepath.Clean(o.Path)) }

func (o Output) base() string { return filepath.Base(filepath.Clean(o.Path)) }

// staging names the staging directory. A hash keeps it short however long the output's name is.
func (o Output) staging() string {
	return fmt.Sprintf(".mrnode-%016x-%s", xxh3.HashString(o.Cluster+"/"+o.base()), o.Job)
}

func (o Output) stagingPath() string { return filepath.Join(o.parent(), o.staging()) }

// openAncestor opens the nearest directory above the output that exists, and gives the way from there to its parent.
func (o Output) openAncestor() (root *os.Root, missing string, err error) {
	for dir := o.parent(); ; dir = filepath.Dir(dir) {
		root, err = o.Tree.OpenRoot(dir)
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return root, missing, err
		}
		missing = filepath.Join(filepath.Base(dir), missing)
	}
}

func (o Output) inParent(do func(*os.Root) error) error {
	parent, err := o.Tree.OpenRoot(o.parent())
	if err != nil {
		return err
	}
	defer parent.Close()
	return do(parent)
}

func (o Output) exists() error {
	return wire.Errorf(wire.Conflict, "output %q already exists", o.Path).
		Fix("An output is never replaced. Remove it, or choose another.")
}

func (o Output) explain(err error) error {
	return explain(err, fmt.Sprintf("cannot write output %q", o.Path), "Choose an output in a directory that can be written.")
}

// explainStaged is for work in the staging directory, where whatever is missing is lost.
func (o Output) explainStaged(err error) error {
	if IsAbsent(err) {
		return wire.Errorf(wire.Conflict, "the staged parts of output %q are missing from %q", o.Path, o.stagingPath()).
			Fix("Run the job again, and leave that directory alone until it ends. A shared: output must be one file system on every node.")
	}
	return o.explain(err)
}

func withDir(root *os.Root, name string, do func(*os.File) error) error {
	dir, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(dir)
}

func (o Output) sync(file *os.File) error {
	if o.Scratch {
		return nil
	}
	return file.Sync()
}

func (o Output) syncDir(dir *os.File) error {
	// Some network file systems cannot sync a directory, and commit each change to one at once.
	if err := o.sync(dir); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
