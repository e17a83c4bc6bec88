package location

import (
	"sync"

	"mrnode/mr/wire"
)

// Staged remembers the outputs that a node has staged. A plan attempt that is cut off from the leader may stage one
// after its job has been cleaned up, and then nobody else would remove it. The zero value is ready.
type Staged struct {
	mu        sync.Mutex
	retention wire.Retention
	undo      map[wire.JobID]func() error
}

// add has undo called once job has ended. That must harm no output, whole or in part.
func (s *Staged) add(job wire.JobID, undo func() error) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.undo == nil {
		s.undo = map[wire.JobID]func() error{}
	}
	s.undo[job] = undo
	s.undoEnded()
}

func (s *Staged) sweep(retention wire.Retention) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retention = retention
	s.undoEnded()
}

// undoEnded does not wait, since an output may be on a file system or a store that is away.
func (s *Staged) undoEnded() {
	for job, undo := range s.undo {
		if !s.retention.KeepsWork(job) {
			delete(s.undo, job)
			go undo() //nolint:errcheck // there is seldom anything to remove
		}
	}
}
