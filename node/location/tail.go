package location

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// A file's last record that lacks its terminator is unfinished if a process has the file open for writing, or if
// the file changes while it is watched. If the kernel says that it has no writer, the record is whole.
//
// The kernel does not tell a node that is not root about another user's file, nor any node about NFS. No size, age
// or length of pause proves anything then, so the job's [wire.Unended] decides, and by default the job is refused.
const (
	watch      = time.Second
	blindWatch = 30 * time.Second // from the file's last change, in the hope of sparing the job that refusal
	watchStep  = 100 * time.Millisecond

	// Files that were last written longer ago get a second look, but no watch.
	longAgo = time.Minute
)

// writers is what is known of those who have a file open for writing.
type writers uint8

const (
	noWriter writers = iota
	someWriter
	unknownWriters
)

// tail is a file whose last record may be unfinished.
type tail struct {
	*fixed
	writers writers
	till    time.Time // it is watched until then
	grown   bool
}

// newline gives the bytes that end a line in a file that begins with head.
func newline(head []byte) []byte {
	switch {
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}):
		return []byte{'\n', 0}
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}):
		return []byte{0, '\n'}
	}
	return []byte{'\n'}
}

func (in *fileInput) SetFormat(format Format) { in.format = format }

// trimUnfinished leaves out the last records that are still being written.
func (in *fileInput) trimUnfinished(ctx context.Context, found []fixed, pulse func()) (err error) {
	var d taskwire.Division
	if in.format != nil && len(found) > 0 {
		if d, err = in.format.Division(ctx); err != nil || d.Framing == taskwire.Sealed {
			return err
		}
	}
	tails, err := in.findTails(found, d)
	if err != nil {
		return err
	}
	if err := in.watchTails(ctx, tails, pulse); err != nil {
		return err
	}
	for _, t := range tails {
		if t.grown || t.writers == someWriter {
			err = in.trim(ctx, &t.File, d)
		} else if t.writers == unknownWriters {
			err = in.settleDoubt(ctx, &t.File, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settleDoubt deals with a file that is still, but may have a writer.
func (in *fileInput) settleDoubt(ctx context.Context, f *File, d taskwire.Division) error {
	trimmed := *f
	switch err := in.trim(ctx, &trimmed, d); {
	case err != nil || !trimmed.Unfinished:
		return err
	case in.unended == wire.SkipUnended:
		*f = trimmed
	case in.refusesDoubt():
		what := "ends in a record that is not terminated"
		if d.WholeFiles {
			what = "has only just been written"
		}
		return wire.Errorf(wire.Invalid, "input %q on node %s %s, and the node cannot tell whether its writer has finished", f.Name, in.node, what).
			Fix(`Add "--set unended=skip" for live logs, or "--set unended=read" for finished files. A node can tell by itself if it is root or owns the file, on a local disk.`)
	default:
		f.Unverified = true
	}
	return nil
}

// refusesDoubt is false for a listing with no format, which only shows the files to a user.
func (in *fileInput) refusesDoubt() bool { return in.unended == wire.RefuseUnended && in.format != nil }

// findTails picks the files that may end in an unfinished record, and looks for their writers. That comes
// before the watch: one that finishes its line and closes the file just now has changed its size by then.
func (in *fileInput) findTails(found []fixed, d taskwire.Division) (tails []tail, err error) {
	names := map[string]bool{}
	for i := range found {
		f := &found[i]
		if d.WholeFiles || wire.CompressionOf(f.Name) == "" && (f.ragged || d.Framing != taskwire.PlainLines) {
			tails, names[in.ownName(f.Name)] = append(tails, tail{fixed: f}), true
		}
	}
	if len(tails) == 0 {
		return nil, nil
	}
	seen, now := openForWriting(names), time.Now()
	for i := range tails {
		t := &tails[i]
		age := max(now.Sub(time.Unix(0, t.Modified)), 0)
		suspect := t.ragged // an open quote before a final newline is refused if it is missed here
		if d.WholeFiles {
			suspect = age < longAgo // such a file has no end to lack
		} else if d.Framing == taskwire.Delimiters {
			suspect = true
		}
		switch {
		case seen[t.identity]:
			t.writers = someWriter
		case suspect:
			if err := in.look(t.File, func(h *handle) { t.writers = in.askWriters(h.fd) }); err != nil {
				return nil, err
			}
		}
		if suspect && age < longAgo {
			if t.till = now.Add(watch); t.writers == unknownWriters && in.refusesDoubt() {
				t.till = now.Add(max(watch, in.blindWatch-age))
			}
		}
	}
	return tails, nil
}

// watchTails notes which files grow. It returns as soon as none is left in doubt.
func (in *fileInput) watchTails(ctx context.Context, tails []tail, pulse func()) error {
	var watched []*tail
	for i := range tails {
		if tails[i].writers != someWriter {
			watched = append(watched, &tails[i])
		}
	}
	for {
		now := time.Now()
		for _, t := range watched {
			if err := in.look(t.File, func(h *handle) { t.grown = h.stat.Size != t.Size }); err != nil {
				return err
			}
		}
		if watched = slices.DeleteFunc(watched, func(t *tail) bool { return t.grown || !now.Before(t.till) }); len(watched) == 0 {
			return nil
		}
		select {
		case <-time.After(watchStep):
			pulse()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (in *fileInput) look(f File, at func(*handle)) error {
	h, err := in.locate(f)
	if err == nil {
		at(h)
		h.close()
	}
	return err
}

// ownName gives the name by which a file's writer is likely to hold it.
func (in *fileInput) ownName(path string) string {
	if _, linked, _ := in.opener.stat(path); linked {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
	}
	return filepath.Base(path)
}

// trim cuts f back to its last whole record.
func (in *fileInput) trim(ctx context.Context, f *File, d taskwire.Division) error {
	h, err := in.locate(*f)
	if err != nil {
		return err
	}
	defer h.close()
	if err := in.verify(h, *f); err != nil {
		return err
	}
	size := f.Size
	if d.WholeFiles {
		size, f.Unfinished = 0, true
	} else if d.Framing != taskwire.Delimiters {
		if size, err = wholeLines(h, size, in.recordLimit); err != nil {
			return in.unreadable(f.Name, err)
		}
	}
	if err := in.cut(h, f, size); err != nil || size == 0 || d.Framing == taskwire.PlainLines {
		return err
	}
	if size, err = in.format.FindEnd(ctx, *f); err != nil {
		return err
	}
	return in.cut(h, f, size)
}

func (in *fileInput) cut(file io.ReaderAt, f *File, size int64) (err error) {
	if size == f.Size {
		return nil
	}
	f.Size, f.Unfinished, f.Modified = size, true, 0
	if f.Ends, _, err = hashEnds(file, size); err != nil {
		return in.misread(*f, err)
	}
	return nil
}

// wholeLines gives how many of a file's first size bytes are whole lines. A last line that is too
// long to be a record is counted too, so that it is refused and not dropped.
func wholeLines(file io.ReaderAt, size, limit int64) (int64, error) {
	block := make([]byte, min(size, 64<<10))
	head := block[:min(size, 2)]
	if _, err := file.ReadAt(head, 0); err != nil {
		return 0, err
	}
	end := newline(head)
	unit := int64(len(end))
	for to := size - size%unit; to > 0; {
		if size-to > limit {
			return size, nil
		}
		from := max(to-int64(len(block)), 0)
		if _, err := file.ReadAt(block[:to-from], from); err != nil {
			return 0, err
		}
		for ; to > from; to -= unit {
			if bytes.HasSuffix(block[:to-from], end) {
				return to, nil
			}
		}
	}
	return 0, nil
}
