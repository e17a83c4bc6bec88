package replica

import (
	"math/rand/v2"
	"time"
)

// The scrub's pace, in multiples of Patience. By default it begins after ten minutes, reads 4 MiB a second and rests for a day.
const (
	scrubDelay = 1200
	scrubPause = 2
	scrubRest  = 172_800
)

func (s *Service) scrubLoop() {
	for rest := scrubDelay; s.sleep(rest); rest = scrubRest {
		s.scrub()
	}
}

// scrub reads every chunk here, so that one that has rotted is found while the others are still good.
// Then it has those that are of use offered, which finds the copies that have vanished from other nodes.
func (s *Service) scrub() {
	chunks, _ := s.config.Store.Chunks() // a failing disk shows as the store's trouble
	// In a random order, so that a node that never stays up for a whole pass still comes to each in time.
	for _, i := range rand.Perm(len(chunks)) {
		if !s.sleep(scrubPause) {
			return
		}
		s.config.Store.HasChunk(chunks[i]) // the store tells of damage
	}
	s.prune(chunks)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startOver()
}

// sleep reports whether some patiences passed before the service was closed.
func (s *Service) sleep(patiences int) bool {
	select {
	case <-time.After(time.Duration(patiences) * s.config.Patience):
		return true
	case <-s.ctx.Done():
		return false
	}
}
