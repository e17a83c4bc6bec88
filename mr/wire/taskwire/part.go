package taskwire

import (
	"cmp"
	"os"

	"github.com/zeebo/xxh3"
)

// MaxHeld is the size up to which a part comes back within the [Report], and so may never need a file.
const MaxHeld = 4 << 10

// writebackStep is how much of a part gathers before the disk is told to begin on it.
const writebackStep = 8 << 20

// partWriter writes a part or an extra. It hashes the bytes while they are still in the CPU's cache,
// and keeps the disk busy so that the node's final sync is short.
type partWriter struct {
	name   string
	create func(name string) (*os.File, Created, error)
	status *Status

	held    []byte // until there is a file
	file    *os.File
	created Created
	hash    xxh3.Hasher
	size    int64
	flushed int64
	failed  *IOError
}

func (w *partWriter) Write(p []byte) (int, error) {
	n, err := w.write(p)
	_, _ = w.hash.Write(p[:n])
	w.size += int64(n)
	w.status.Pulse.Add(1)
	if err != nil {
		w.fail(err)
		return n, w.failed
	}
	// Whole steps only: a page that is on its way to the disk may hold up the next write to it.
	if ripe := (w.size - w.flushed) / writebackStep * writebackStep; ripe > 0 && w.created.Synced {
		if startWriteback(w.file, w.flushed, ripe); w.created.Evict && w.flushed > 0 {
			evict(w.file, 0, w.flushed) // from the start, for what the disk had not done the last time
		}
		w.flushed += ripe
	}
	return n, nil
}

func (w *partWriter) write(p []byte) (n int, err error) {
	if w.file != nil {
		return w.file.Write(p)
	}
	if len(w.held)+len(p) <= MaxHeld {
		w.held = append(w.held, p...)
		return len(p), nil
	}
	if w.file, w.created, err = w.create(w.name); err != nil {
		return 0, err
	}
	if len(w.held) > 0 {
		if _, err := w.file.Write(w.held); err != nil {
			return 0, err
		}
		w.held = nil
	}
	return w.file.Write(p)
}

func (w *partWriter) fail(err error) {
	w.failed = cmp.Or(w.failed, newIOError("cannot write the output", err))
}

// closeInto adds what was written, or why it was not, to a report.
func (w *partWriter) closeInto(report *Report) {
	if w.file != nil {
		if err := w.file.Close(); err != nil {
			w.fail(err)
		}
	}
	report.Parts = append(report.Parts, Written{Name: w.name, Size: w.size, XXH3: w.hash.Sum64(), Held: w.held})
	report.WriteError = cmp.Or(report.WriteError, w.failed)
}

// drain takes what a trial writes.
type drain struct{ status *Status }

func (d drain) Write(p []byte) (int, error) {
	d.status.Pulse.Add(1)
	return len(p), nil
}
