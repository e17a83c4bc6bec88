package location

import (
	"context"
	"os"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// uploadInput is files that the client sent, which lie end to end in chunks.
type uploadInput struct {
	index int
	local Local

	open  *os.File // kept, since many small files share a chunk and opening one checks all of it
	chunk int64
}

func (in *uploadInput) List(ctx context.Context, _ func()) ([]File, error) {
	upload, err := in.local.Upload(ctx)
	if err != nil {
		return nil, err
	}
	var list []File
	var start int64
	valid := true
	for _, f := range upload.Files {
		if f.Input == in.index {
			list = append(list, File{Input: f.Input, Name: f.Name, Size: f.Size, Start: start})
		}
		valid = valid && f.Size >= 0 && f.Size <= upload.Data.Size
		start += f.Size
	}
	if chunks := (start + wire.ChunkSize - 1) / wire.ChunkSize; !valid || start != upload.Data.Size || chunks != int64(len(upload.Data.Chunks)) {
		return nil, wire.Errorf(wire.Invalid, "the uploaded files have %d bytes, but %d came, in %d chunks", start, upload.Data.Size, len(upload.Data.Chunks)).
			Fix("Submit the job again, once its input has stopped changing.")
	}
	return list, nil
}

func (in *uploadInput) Open(ctx context.Context, f File, offset int64) (*os.File, taskwire.Extent, error) {
	chunk := (f.Start + offset) / wire.ChunkSize
	if in.open == nil || in.chunk != chunk {
		upload, err := in.local.Upload(ctx)
		if err != nil {
			return nil, taskwire.Extent{}, err
		}
		file, err := in.local.OpenChunk(ctx, upload.Data.Chunks[chunk])
		if err != nil {
			return nil, taskwire.Extent{}, err
		}
		in.open.Close()
		in.open, in.chunk = file, chunk
	}
	chunkStart := chunk * wire.ChunkSize
	from, to := max(chunkStart, f.Start), min(chunkStart+wire.ChunkSize, f.Start+f.Size)
	return in.open, taskwire.Extent{Offset: from - f.Start, Length: to - from, At: from - chunkStart}, nil
}

func (in *uploadInput) Close() error {
	in.open.Close()
	in.open = nil
	return nil
}

// chunkOutput keeps parts in the chunk store until the client collects them. The log names the
// winners and retention deletes the rest, so there is nothing to stage, publish or discard.
type chunkOutput struct{ local Local }

func (chunkOutput) Stage(context.Context) error { return nil }

func (chunkOutput) Publish(context.Context, wire.Manifest) error { return nil }

func (chunkOutput) Discard(context.Context) error { return nil }

func (o chunkOutput) Create(context.Context, string, wire.AttemptID) (PartWriter, error) {
	spool, err := o.local.Spool()
	return chunkPart{o.local, spool}, err
}

// chunkPart is spooled first, so that an attempt that fails costs no other node anything.
type chunkPart struct {
	local Local
	spool *os.File
}

func (p chunkPart) File() *os.File { return p.spool }

func (p chunkPart) Commit(ctx context.Context, part *wire.Part) (err error) {
	defer p.spool.Close()
	part.Blob, err = p.local.Keep(ctx, p.spool)
	return err
}

func (p chunkPart) Abort() { p.spool.Close() }
