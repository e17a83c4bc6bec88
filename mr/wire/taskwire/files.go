package taskwire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// inputFile is the whole file of one piece. It may lie in several of the node's files, as an upload does.
type inputFile struct {
	reader *inputReader
	index  int
	piece  Piece
}

func (f inputFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fmt.Errorf("read %s: negative offset", f.piece.Name)
	}
	want := int(min(int64(len(p)), max(f.piece.FileSize-offset, 0)))
	for n := 0; n < want; {
		read, err := f.reader.read(f, p[n:want], offset+int64(n))
		if n += read; err != nil {
			return n, err
		}
	}
	if want < len(p) {
		return want, io.EOF
	}
	return want, nil
}

// smallFiles are the whole files of consecutive pieces.
type smallFiles struct {
	first    int
	contents [][]byte
}

// inputReader holds the extent that was read last, and the small files that came last.
type inputReader struct {
	open      func(Cursor) (*os.File, Extent, error)
	readSmall func(piece int) (smallFiles, error)
	smallFile int64
	status    *Status

	mu     sync.Mutex
	file   *os.File
	piece  int
	extent Extent
	behind span          // of the file: read in one sweep, and still cached
	small  [2]smallFiles // two, for an engine that begins a piece before it has finished the last
	failed *IOError
}

// read fills p, or as much of it as lies in one extent.
func (r *inputReader) read(f inputFile, p []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.piece.FileSize <= r.smallFile {
		n, err = r.fromSmall(f.index, p, offset)
	} else {
		n, err = r.fromExtent(f.index, p, offset)
	}
	r.status.Pulse.Add(1)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		failure := newIOError(fmt.Sprintf("cannot read %s at offset %d", f.piece.Name, offset+int64(n)), err)
		r.failed = cmp.Or(r.failed, failure)
		return n, failure
	}
	return n, nil
}

func (r *inputReader) fromSmall(piece int, p []byte, offset int64) (int, error) {
	for {
		for _, files := range r.small {
			if i := piece - files.first; i >= 0 && i < len(files.contents) {
				return bytes.NewReader(files.contents[i]).ReadAt(p, offset)
			}
		}
		files, err := r.readSmall(piece)
		if err != nil {
			return 0, err
		}
		r.small = [2]smallFiles{files, r.small[0]}
	}
}

func (r *inputReader) fromExtent(piece int, p []byte, offset int64) (n int, err error) {
	if r.file == nil || r.piece != piece || offset < r.extent.Offset || offset >= r.extent.Offset+r.extent.Length {
		r.closeFile()
		r.piece = piece
		if r.file, r.extent, err = r.open(Cursor{Piece: int64(piece), Offset: offset}); err != nil {
			return 0, err
		}
	}
	within := offset - r.extent.Offset
	n, err = r.file.ReadAt(p[:min(int64(len(p)), r.extent.Length-within)], r.extent.At+within)
	if r.extent.Evict {
		r.pass(r.extent.At+within, int64(n))
	}
	return n, err
}

// span is a range of a file.
type span struct{ offset, length int64 }

// pass notes a read, and evicts what was read before it a step at a time.
func (r *inputReader) pass(offset, length int64) {
	if offset != r.behind.offset+r.behind.length {
		r.behind = span{offset, 0}
	}
	r.behind.length += length
	// The kernel keeps a folio that a range cuts, so each ends at a whole step.
	if whole := (offset+length)/writebackStep*writebackStep - r.behind.offset; whole > 0 {
		evict(r.file, r.behind.offset, whole)
		r.behind = span{r.behind.offset + whole, r.behind.length - whole}
	}
}

func (r *inputReader) closeFile() {
	if r.behind.length > 0 {
		evict(r.file, r.behind.offset, r.behind.length)
	}
	r.behind = span{}
	r.file.Close()
}

// close returns the first error that any read met.
func (r *inputReader) close() *IOError {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeFile()
	return r.failed
}

func newIOError(what string, err error) *IOError {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // a file that came as a descriptor has no path to show
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &IOError{Text: what + ": " + err.Error(), Errno: int(errno)}
}
