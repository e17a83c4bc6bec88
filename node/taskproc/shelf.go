package taskproc

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// logBudget bounds the logs of all ended attempts, so that a job that prints much cannot fill the disk.
const logBudget = 64 << 20

// shelf holds the logs of ended attempts, and deletes the oldest once they are over its budget.
type shelf struct {
	budget int64

	mu   sync.Mutex
	logs []shelved // oldest first
	size int64
}

type shelved struct {
	path string
	size int64
}

// stock shelves the logs that an earlier run left under dir.
func (s *shelf) stock(dir string) {
	type found struct {
		path string
		fs.FileInfo
	}
	var old []found
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // what can't be listed is left
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				old = append(old, found{path, info})
			}
		}
		return nil
	})
	slices.SortFunc(old, func(a, b found) int { return a.ModTime().Compare(b.ModTime()) })
	for _, log := range old {
		s.add(log.path, log.Size())
	}
}

func (s *shelf) add(path string, size int64) {
	const block = 4 << 10 // the least that a file takes
	size = max(size, block)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs, s.size = append(s.logs, shelved{path, size}), s.size+size
	for s.size > s.budget {
		os.Remove(s.logs[0].path)
		s.logs, s.size = s.logs[1:], s.size-s.logs[0].size
	}
}
