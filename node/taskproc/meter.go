package taskproc

import (
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Meter shows how far one attempt has come. The zero value is ready, and it is safe for concurrent use.
type Meter struct {
	// Settling, if set, is called once the attempt needs no more of a core or of task memory, and only waits for a disk or a peer.
	Settling func()

	mu       sync.Mutex
	progress wire.Progress    // less what status adds
	status   *taskwire.Status // while a process works on the attempt
	holds    int
	heldTill time.Time
}

// longestHold keeps a sync or a fetch that hangs from keeping its attempt alive for ever.
const longestHold = 10 * time.Minute

// Read gives the progress so far.
func (m *Meter) Read() wire.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.holds > 0 && time.Now().Before(m.heldTill) {
		m.progress.Pulse++
	}
	return m.read()
}

// Hold has the attempt look alive during a sync or a fetch, which shows no progress of its own.
func (m *Meter) Hold() (release func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.holds, m.heldTill = m.holds+1, time.Now().Add(longestHold)
	m.progress.Pulse++
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.holds--
	}
}

func (m *Meter) read() wire.Progress {
	if m.status != nil {
		if text, ok := m.status.Said(); ok {
			m.progress.Status = text
		}
	}
	progress := m.progress
	if m.status != nil {
		progress.Done = min(max(m.status.Done.Load(), 0), progress.Total)
		progress.Pulse += m.status.Pulse.Load()
	}
	return progress
}

// Pulse notes a sign of life on the node's side.
func (m *Meter) Pulse() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.Pulse++
}

// SetTotal says how many input bytes the attempt has.
func (m *Meter) SetTotal(total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.Total = total
}

// follow takes in a process's status until stop is called, after which its memory may be unmapped.
func (m *Meter) follow(status *taskwire.Status) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status.Pulse.Store(1)
	m.status = status
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.progress, m.status = m.read(), nil
	}
}
