package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"mrnode/mr/wire"
)

// A store has these in its own directory and in each scratch directory.
const (
	shuffleName = "shuffle"
	workName    = "work"

	passable = 0o711 // tasks may run as another user
)

func (d *disk) shuffleDir() string { return filepath.Join(d.dir, shuffleName) }
func (d *disk) workDir() string    { return filepath.Join(d.dir, workName) }

// addScratch takes on the scratch directories, of which one at least must work. The others are tried again in their turn.
func (s *Store) addScratch(dirs []string, floor int64) error {
	s.disks, s.scratch = []*disk{s.disk}, []*disk{s.disk}
	if len(dirs) == 0 {
		return nil
	}
	for _, dir := range dirs {
		s.disks = append(s.disks, &disk{dir: dir, mount: filepath.Dir(dir), floor: floor, quota: s.quota})
	}
	s.scratch = s.disks[1:]
	errs := make([]error, len(dirs))
	for i, d := range s.scratch {
		errs[i] = s.probe(d)
	}
	if !slices.Contains(errs, nil) {
		return wire.Errorf(wire.DiskFault, "no scratch directory can be used: %v", errs[0]).
			Fix("Give --scratch directories that exist and that the node may write in.")
	}
	return nil
}

// probe makes what is missing in a scratch directory, and checks that it takes a file. It never makes the
// directory above, whose absence may mean that a disk is not mounted.
func (s *Store) probe(d *disk) error {
	if d == s.disk {
		return nil
	}
	mkdir := func(path string, mode os.FileMode) error {
		if err := os.Mkdir(path, mode); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	}
	err := cmp.Or(mkdir(d.dir, passable), mkdir(d.shuffleDir(), 0o700), mkdir(d.workDir(), passable))
	if err == nil {
		err = tryFile(d.dir)
	}
	if failing := err != nil; d.failing.Swap(failing) != failing {
		s.log.Warn("a scratch directory's state has changed", "dir", d.mount, "in use", !failing, "cause", err)
	}
	return d.fail(err)
}

// tryFile checks that a file can be made in dir.
func tryFile(dir string) error {
	file, err := os.CreateTemp(dir, partialPrefix)
	if err != nil {
		return err
	}
	return cmp.Or(file.Close(), os.Remove(file.Name()))
}

// nextScratch gives the next scratch disk in turn that works and has room for n bytes.
// One that has failed lately is the last resort.
func (s *Store) nextScratch(turn *atomic.Uint32, n int64) (*disk, error) {
	var sound, doubtful []*disk
	first := int((turn.Add(1) - 1) % uint32(len(s.scratch)))
	for i := range s.scratch {
		if d := s.scratch[(first+i)%len(s.scratch)]; d.recentFault() == nil {
			sound = append(sound, d)
		} else {
			doubtful = append(doubtful, d)
		}
	}
	var refusal error
	for _, d := range slices.Concat(sound, doubtful) {
		err := s.probe(d)
		if err == nil {
			err = d.room(n)
		}
		if err == nil {
			turn.Add(uint32((slices.Index(s.scratch, d) - first + len(s.scratch)) % len(s.scratch))) // past those that were skipped
			return d, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

// anyScratch returns nil if check does for some scratch disk.
func (s *Store) anyScratch(check func(*disk) error) (err error) {
	for _, d := range s.scratch {
		if err = check(d); err == nil {
			break
		}
	}
	return err
}

// ScratchDirs lists the store's directories on other disks.
func (s *Store) ScratchDirs() []string {
	var dirs []string
	for _, d := range s.disks[1:] {
		dirs = append(dirs, d.dir)
	}
	return dirs
}

// WorkDirs lists every [Workspace.Root] that there may be, that of the store's own directory first.
func (s *Store) WorkDirs() []string {
	var dirs []string
	for _, d := range s.disks {
		dirs = append(dirs, d.workDir())
	}
	return dirs
}

// Workspace is the disk on which one attempt keeps its spills and temporary files.
type Workspace struct {
	// Root is shared with other attempts. Whoever makes files under it also removes them.
	Root string

	disk  *disk
	claim claim
}

// Workspace picks the scratch directory for an attempt, or fails with [wire.DiskFault]. The caller closes it.
func (s *Store) Workspace() (*Workspace, error) {
	d, err := s.nextScratch(&s.workTurn, 0)
	if err != nil {
		return nil, err
	}
	return &Workspace{Root: d.workDir(), disk: d}, nil
}

// Check counts what the attempt has under dir, and returns a [wire.DiskFault] if the floor or the quota is passed.
func (w *Workspace) Check(dir string) error {
	w.claim.set(w.disk.quota, w.disk.quota.measure(dir))
	err := w.disk.room(0)
	if err == nil {
		return nil
	}
	size := spaceUnder(dir)
	if size == 0 {
		return err
	}
	refusal := wire.AsError(err)
	return wire.Errorf(wire.DiskFault, "a task has %s of spills and files of its own, and %s", sizeText(size), refusal.Message).Fix("%s", refusal.Remedy)
}

// Close takes the attempt's files out of the quota. A check that is still under way no longer counts.
func (w *Workspace) Close() { w.claim.end(w.disk.quota) }
