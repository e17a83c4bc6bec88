package runner

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"mrnode/mr/wire"
)

const markerVersion = 1

// markers keeps a file for each running attempt, so that a node that dies knows afterwards what may have
// killed it. They are not synced: a crash spares them, and a power cut is no task's doing.
type markers struct {
	dir string // empty if the node will never restart
}

type marker struct {
	Version int          `msgpack:"version"`
	Attempt wire.Attempt `msgpack:"attempt"`
}

func (m markers) mark(a wire.Attempt) (unmark func(), err error) {
	if m.dir == "" {
		return func() {}, nil
	}
	path := filepath.Join(m.dir, a.ID.String())
	unmark = func() { os.Remove(path) }
	if err := os.WriteFile(path, wire.Marshal(marker{markerVersion, a}), 0o600); err != nil {
		unmark()
		return nil, err
	}
	return unmark, nil
}

// collect reads and removes the markers that are there, oldest first.
func (m markers) collect(log *slog.Logger) ([]wire.Attempt, error) {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(m.dir)
	if err != nil {
		return nil, err
	}
	var attempts []wire.Attempt
	for _, entry := range entries {
		path := filepath.Join(m.dir, entry.Name())
		data, _ := os.ReadFile(path) // unreadable is as good as torn
		switch found, err := wire.Unmarshal[marker](data); {
		case err != nil:
		case found.Version != markerVersion:
			log.Warn("ignoring an attempt's marker of unknown version", "path", path, "version", found.Version)
		default:
			attempts = append(attempts, found.Attempt)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(attempts, func(a, b wire.Attempt) int { return a.ID.Compare(b.ID) })
	return attempts, nil
}
