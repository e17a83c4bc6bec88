package location

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// A file's last line that has no newline is unfinished if a process has the file open for writing, or if
// the file changes while it is watched. Otherwise it is whole, and is read.
//
// The clock only spares the wait: files that were last written long ago by it get a second look, but no watch.
const (
	watch   = time.Second
	longAgo = time.Minute
)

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

// trimUnfinished leaves out the last lines that are still being written.
func (in *fileInput) trimUnfinished(ctx context.Context, found []fixed) error {
	var doubtful []*fixed
	names := map[string]bool{}
	for i := range found {
		if f := &found[i]; f.ragged && wire.CompressionOf(f.Name) == "" {
			doubtful, names[in.ownName(f.Name)] = append(doubtful, f), true
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	// Writers first: one that finishes its line and closes the file just before this has changed its size by the next step.
	written := openForWriting(names)
	recent := false
	for _, f := range doubtful {
		recent = recent || !written[f.identity] && time.Since(f.modified) < longAgo
	}
	if recent {
		select {
		case <-time.After(watch):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, f := range doubtful {
		if err := in.trim(&f.File, written[f.identity]); err != nil {
			return err
		}
	}
	return nil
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

// trim cuts f back to its last newline, if it has a writer or has grown.
func (in *fileInput) trim(f *File, hasWriter bool) error {
	h, err := in.locate(*f)
	if err != nil {
		return err
	}
	defer h.close()
	if !hasWriter && h.stat.Size == f.Size {
		return nil
	}
	if err := in.verify(h, *f); err != nil {
		return err
	}
	size, err := wholeLines(h, f.Size)
	if err == nil && size < f.Size {
		f.Size, f.Unfinished = size, true
		f.Ends, _, err = hashEnds(h, size)
	}
	if err != nil {
		return in.unreadable(f.Name, err)
	}
	return nil
}

// wholeLines gives how many of a file's first size bytes are whole lines. A last line that is too
// long to be a record is counted too, so that it is refused and not dropped.
func wholeLines(file io.ReaderAt, size int64) (int64, error) {
	block := make([]byte, min(size, 64<<10))
	head := block[:min(size, 2)]
	if _, err := file.ReadAt(head, 0); err != nil {
		return 0, err
	}
	end := newline(head)
	unit := int64(len(end))
	for to := size - size%unit; to > 0; {
		if size-to > taskwire.MaxRecord {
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
