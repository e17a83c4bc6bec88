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
	index int
	feed  wire.Feed
	local Local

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
		in.owner, in.packs, err = in.local.Packs(ctx, in.feed.Location)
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
			file := File{Feed: in.index, Name: f.Name, Size: f.Size, Pack: p, Start: start}
			start += f.Size
			if in.feed.Location.Scheme == wire.Stored {
				file.Name = in.feed.Location.String() + "/" + f.Name
			} else if f.Input != in.feed.Input {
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

// readInline fills content with f if that is a tiny part, which has no chunk.
func (in *chunkInput) readInline(ctx context.Context, f File, content []byte) (held bool, err error) {
	if err := in.load(ctx); err != nil {
		return false, err
	}
	inline := in.packs[f.Pack].Data.Inline
	if len(inline) > 0 {
		copy(content, inline[f.Start:])
	}
	return len(inline) > 0, nil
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
	job     *wire.Job
	local   Local
}

func (chunkOutput) Stage(context.Context) error { return nil }

func (chunkOutput) Discard(context.Context) error { return nil }

func (o chunkOutput) Publish(ctx context.Context, m wire.Manifest) error {
	if o.job.Spec.Output.Scheme != wire.Stored {
		return nil
	}
	m.Version, m.Cluster, m.Job = wire.ManifestVersion, o.cluster, o.job.ID
	var index blob.Index
	if o.job.Last() {
		index.Manifest = files.EncodeManifest(m)
	}
	for _, part := range m.Parts {
		pack := wire.Pack{Data: part.Blob, Files: []wire.PackedFile{{Name: part.Name, Size: part.Size}}}
		if !part.IsExtra() {
			index.Packs = append(index.Packs, pack)
		} else if o.job.Last() {
			index.Extras = append(index.Extras, pack)
		}
	}
	return o.local.KeepIndex(ctx, index)
}

func (o chunkOutput) Create(context.Context, PartOrder) (PartWriter, error) {
	return ChunkedPart(o.local)
}

// ChunkedPart begins a part that goes to the chunk store, whatever its job's output is.
func ChunkedPart(local Local) (PartWriter, error) {
	spool, err := local.Spool()
	return chunkPart{local, spool}, err
}

// chunkPart is spooled first, so that an attempt that fails costs no other node anything.
type chunkPart struct {
	local Local
	spool *os.File
}

func (p chunkPart) File() (*os.File, taskwire.Created) { return p.spool, taskwire.Created{} }

func (p chunkPart) Commit(ctx context.Context, part *wire.Part) error {
	defer p.spool.Close()
	return p.local.Keep(ctx, part, p.spool)
}

func (p chunkPart) Abort() { p.spool.Close() }
