package worker

import "mrnode/mr/wire"

// Allow has the roster say that the node now reads and writes under these paths.
func (w *Worker) Allow(read, write []string) { w.step(func() { w.core.Allow(read, write) }) }

// Allow revises the profile, which goes out with the next report and every later hello.
func (c *Core) Allow(read, write []string) {
	c.profile.Allow, c.profile.AllowWrite = read, write
	c.profile.Revision++
	c.news.Profile = new(c.profile)
}

// Tally is what a worker has done since it started.
type Tally struct {
	Running int
	Ended   [wire.Preempted + 1]int // attempts, by their [wire.Ending]
}

// Tally counts the worker's attempts.
func (w *Worker) Tally() Tally {
	w.mu.Lock()
	defer w.mu.Unlock()
	tally := w.tally
	tally.Running = len(w.attempts)
	return tally
}
