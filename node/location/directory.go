package location

import (
	"context"
	"io"
	"os"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// fileOutput is a directory that the nodes write themselves.
type fileOutput struct {
	dir    files.Output
	local  Local
	staged *Staged
}

func (o fileOutput) Stage(context.Context) error {
	defer o.staged.add(o.dir.Job, o.dir.Unstage)
	return o.dir.Stage()
}

func (o fileOutput) Discard(context.Context) error { return o.dir.Discard() }

func (o fileOutput) Publish(ctx context.Context, m wire.Manifest) error {
	return o.dir.Publish(m, func(part wire.Part, w io.Writer) error { return o.local.CopyPart(ctx, part, w) })
}

func (o fileOutput) Create(_ context.Context, order PartOrder) (PartWriter, error) {
	staged, err := o.dir.CreatePart(order.Name, order.Attempt)
	// A node that does not mount the output's file system finds no staging directory there.
	if order.OrChunks && (wire.HasCode(err, wire.Denied) || wire.HasCode(err, wire.Conflict)) {
		return ChunkedPart(o.local)
	}
	return filePart{staged, !o.dir.Scratch}, err
}

type filePart struct {
	staged *files.StagedPart
	synced bool
}

func (p filePart) File() (*os.File, taskwire.Created) {
	return p.staged.File, taskwire.Created{Synced: p.synced}
}

func (p filePart) Commit(context.Context, *wire.Part) error { return p.staged.Commit() }

func (p filePart) Abort() { p.staged.Abort() }
