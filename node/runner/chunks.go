package runner

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// jobCache holds what a job's attempts on this node need from the chunk store, so that each is fetched once.
type jobCache struct {
	program lazy[string]
	detail  lazy[*detail]
	own     lazy[*share]
	upload  lazy[wire.Pack]
}

func newJobCache() *jobCache {
	return &jobCache{newLazy[string](), newLazy[*detail](), newLazy[*share](), newLazy[wire.Pack]()}
}

// lazy is a value that the first attempt to need it loads. If that fails, the next one tries.
// Whoever has taken the channel's one element has the lock.
type lazy[T any] chan *T

func newLazy[T any]() lazy[T] {
	l := make(lazy[T], 1)
	l <- nil
	return l
}

func (l lazy[T]) get(ctx context.Context, load func() (T, error)) (T, error) {
	var held *T
	select {
	case held = <-l:
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
	defer func() { l <- held }()
	if held == nil {
		value, err := load()
		if err != nil {
			return value, err
		}
		held = &value
	}
	return *held, nil
}

func (t *attempt) owner(purpose wire.Purpose) wire.Owner {
	return wire.Owner{Job: t.job.ID, Purpose: purpose}
}

// program gives the path of the job's executable.
func (t *attempt) program(ctx context.Context) (string, error) {
	defer t.keepAlive()()
	path, err := t.cache.program.get(ctx, func() (string, error) {
		return t.runner.pool.Install(t.job.ID, func(w io.Writer) error {
			return blob.Copy(ctx, t.runner.config.Chunks, t.owner(wire.ForControl), t.job.Payload.Program, w)
		})
	})
	return path, nodeFault("fetch the job's program", err)
}

func (t *attempt) detail(ctx context.Context) (*detail, error) {
	defer t.keepAlive()()
	return t.cache.detail.get(ctx, func() (*detail, error) {
		d, err := blob.Load[detail](ctx, t.runner.config.Chunks, t.owner(wire.ForControl), t.job.Plan.Detail)
		if err != nil {
			return nil, nodeFault("fetch the job's plan", err)
		}
		d.Common.layout = newLayout(d.Common.Files)
		return &d, t.checkVersion("the job's plan", d.Version)
	})
}

// share gives the common share of the input, or that of a node, which must be this one.
func (t *attempt) share(ctx context.Context, d *detail, node string) (*share, error) {
	if node == "" {
		return &d.Common, nil
	}
	if node != t.runner.config.Name {
		return nil, blame(wire.Failed, fmt.Errorf("node %s was told to map the files of node %s", t.runner.config.Name, node))
	}
	defer t.keepAlive()()
	return t.cache.own.get(ctx, func() (*share, error) {
		s, err := blob.Load[share](ctx, t.runner.config.Chunks, t.owner(wire.ForControl), d.Own[node])
		s.layout = newLayout(s.Files)
		return &s, nodeFault("fetch the list of this node's files", err)
	})
}

func (t *attempt) checkVersion(what string, version int) error {
	if version == detailVersion {
		return nil
	}
	return blame(wire.Failed, wire.Errorf(wire.Invalid, "%s has version %d, and node %s reads version %d", what, version, t.runner.config.Name, detailVersion).
		Fix("Run the same release of mrnode on every node."))
}

// Upload and the three methods after it make an attempt a location.Local.
func (t *attempt) Upload(ctx context.Context) (wire.Pack, error) {
	defer t.keepAlive()()
	upload, err := t.cache.upload.get(ctx, func() (wire.Pack, error) {
		if t.job.Payload.Upload.Size == 0 {
			return wire.Pack{}, nil
		}
		return blob.Load[wire.Pack](ctx, t.runner.config.Chunks, t.owner(wire.ForControl), t.job.Payload.Upload)
	})
	return upload, nodeFault("fetch the list of uploaded files", err)
}

func (t *attempt) OpenChunk(ctx context.Context, hash wire.Hash) (*os.File, error) {
	defer t.keepAlive()()
	file, _, err := t.runner.config.Chunks.OpenChunk(ctx, t.owner(wire.ForInput), hash)
	return file, nodeFault("fetch uploaded input", err)
}

func (t *attempt) Spool() (*os.File, error) {
	file, err := t.runner.pool.Spool(t.job.ID)
	return file, nodeFault("begin the part", err)
}

func (t *attempt) Keep(ctx context.Context, spool *os.File) (wire.Blob, error) {
	part := pulsingReader{io.NewSectionReader(spool, 0, math.MaxInt64), t.meter}
	kept, err := blob.Write(ctx, t.runner.config.Chunks, t.owner(wire.ForOutput), part)
	return kept, nodeFault("store the part", err)
}

type pulsingReader struct {
	io.Reader
	meter *Meter
}

func (r pulsingReader) Read(p []byte) (int, error) {
	r.meter.Pulse()
	return r.Reader.Read(p)
}

func nodeFault(doing string, err error) error {
	if err == nil {
		return nil
	}
	return blame(wire.Faulted, fmt.Errorf("cannot %s: %w", doing, err))
}
