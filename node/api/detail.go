package api

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

func detail(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (wire.JobDetail, error) {
	return read(ctx, c, func(core *coordinator.Core, state *raftfsm.State) (wire.JobDetail, error) {
		if job := state.Job(id); job != nil && job.State == wire.JobUploading {
			return wire.JobDetail{}, raftfsm.UnknownJob(id)
		}
		return core.Detail(id)
	})
}
