package api

import (
	"context"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

func beginPut(ctx context.Context, c *coordinator.Coordinator, request rpc.PutRequest) (wire.JobID, error) {
	if err := wire.CheckDatasetName(request.Name); err != nil {
		return 0, err
	}
	result, err := c.Commit(ctx, raftfsm.Command{Reserve: new(raftfsm.PutSpec(request.Name, request.Key))})
	return result.Job, err
}

func finishPut(ctx context.Context, c *coordinator.Coordinator, put rpc.PutResult) (rpc.None, error) {
	_, err := c.Commit(ctx, raftfsm.Command{FinishPut: &raftfsm.FinishPut{ID: put.ID, Contents: put.Contents}})
	return rpc.None{}, err
}

func datasets(ctx context.Context, c *coordinator.Coordinator, _ rpc.None) ([]wire.Dataset, error) {
	return read(ctx, c, func(_ *coordinator.Core, state *raftfsm.State) ([]wire.Dataset, error) {
		return slices.Clone(state.Datasets), nil
	})
}

func findDataset(ctx context.Context, c *coordinator.Coordinator, name string) (wire.Dataset, error) {
	return read(ctx, c, func(_ *coordinator.Core, state *raftfsm.State) (wire.Dataset, error) {
		dataset, refusal := state.Dataset(name)
		if refusal != nil {
			return dataset, refusal
		}
		return dataset, nil
	})
}

func removeDataset(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (rpc.None, error) {
	_, err := c.Commit(ctx, raftfsm.Command{RemoveDataset: &id})
	return rpc.None{}, err
}
