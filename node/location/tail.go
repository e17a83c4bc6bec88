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

// A file's last record that lacks its terminator is unfinished if a process has the file open for writing, or if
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

func (in *fileInput) SetFormat(format Format) { in.format = format }

// trimUnfinished leaves out the last records that are still being written.
func (in *fileInput) trimUnfinished(ctx context.Context, found []fixed) (err error) {
	var d taskwire.Division
	if in.format != nil && len(found) > 0 {
		if d, err = in.format.Division(ctx); err != nil || d.Framing == taskwire.Sealed {
			return err
		}
	}
	ofLines := !d.WholeFiles && d.Framing != taskwire.Delimiters
	var doubtful []*fixed
	names := map[string]bool{}
	for i := range found {
		f := &found[i]
		if d.WholeFiles || wire.CompressionOf(f.Name) == "" && (f.ragged || d.Framing != taskwire.PlainLines) {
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
		// An open quote before a final newline is refused if it is missed here, so it is not worth the wait.
		recent = recent || !written[f.identity] && (f.ragged || !ofLines) && time.Since(f.modified) < longAgo
	}
	if recent {
		select {
		case <-time.After(watch):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, f := range doubtful {
		if err := in.trim(ctx, &f.File, d, written[f.identity]); err != nil {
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

// trim cuts f back to its last whole record, if it has a writer or has grown.
func (in *fileInput) trim(ctx context.Context, f *File, d taskwire.Division, hasWriter bool) error {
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
	f.Size, f.Unfinished = size, true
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
