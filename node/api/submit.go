package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

func (s *Server) reserve(ctx context.Context, c *coordinator.Coordinator, spec wire.JobSpec) (wire.JobStatus, error) {
	if err := validate(spec); err != nil {
		return wire.JobStatus{}, err
	}
	var repeated bool
	var inspectors []wire.NodeID
	err := c.Do(func(core *coordinator.Core, state *raftfsm.State) error {
		// A repeat is not checked again: by now its output may rightly exist.
		if repeated = state.JobByKey(spec.Key) != nil; repeated {
			return nil
		}
		if refusal := core.Refusal(&spec); refusal != nil {
			return refusal
		}
		inspectors = core.Inspectors(&spec)
		return nil
	})
	if err == nil && !repeated {
		err = s.checkLocations(ctx, spec, inspectors)
	}
	if err != nil {
		return wire.JobStatus{}, err
	}
	result, err := c.Commit(ctx, raftfsm.Command{Reserve: &spec})
	if err != nil {
		return wire.JobStatus{}, err
	}
	return c.Await(ctx, result.Job, 0)
}

func validate(spec wire.JobSpec) error {
	settings := spec.Settings
	switch size := len(wire.Marshal(spec)); {
	case size > wire.MaxSpecSize:
		return wire.Errorf(wire.Invalid, "the job's inputs and arguments take %d KiB, and the limit is %d KiB", size>>10, wire.MaxSpecSize>>10).
			Fix("Name a directory or a quoted glob in place of many files.")
	case spec.Reducers < 0 || spec.Reducers > wire.MaxReducers:
		return wire.Errorf(wire.Invalid, "a job cannot have %d reducers", spec.Reducers).Fix("Give --reducers from 1 to %d.", wire.MaxReducers)
	case len(spec.Inputs) == 0:
		return wire.Errorf(wire.Invalid, "the job has no input").Fix("Name one with --input.")
	case spec.Output.Scheme == wire.Each:
		return wire.Errorf(wire.Invalid, "%s cannot be an output", spec.Output).Fix("Write to a plain path, shared:, mr: or s3://.")
	case spec.Output.Scheme == wire.Stored && wire.CheckDatasetName(spec.Output.Path) != nil:
		return wire.CheckDatasetName(spec.Output.Path)
	case spec.Key == "" || spec.SplitSize < 0 || settings.Attempts < 1 || settings.MergeFactor < 2 || len(spec.Platforms) == 0 && spec.Script == nil:
		return wire.Errorf(wire.Invalid, "the job's description is incomplete").Fix("Submit it with a client of this cluster's release.")
	}
	return nil
}

// checkLocations has the first node that answers look at whatever the job reads or writes in place.
func (s *Server) checkLocations(ctx context.Context, spec wire.JobSpec, inspectors []wire.NodeID) error {
	outside := func(l wire.Location) bool { return !l.Scheme.InChunks() && l.Scheme != wire.Each }
	if !outside(spec.Output) && !slices.ContainsFunc(spec.Inputs, outside) {
		return nil
	}
	var err error = wire.Errorf(wire.Unavailable, "no node that can reach the job's input and output is up").Fix(`"mrnode nodes" shows which are.`)
	var denied error
	began := time.Now()
	for _, id := range inspectors {
		switch err = s.inspectOn(ctx, id, spec); {
		case wire.HasCode(err, wire.Unavailable):
		case wire.HasCode(err, wire.Denied) && spec.Uses(wire.S3) && time.Since(began) < s.Timing.Silence():
			denied = cmp.Or(denied, err) // each node has its own keys and its own way to the store
		default:
			return err
		}
	}
	return cmp.Or(denied, err)
}

func (s *Server) inspectOn(ctx context.Context, id wire.NodeID, spec wire.JobSpec) error {
	if id == s.Self {
		return s.Inspect(spec)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*s.Timing.Silence())
	defer cancel()
	_, err := inspect.Call(ctx, s.Peers, string(id), spec)
	return err
}

func renew(_ context.Context, c *coordinator.Coordinator, id wire.JobID) (rpc.None, error) {
	return rpc.None{}, c.Do(func(core *coordinator.Core, _ *raftfsm.State) error { return core.Renew(id) })
}

func abandon(ctx context.Context, c *coordinator.Coordinator, id wire.JobID) (rpc.None, error) {
	_, err := c.Commit(ctx, raftfsm.Command{Abandon: &id})
	return rpc.None{}, err
}

func submit(ctx context.Context, c *coordinator.Coordinator, s rpc.Submission) (rpc.None, error) {
	_, err := c.Commit(ctx, raftfsm.Command{Submit: &raftfsm.Submit{Job: s.Job, Payload: s.Payload, Blueprint: s.Blueprint}})
	return rpc.None{}, err
}
