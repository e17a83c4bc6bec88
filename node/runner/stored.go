package runner

import (
	"cmp"
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/node/location"
	"mrnode/store"
)

// Packs and the exported methods after it make an attempt a location.Local.
func (t *attempt) Packs(ctx context.Context, l wire.Location) (wire.Owner, []wire.Pack, error) {
	defer t.meter.Hold()()
	chunks := t.runner.config.Chunks
	if l.Scheme == wire.Client {
		upload, err := t.cache.upload.get(ctx, func() (wire.Pack, error) {
			if t.job.Payload.Upload.Size == 0 {
				return wire.Pack{}, nil
			}
			return blob.Load[wire.Pack](ctx, chunks, t.rootOwner(wire.ForControl), t.job.Payload.Upload)
		})
		return t.rootOwner(wire.ForInput), []wire.Pack{upload}, nodeFault("fetch the list of uploaded files", err)
	}
	i, err := location.Dataset(t.job, l)
	if err != nil {
		return wire.Owner{}, nil, err
	}
	indexes, err := t.cache.indexes.get(ctx, func() (indexes []blob.Index, err error) {
		for _, dataset := range t.job.Datasets {
			index, err := blob.LoadIndex(ctx, chunks, dataset)
			if wire.HasCode(err, wire.Invalid) {
				return nil, err
			} else if err != nil {
				return nil, nodeFault("fetch the index of mr:"+dataset.Name, err)
			}
			indexes = append(indexes, index)
		}
		return indexes, nil
	})
	if err != nil {
		return wire.Owner{}, nil, err
	}
	return blob.DatasetOwner(t.job.Datasets[i].ID), indexes[i].Packs, nil
}

func (t *attempt) OpenChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, share int64) (*os.File, error) {
	defer t.meter.Hold()()
	if err := t.leaveChunk(); err != nil {
		return nil, err
	}
	file, fetched, err := t.runner.config.Chunks.OpenChunk(ctx, owner, hash)
	if err == nil {
		err = t.enterChunk(file, store.Chunk{Owner: owner, Hash: hash})
	}
	if fetched {
		t.locality.fetched += share
	} else {
		t.locality.local += share
	}
	if err != nil {
		return nil, nodeFault("fetch "+t.inputOf(owner), err)
	}
	return file, nil
}

// inputOf words what an owner's chunks are to the job.
func (t *attempt) inputOf(owner wire.Owner) string {
	for _, dataset := range t.job.Datasets {
		if dataset.ID == owner.Job {
			return "all of mr:" + dataset.Name
		}
	}
	return "input"
}

// openChunk is the chunk that a task is reading, under a descriptor of the attempt's own.
type openChunk struct {
	store.Chunk
	file *os.File
}

// enterChunk closes file if it fails.
func (t *attempt) enterChunk(file *os.File, c store.Chunk) error {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		file.Close()
		return os.NewSyscallError("dup", err)
	}
	t.reading = &openChunk{c, os.NewFile(uintptr(fd), file.Name())}
	return nil
}

// leaveChunk fails unless the chunk that the task has been reading, if any, is still intact.
func (t *attempt) leaveChunk() error {
	c := t.reading
	if c == nil {
		return nil
	}
	t.reading = nil
	defer c.file.Close()
	return nodeFault("read input", store.Recheck(c.file, c.Chunk))
}

func (t *attempt) Spool() (*os.File, error) {
	file, err := t.runner.pool.Spool(t.job.ID)
	return file, nodeFault("begin the part", err)
}

// Keep gives each task stripes of its own, as long as they would be if all parts were like this one.
func (t *attempt) Keep(ctx context.Context, part *wire.Part, spool *os.File) error {
	tasks := cmp.Or(t.job.Plan.Reducers, t.job.Plan.Maps)
	striping := wire.Striping{First: uint64(t.Attempt.Task.Index) << 32, Run: wire.StripeRun(part.Size * int64(tasks))}
	content := pulsingReader{io.NewSectionReader(spool, 0, part.Size), t.meter}
	kept, err := blob.WriteStriped(ctx, t.runner.config.Chunks, t.partOwner(*part), striping, content)
	if err == nil && kept.Size != part.Size {
		err = io.ErrUnexpectedEOF
	}
	part.Chunked, part.Blob = true, kept
	return nodeFault("store the part", err)
}

func (t *attempt) partOwner(part wire.Part) wire.Owner {
	if part.IsExtra() {
		return t.rootOwner(wire.ForOutput)
	}
	return t.owner(wire.ForOutput)
}

func (t *attempt) CopyPart(ctx context.Context, part wire.Part, w io.Writer) error {
	sink := &pulsingWriter{Writer: w, meter: t.meter}
	err := blob.Copy(ctx, t.runner.config.Chunks, t.partOwner(part), part.Blob, sink)
	return cmp.Or(sink.err, nodeFault("fetch "+part.Name, err))
}

// pulsingWriter keeps its own error, which is no fault of the source.
type pulsingWriter struct {
	io.Writer
	meter *Meter
	err   error
}

func (w *pulsingWriter) Write(p []byte) (n int, err error) {
	w.meter.Pulse()
	n, w.err = w.Writer.Write(p)
	return n, w.err
}

func (t *attempt) KeepIndex(ctx context.Context, index blob.Index) error {
	contents, err := blob.SaveIndex(ctx, t.runner.config.Chunks, t.job.ID, index)
	if err == nil {
		t.outcome.Contents = &contents
	}
	return nodeFault("store the dataset's index", err)
}

type pulsingReader struct {
	io.Reader
	meter *Meter
}

func (r pulsingReader) Read(p []byte) (int, error) {
	r.meter.Pulse()
	return r.Reader.Read(p)
}
