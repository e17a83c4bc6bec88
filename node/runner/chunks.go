package runner

import (
	"context"
	"fmt"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/node/taskproc"
)

// jobCache holds what a job's attempts on this node need from the chunk store, so that each is fetched once.
type jobCache struct {
	program lazy[taskproc.Program]
	detail  lazy[*detail]
	own     lazy[*share]
	upload  lazy[wire.Pack]
	indexes lazy[[]blob.Index] // of the job's datasets
}

func newJobCache() *jobCache {
	return &jobCache{newLazy[taskproc.Program](), newLazy[*detail](), newLazy[*share](), newLazy[wire.Pack](), newLazy[[]blob.Index]()}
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

// rootOwner is the owner of what all of a job's stages share: its payload and its extras.
func (t *attempt) rootOwner(purpose wire.Purpose) wire.Owner {
	return wire.Owner{Job: t.job.Root, Purpose: purpose}
}

func (t *attempt) detail(ctx context.Context) (*detail, error) {
	defer t.meter.Hold()()
	return t.cache.detail.get(ctx, func() (*detail, error) {
		d, err := blob.Load[detail](ctx, t.runner.config.Chunks, t.owner(wire.ForControl), t.job.Plan.Detail)
		if err != nil {
			return nil, nodeFault("fetch the job's plan", err)
		}
		d.Common.layOut()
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
	defer t.meter.Hold()()
	return t.cache.own.get(ctx, func() (*share, error) {
		s, err := blob.Load[share](ctx, t.runner.config.Chunks, t.owner(wire.ForControl), d.Own[node])
		s.layOut()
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

func nodeFault(doing string, err error) error {
	if err == nil {
		return nil
	}
	return blame(wire.Faulted, fmt.Errorf("cannot %s: %w", doing, err))
}
