package api

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

// look is the leader's call to a node to list some of a job's inputs.
const look rpc.Method[lookRequest, []wire.Finding] = "/peer/survey"

type lookRequest struct {
	Spec   wire.JobSpec `msgpack:"spec"`
	Inputs []int        `msgpack:"inputs"`
}

// survey refuses what a submission would, and otherwise says what the job would read. It leaves the client's inputs to the client.
func (s *Server) survey(ctx context.Context, c *coordinator.Coordinator, spec wire.JobSpec) (wire.Survey, error) {
	if err := validate(spec); err != nil {
		return wire.Survey{}, err
	}
	var inspectors []wire.NodeID
	var selected []raftfsm.Member
	survey, err := read(ctx, c, func(core *coordinator.Core, state *raftfsm.State) (survey wire.Survey, err error) {
		if refusal := core.Refusal(&spec); refusal != nil {
			return survey, refusal
		}
		inspectors, selected = core.Inspectors(&spec), core.Selected(&spec)
		for _, id := range inspectors {
			survey.Nodes = append(survey.Nodes, state.Member(id).Name)
		}
		survey.Findings, err = surveyDatasets(state, spec)
		return survey, err
	})
	if err == nil {
		err = s.checkLocations(ctx, spec, inspectors)
	}
	if err != nil {
		return survey, err
	}
	common, err := s.surveyCommon(ctx, c, spec, inspectors)
	if err != nil {
		return survey, err
	}
	own, err := s.surveyOwn(ctx, c, spec, selected)
	if err == nil {
		err = c.Confirm(ctx) // to a leader that was deposed meanwhile, every node looked away
	}
	survey.Findings = slices.Concat(survey.Findings, common, own)
	slices.Sort(survey.Nodes)
	return survey, err
}

func surveyDatasets(state *raftfsm.State, spec wire.JobSpec) ([]wire.Finding, error) {
	if _, absent := state.Dataset(spec.Output.Path); spec.Output.Scheme == wire.Stored && absent == nil {
		return nil, wire.Errorf(wire.Conflict, "output %s already exists", spec.Output).Fix(`Choose another name, or remove it with "mrnode rm".`)
	}
	var findings []wire.Finding
	for _, i := range inputsWhere(spec, func(s wire.Scheme) bool { return s == wire.Stored }) {
		dataset, refusal := state.Dataset(spec.Inputs[i].Path)
		if refusal != nil {
			return nil, refusal
		}
		findings = append(findings, wire.Finding{Input: i, Listing: wire.Listing{Files: dataset.Files, Bytes: dataset.Bytes}})
	}
	return findings, nil
}

// surveyCommon has the first node that answers list the inputs that look the same from all.
func (s *Server) surveyCommon(ctx context.Context, c *coordinator.Coordinator, spec wire.JobSpec, inspectors []wire.NodeID) (findings []wire.Finding, err error) {
	inputs := inputsWhere(spec, func(s wire.Scheme) bool { return !s.InChunks() && s != wire.Each })
	if len(inputs) == 0 {
		return nil, nil
	}
	for _, id := range inspectors {
		if findings, err = s.ask(ctx, c, id, lookRequest{spec, inputs}); !wire.HasCode(err, wire.Unavailable) && !wire.HasCode(err, wire.Denied) {
			break
		}
	}
	return findings, err
}

// surveyOwn has each selected node list its own files.
func (s *Server) surveyOwn(ctx context.Context, c *coordinator.Coordinator, spec wire.JobSpec, selected []raftfsm.Member) ([]wire.Finding, error) {
	inputs := inputsWhere(spec, func(s wire.Scheme) bool { return s == wire.Each })
	if len(inputs) == 0 {
		return nil, nil
	}
	findings, errs := make([][]wire.Finding, len(selected)), make([]error, len(selected))
	var asking sync.WaitGroup
	for n, member := range selected {
		asking.Go(func() {
			findings[n], errs[n] = s.ask(ctx, c, member.ID, lookRequest{spec, inputs})
			if wire.HasCode(errs[n], wire.Unavailable) {
				findings[n], errs[n] = nil, nil
				for _, i := range inputs {
					findings[n] = append(findings[n], wire.Finding{Input: i, Away: true})
				}
			}
			for i := range findings[n] {
				findings[n][i].Node = member.Name
			}
		})
	}
	asking.Wait()
	return slices.Concat(findings...), cmp.Or(errs...)
}

// ask waits for a node's findings for as long as the node is up, since there is no telling how long a listing takes.
func (s *Server) ask(ctx context.Context, c *coordinator.Coordinator, id wire.NodeID, request lookRequest) ([]wire.Finding, error) {
	if id == s.Self {
		return s.Survey(ctx, request.Spec, request.Inputs)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && isUp(c, id) {
			time.Sleep(s.Timing.Tick())
		}
	}()
	return look.Call(ctx, s.Peers, string(id), request)
}

func isUp(c *coordinator.Coordinator, id wire.NodeID) (up bool) {
	err := c.Do(func(core *coordinator.Core, _ *raftfsm.State) (err error) {
		_, up, err = core.FindMember(string(id))
		return err
	})
	return up && err == nil
}

func inputsWhere(spec wire.JobSpec, wanted func(wire.Scheme) bool) []int {
	var inputs []int
	for i, input := range spec.Inputs {
		if wanted(input.Scheme) {
			inputs = append(inputs, i)
		}
	}
	return inputs
}
