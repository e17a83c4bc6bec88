package api

import (
	"context"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

// askProgram is the leader's call to a node that can run a job's program.
const askProgram rpc.Method[wire.Job, wire.Blueprint] = "/peer/describe"

func (s *Server) describe(ctx context.Context, c *coordinator.Coordinator, request rpc.Submission) (wire.Blueprint, error) {
	var job wire.Job
	var nodes []wire.NodeID
	err := c.Do(func(core *coordinator.Core, state *raftfsm.State) error {
		logged := state.Job(request.Job)
		if logged == nil {
			return raftfsm.LeaseLapsed(request.Job)
		}
		job, nodes = wire.Job{ID: logged.ID, Root: logged.ID, Spec: logged.Spec, Payload: request.Payload}, core.Describers(&logged.Spec)
		return nil
	})
	if err != nil {
		return wire.Blueprint{}, err
	}
	err = wire.Errorf(wire.Unavailable, "no node that can run the program is up").Fix(`"mrnode nodes" shows which are.`)
	for _, id := range nodes {
		var blueprint wire.Blueprint
		if blueprint, err = s.describeOn(ctx, c, id, job); err == nil {
			if refusal := blueprint.Check(&job.Spec); refusal != nil {
				return wire.Blueprint{}, refusal
			}
			return blueprint, nil
		}
		if wire.HasCode(err, wire.Invalid) || wire.HasCode(err, wire.Misused) || ctx.Err() != nil {
			break
		}
	}
	return wire.Blueprint{}, err
}

// describeOn has no time limit of its own, since the node may have large files to fetch. It ends if the node falls silent.
func (s *Server) describeOn(ctx context.Context, c *coordinator.Coordinator, id wire.NodeID, job wire.Job) (wire.Blueprint, error) {
	if id == s.Self {
		return s.Describe(ctx, job)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ctx.Err() == nil {
			time.Sleep(s.Timing.Tick())
			err := c.Do(func(core *coordinator.Core, state *raftfsm.State) error {
				if _, up, _ := core.FindMember(string(id)); !up {
					return wire.Errorf(wire.Unavailable, "node %s stopped answering", state.NameOf(id))
				}
				return nil
			})
			if err != nil {
				cancel(err)
			}
		}
	}()
	blueprint, err := askProgram.Call(ctx, s.Peers, string(id), job)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return blueprint, err
}
