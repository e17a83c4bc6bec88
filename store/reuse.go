package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"mrnode/mr/wire"
)

// sparePrefix begins the name of a chunk for control whose job has ended.
const sparePrefix = "spare-"

// spares are the files that are deleted once they have gone unused for a while.
type spares struct {
	mu     sync.Mutex
	linger time.Duration
	expiry map[string]*time.Timer // by path
}

// ReuseChunk durably gives a chunk for control to its owner, if another job has it here or had it lately.
// The two share one file, and each can delete its own name for it.
func (s *Store) ReuseChunk(c Chunk) error {
	owners, err := s.owners()
	if err != nil {
		return s.disk.check(err)
	}
	var sources []string
	for _, owner := range owners {
		if owner.Purpose == wire.ForControl {
			sources = append(sources, filepath.Join(s.ownerDir(owner), c.fileName()))
		}
	}
	// The spare is last, since that is where a sweep moves the others meanwhile.
	for _, source := range append(sources, s.sparePath(c.fileName())) {
		if _, err := os.Stat(source); err != nil {
			continue
		}
		if err := s.placeChunk(c, source, os.Link); (err == nil || errors.Is(err, fs.ErrExist)) && s.HasChunk(c) {
			return s.syncEntry(c)
		}
	}
	return wire.Errorf(wire.NotFound, "%s is not here", c)
}

func (s *Store) sparePath(fileName string) string {
	return filepath.Join(s.chunkDir, sparePrefix+fileName)
}

// spare lets the chunks for control of an owner that is being deleted linger. One that does not is only sent again.
func (s *Store) spare(owner wire.Owner) {
	if owner.Purpose != wire.ForControl {
		return
	}
	names, _ := readNames(s.ownerDir(owner))
	for _, name := range names {
		s.spares.keep(filepath.Join(s.ownerDir(owner), name), s.sparePath(name))
	}
}

func (s *spares) keep(from, path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.linger == 0 || os.Rename(from, path) != nil {
		return
	}
	if timer := s.expiry[path]; timer != nil {
		timer.Reset(s.linger)
		return
	}
	s.expiry[path] = time.AfterFunc(s.linger, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.remove(path)
	})
}

// remove deletes a spare. The caller holds s.mu.
func (s *spares) remove(path string) {
	if timer := s.expiry[path]; timer != nil {
		timer.Stop()
		delete(s.expiry, path)
		_ = os.Remove(path) // or else the next Open does
	}
}

func (s *spares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.linger = 0
	for path := range s.expiry {
		s.remove(path)
	}
}
