package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
)

const (
	markerVersion = 1
	// markerSize is that of a cell of the file: a byte of length, and a [marker]. A free cell has length 0.
	markerSize = 256
	// markersLinger spares a run of short attempts from making and removing the file for each.
	markersLinger = 200 * time.Millisecond
)

// markers notes each running attempt in a file, so that a node that dies knows afterwards what may have
// killed it. That is not synced: a crash spares it, and a power cut is no task's doing.
type markers struct {
	path string // empty if the node will never restart

	mu     sync.Mutex
	file   *os.File
	taken  []bool // by cell
	linger *time.Timer
}

type marker struct {
	Version int          `msgpack:"version"`
	Attempt wire.Attempt `msgpack:"attempt"`
}

func markersPath(nodeDir string) string { return filepath.Join(nodeDir, "work", "running") }

func (m *markers) mark(a wire.Attempt) (unmark func(), err error) {
	if m.path == "" {
		return func() {}, nil
	}
	encoded := wire.Marshal(marker{markerVersion, a})
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil {
		if m.file, err = os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return nil, err
		}
	}
	cell := slices.Index(m.taken, false)
	if cell < 0 {
		cell, m.taken = len(m.taken), append(m.taken, false)
	}
	if _, err := m.file.WriteAt(append([]byte{byte(len(encoded))}, encoded...), int64(cell)*markerSize); err != nil {
		m.free(cell)
		return nil, err
	}
	m.taken[cell] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.free(cell)
	}, nil
}

func (m *markers) free(cell int) {
	_, _ = m.file.WriteAt([]byte{0}, int64(cell)*markerSize) // a leader ignores word of an attempt that has ended
	if m.taken[cell] = false; m.linger == nil {
		m.linger = time.AfterFunc(markersLinger, m.removeIfIdle)
	}
}

func (m *markers) removeIfIdle() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.linger = nil; m.file != nil && !slices.Contains(m.taken, true) {
		m.file.Close()
		os.Remove(m.path)
		m.file = nil
	}
}

// collect gives the attempts that are marked, and removes their marks.
func (m *markers) collect() ([]wire.Attempt, error) {
	attempts, err := readMarkers(m.path)
	if err != nil {
		return nil, err
	}
	return attempts, os.RemoveAll(m.path)
}

// Running lists the attempts that run a job's program on the node with that directory, oldest first.
func Running(nodeDir string) ([]wire.Attempt, error) { return readMarkers(markersPath(nodeDir)) }

func readMarkers(path string) (attempts []wire.Attempt, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for cell := range slices.Chunk(data, markerSize) {
		switch found, err := wire.Unmarshal[marker](cell[1:min(1+int(cell[0]), len(cell))]); {
		case err != nil: // free, or torn
		case found.Version != markerVersion:
			return nil, wire.Errorf(wire.Invalid, "%q has version %d, and this mrnode reads version %d", path, found.Version, markerVersion).
				Fix("Remove it. It only names the tasks that were running when the node stopped.")
		default:
			attempts = append(attempts, found.Attempt)
		}
	}
	slices.SortFunc(attempts, func(a, b wire.Attempt) int { return a.ID.Compare(b.ID) })
	return attempts, nil
}
