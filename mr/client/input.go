package client

import (
	"errors"
	"io"
	"os"

	"mrnode/mr/wire"
)

// inputReader reads files end to end, each at the size that it was listed with, one open at a time.
type inputReader struct {
	files       []wire.PackedFile // those not yet read to their end
	file        *os.File            // the first of them, once opened
	offset      int64               // in that file
	sent, total int64
	progress    func(sent, total int64)
}

func newInputReader(files []wire.PackedFile, progress func(sent, total int64)) *inputReader {
	r := &inputReader{files: files, progress: progress}
	for _, file := range files {
		r.total += file.Size
	}
	return r
}

func (r *inputReader) Read(p []byte) (int, error) {
	for len(r.files) > 0 && r.offset == r.files[0].Size {
		r.close()
		r.files, r.offset = r.files[1:], 0
	}
	if len(r.files) == 0 {
		return 0, io.EOF
	}
	n, err := r.readFirst(p)
	r.offset += int64(n)
	r.sent += int64(n)
	if r.progress != nil {
		r.progress(r.sent, r.total)
	}
	switch first := r.files[0]; {
	case errors.Is(err, io.EOF):
		return n, wire.Errorf(wire.Conflict, "input %s shrank from %d bytes to %d while it was uploaded", first.Name, first.Size, r.offset).
			Fix("Submit again when nothing is rewriting it.")
	case err != nil:
		return n, wire.Errorf(wire.Invalid, "cannot read an input: %v", err).Fix("Make it readable or leave it out, then submit again.")
	}
	return n, nil
}

func (r *inputReader) readFirst(p []byte) (n int, err error) {
	if r.file == nil {
		if r.file, err = os.Open(r.files[0].Name); err != nil {
			return 0, err
		}
	}
	return r.file.Read(p[:min(int64(len(p)), r.files[0].Size-r.offset)])
}

func (r *inputReader) close() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}
