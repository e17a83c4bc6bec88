package client

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// chunks is the cluster's chunk store through whichever node answers, so that a transfer outlives the node it began on.
type chunks struct{ *Client }

func (c chunks) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	return c.persist(ctx, c.limits.chunk, func(ctx context.Context, addr string) error {
		return blob.Remote(c.rpc, addr).PutChunk(ctx, owner, hash, data)
	})
}

// reusing is for programs and resources, which the cluster may well have from an earlier job.
type reusing struct{ chunks }

func (r reusing) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	const worthAsking = 64 << 10
	if len(data) < worthAsking {
		return r.chunks.PutChunk(ctx, owner, hash, data)
	}
	return r.persist(ctx, r.limits.chunk, func(ctx context.Context, addr string) error {
		remote := blob.Remote(r.rpc, addr)
		if remote.ReuseChunk(ctx, owner, hash) == nil {
			return nil
		}
		return remote.PutChunk(ctx, owner, hash, data)
	})
}

func (c chunks) GetChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) (data []byte, err error) {
	err = c.persist(ctx, c.limits.chunk, func(ctx context.Context, addr string) (err error) {
		data, err = blob.Remote(c.rpc, addr).GetChunk(ctx, owner, hash)
		return err
	})
	return data, err
}
