package location

import (
	"context"
	"os"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
)

// chunkInput is files that lie end to end in chunks: those that the client sent, or a dataset's.
type chunkInput struct {
	index    int
	location wire.Location
	local    Local

	owner    wire.Owner
	packs    []wire.Pack
	expected map[chunkAt]int64 // how many of the task's own bytes lie in each chunk that it has yet to open

	open *os.File // kept, since many small files share a chunk and opening one checks all of it
	at   chunkAt
}

// chunkAt is a chunk's place in an input.
type chunkAt struct{ pack, chunk int }

func locate(f File, offset int64) chunkAt {
	return chunkAt{f.Pack, int((f.Start + offset) / wire.ChunkSize)}
}

func (in *chunkInput) load(ctx context.Context) (err error) {
	if in.packs == nil {
		in.owner, in.packs, err = in.local.Packs(ctx, in.location)
	}
	return err
}

func (in *chunkInput) List(ctx context.Context, _ func()) ([]File, error) {
	if err := in.load(ctx); err != nil {
		return nil, err
	}
	var list []File
	for p, pack := range in.packs {
		if err := blob.CheckPack(pack); err != nil {
			return nil, err
		}
		var start int64
		for _, f := range pack.Files {
			file := File{Input: in.index, Name: f.Name, Size: f.Size, Pack: p, Start: start}
			start += f.Size
			if in.location.Scheme == wire.Stored {
				file.Name = in.location.String() + "/" + f.Name
			} else if f.Input != in.index {
				continue
			}
			list = append(list, file)
		}
	}
	return list, nil
}

func (in *chunkInput) Stripe(f File, offset int64) (wire.Owner, int64) {
	data, chunk := in.packs[f.Pack].Data, locate(f, offset).chunk
	end := data.Size
	if data.Run > 0 {
		end = int64(chunk/data.Run+1) * int64(data.Run) * wire.ChunkSize
	}
	return data.Of(in.owner, chunk), end - f.Start - offset
}

func (in *chunkInput) Expect(f File, offset, length int64) {
	for end := offset + length; offset < end; {
		n := min(end-offset, wire.ChunkSize-(f.Start+offset)%wire.ChunkSize)
		in.expected[locate(f, offset)] += n
		offset += n
	}
}

func (in *chunkInput) Open(ctx context.Context, f File, offset int64) (*os.File, taskwire.Extent, error) {
	at := locate(f, offset)
	if in.open == nil || in.at != at {
		if err := in.load(ctx); err != nil {
			return nil, taskwire.Extent{}, err
		}
		data := in.packs[at.pack].Data
		file, err := in.local.OpenChunk(ctx, data.Of(in.owner, at.chunk), data.Chunks[at.chunk], in.expected[at])
		if err != nil {
			return nil, taskwire.Extent{}, err
		}
		delete(in.expected, at)
		in.open.Close()
		in.open, in.at = file, at
	}
	chunkStart := int64(at.chunk) * wire.ChunkSize
	from, to := max(chunkStart, f.Start), min(chunkStart+wire.ChunkSize, f.Start+f.Size)
	return in.open, taskwire.Extent{Offset: from - f.Start, Length: to - from, At: from - chunkStart}, nil
}

func (in *chunkInput) Close() error {
	in.open.Close()
	in.open = nil
	return nil
}

// chunkOutput keeps parts in the chunk store, as a dataset or until the client collects them.
// The log names the winners and retention deletes the parts of a job that fails, so there is nothing to stage or discard.
type chunkOutput struct {
	cluster string
	job     wire.Job
	local   Local
}

func (chunkOutput) Stage(context.Context) error { return nil }

func (chunkOutput) Discard(context.Context) error { return nil }

func (o chunkOutput) Publish(ctx context.Context, m wire.Manifest) error {
	if o.job.Spec.Output.Scheme != wire.Stored {
		return nil
	}
	m.Version, m.Cluster, m.Job = wire.ManifestVersion, o.cluster, o.job.ID
	index := blob.Index{Manifest: files.EncodeManifest(m)}
	for _, part := range m.Parts {
		index.Packs = append(index.Packs, wire.Pack{Data: part.Blob, Files: []wire.PackedFile{{Name: part.Name, Size: part.Size}}})
	}
	return o.local.KeepIndex(ctx, index)
}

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
	part.Blob, err = p.local.Keep(ctx, p.spool, part.Size)
	return err
}

func (p chunkPart) Abort() { p.spool.Close() }
