package location

import (
	"context"
	"errors"
	"os"
	"strings"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location/s3store"
)

// IsNodeFault reports whether err comes of this node's credentials or network, and so is no fault of the job.
func IsNodeFault(err error) bool {
	_, ofStore := errors.AsType[s3store.Fault](err)
	_, ofProxy := errors.AsType[proxyFault](err)
	return ofStore || ofProxy
}

// s3Input is objects in a bucket.
type s3Input struct {
	index   int
	pattern string
	sieve   *files.Sieve
	store   *s3store.Store
	reader  *s3store.Reader
}

func (in *s3Input) List(ctx context.Context, pulse func()) ([]File, error) {
	objects, err := in.store.List(ctx, in.pattern, in.sieve, pulse)
	list := make([]File, len(objects))
	for i, o := range objects {
		list[i] = File{Feed: in.index, Name: wire.S3.Prefix() + o.Path, Size: o.Size, ETag: o.ETag}
	}
	return list, err
}

func (in *s3Input) Expect(f File, offset, length int64) {
	in.reader.Expect(s3store.Range{Object: object(f), Offset: offset, Length: length})
}

func (in *s3Input) Open(ctx context.Context, f File, offset int64) (*os.File, taskwire.Extent, error) {
	return in.reader.Open(ctx, object(f), offset)
}

func (in *s3Input) Close() error {
	in.reader.Close()
	return nil
}

func object(f File) s3store.Object {
	return s3store.Object{Path: strings.TrimPrefix(f.Name, wire.S3.Prefix()), Size: f.Size, ETag: f.ETag}
}

// s3Output is a prefix in a bucket.
type s3Output struct {
	s3store.Output
	local  Local
	staged *Staged
}

func (o s3Output) Stage(ctx context.Context) error {
	defer o.staged.add(o.Job, func() error { return o.Unstage(context.WithoutCancel(ctx)) })
	return o.Output.Stage(ctx)
}

func (o s3Output) Publish(ctx context.Context, m wire.Manifest) error {
	return o.Output.Publish(ctx, m, o.local)
}

func (o s3Output) Create(_ context.Context, order PartOrder) (PartWriter, error) {
	spool, err := o.local.Spool()
	return s3Part{chunkPart{o.local, spool}, o.Output, order.OrChunks}, err
}

// s3Part is spooled first, so that any piece of it can be sent again without being held in memory.
type s3Part struct {
	chunkPart
	output   s3store.Output
	orChunks bool
}

func (p s3Part) Commit(ctx context.Context, part *wire.Part) error {
	defer p.spool.Close()
	err := p.output.Upload(ctx, part, p.spool, p.local.Pulse)
	if p.orChunks && ctx.Err() == nil && (IsNodeFault(err) || wire.HasCode(err, wire.Denied)) {
		return p.chunkPart.Commit(ctx, part)
	}
	return err
}
