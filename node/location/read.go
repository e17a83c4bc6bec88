package location

import (
	"cmp"
	"context"
	"io"
	"os"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// unattended is the [Local] of an input that is read outside any task, and not from chunks.
type unattended struct{ Local }

func (unattended) Pulse() {}

func (unattended) Spool() (*os.File, error) { return taskwire.AnonymousFile(0) }

// outsideTask gives the input at l, for a user.
func (a Access) outsideTask(l wire.Location) (Input, error) {
	if l.Scheme.InChunks() {
		return nil, wire.Errorf(wire.Invalid, "%q is read from the chunk store, not by a node", l)
	}
	return a.Input(&wire.Job{}, 0, wire.Feed{Location: l}, unattended{})
}

// Read calls visit with each file that a task here would find at l, and its bytes.
func (a Access) Read(ctx context.Context, l wire.Location, visit func(name string, content io.Reader) error) (err error) {
	input, err := a.outsideTask(l)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, input.Close()) }()
	list, err := input.List(ctx, func() {})
	if err != nil {
		return err
	}
	if remote, ok := input.(Remote); ok {
		for _, f := range list {
			if f.Size > 0 {
				remote.Expect(f, 0, f.Size)
			}
		}
	}
	for _, f := range list {
		if err := visit(f.Name, &fileReader{ctx: ctx, input: input, file: f}); err != nil {
			return err
		}
	}
	return nil
}

// fileReader reads one file of an input from start to end.
type fileReader struct {
	ctx    context.Context
	input  Input
	file   File
	offset int64
}

func (r *fileReader) Read(p []byte) (int, error) {
	if r.offset == r.file.Size {
		return 0, io.EOF
	}
	file, extent, err := r.input.Open(r.ctx, r.file, r.offset)
	if err != nil {
		return 0, err
	}
	within := r.offset - extent.Offset
	n, err := file.ReadAt(p[:min(int64(len(p)), extent.Length-within, r.file.Size-r.offset)], extent.At+within)
	r.offset += int64(n)
	return n, files.Unreadable(r.file.Name, err) // an early end is an error too
}
