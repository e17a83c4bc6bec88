package client

import (
	"context"
	"errors"
	"io"
	"os"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// Progress is told how many of a transfer's bytes have been moved. It may be nil.
type Progress func(done, total int64)

// meter counts the bytes of a transfer.
type meter struct {
	done, total int64
	progress    Progress
}

func (m *meter) add(n int) {
	if m.done += int64(n); m.progress != nil {
		m.progress(m.done, m.total)
	}
}

func (m *meter) Write(p []byte) (int, error) {
	m.add(len(p))
	return len(p), nil
}

// pack uploads files on this machine end to end, in stripes that suit their size.
func (c *Client) pack(ctx context.Context, owner wire.Owner, files []wire.PackedFile, progress Progress) (wire.Pack, error) {
	source := newInputReader(files, progress)
	defer source.close()
	data, err := blob.WriteStriped(ctx, chunks{c}, owner, wire.Striping{Run: wire.StripeRun(source.meter.total)}, source)
	return wire.Pack{Data: data, Files: files}, err
}

// inputReader reads files end to end, each at the size that it was listed with, one open at a time.
type inputReader struct {
	files  []wire.PackedFile // those not yet read to their end
	file   *os.File          // the first of them, once opened
	offset int64             // in that file
	meter  meter
}

func newInputReader(files []wire.PackedFile, progress Progress) *inputReader {
	r := &inputReader{files: files, meter: meter{progress: progress}}
	for _, file := range files {
		r.meter.total += file.Size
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
	r.meter.add(n)
	switch first := r.files[0]; {
	case errors.Is(err, io.EOF):
		return n, wire.Errorf(wire.Conflict, "input %s shrank from %d bytes to %d while it was uploaded", first.Name, first.Size, r.offset).
			Fix("Try again when nothing is rewriting it.")
	case err != nil:
		return n, wire.Errorf(wire.Invalid, "cannot read an input: %v", err).Fix("Make it readable or leave it out, then try again.")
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
