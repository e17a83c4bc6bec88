// Package api answers users' calls. Any node takes any call, and passes it to the leader.
package api

import (
	"context"
	"net/http"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/node/orders"
	"mrnode/node/worker"
)

// Server is a node's API.
type Server struct {
	Self    wire.NodeID
	Cluster string
	Timing  orders.Timing
	Peers   *rpc.Client
	Worker  *worker.Worker

	Leading  func() *coordinator.Coordinator // nil unless this node leads
	Gossip   func() []gossip.Peer
	Seats    func() (voters, standbys []wire.NodeID)                                            // by this node's own log
	Inspect  func(wire.JobSpec) error                                                           // checks a job's locations from here
	Survey   func(ctx context.Context, spec wire.JobSpec, inputs []int) ([]wire.Finding, error) // lists them from here
	Describe func(context.Context, wire.Job) (wire.Blueprint, error)                            // asks its program here
}

// inspect is the leader's call to a node that can reach a job's locations.
const inspect rpc.Method[wire.JobSpec, rpc.None] = "/peer/inspect"

// Register adds the calls to mux.
func (s *Server) Register(mux *http.ServeMux) {
	route(s, mux, rpc.Reserve, s.reserve)
	route(s, mux, rpc.Survey, s.survey)
	route(s, mux, rpc.Renew, renew)
	route(s, mux, rpc.Abandon, abandon)
	route(s, mux, rpc.Describe, s.describe)
	route(s, mux, rpc.Submit, submit)
	route(s, mux, rpc.JobsAfter, jobsAfter)
	route(s, mux, rpc.Status, status)
	route(s, mux, rpc.Detail, detail)
	route(s, mux, rpc.Wait, wait)
	route(s, mux, rpc.Kill, kill)
	route(s, mux, rpc.KillTask, killTask)
	route(s, mux, rpc.Set, set)
	route(s, mux, rpc.Retry, retry)
	route(s, mux, rpc.Replay, replay)
	route(s, mux, rpc.Result, s.result)
	route(s, mux, rpc.Collect, collect)
	route(s, mux, rpc.BeginPut, beginPut)
	route(s, mux, rpc.FinishPut, finishPut)
	route(s, mux, rpc.Datasets, datasets)
	route(s, mux, rpc.FindDataset, findDataset)
	route(s, mux, rpc.RemoveDataset, removeDataset)
	route(s, mux, rpc.Pools, pools)
	route(s, mux, rpc.SetPool, setPool)
	route(s, mux, rpc.RemovePool, removePool)
	route(s, mux, rpc.Drain, drain)
	route(s, mux, rpc.Remove, remove)

	listNodes := forwarder(s, mux, rpc.Nodes, nodes)
	rpc.Nodes.Handle(mux, func(ctx context.Context, none rpc.None) (wire.ClusterStatus, error) {
		status, err := listNodes(ctx, none)
		if wire.HasCode(err, wire.Unavailable) {
			return s.ownView(ctx, wire.AsError(err)), nil
		}
		return status, err
	})
	rpc.Addresses.Handle(mux, func(context.Context, rpc.None) ([]string, error) { return s.addresses(), nil })
	inspect.Handle(mux, func(_ context.Context, spec wire.JobSpec) (rpc.None, error) { return rpc.None{}, s.Inspect(spec) })
	askProgram.Handle(mux, s.Describe)
	look.Handle(mux, func(ctx context.Context, r lookRequest) ([]wire.Finding, error) {
		return s.Survey(ctx, r.Spec, r.Inputs)
	})
}

// handler answers a call on the leader.
type handler[Request, Reply any] func(context.Context, *coordinator.Coordinator, Request) (Reply, error)

func route[Request, Reply any](s *Server, mux *http.ServeMux, method rpc.Method[Request, Reply], handle handler[Request, Reply]) {
	method.Handle(mux, forwarder(s, mux, method, handle))
}

// forwarder returns a function that gets a call answered by whichever node leads, riding out an
// election. Calls that other nodes pass on come by another path, so none is passed on twice.
func forwarder[Request, Reply any](
	s *Server, mux *http.ServeMux, method rpc.Method[Request, Reply], handle handler[Request, Reply],
) func(context.Context, Request) (Reply, error) {
	var none Reply
	here := func(ctx context.Context, request Request) (Reply, error) {
		if c := s.Leading(); c != nil {
			return handle(ctx, c, request)
		}
		return none, coordinator.Deposed()
	}
	forwarded := "/leader" + method
	forwarded.Handle(mux, here)

	return func(ctx context.Context, request Request) (Reply, error) {
		var deadline <-chan time.Time
		for {
			reply, err := none, error(coordinator.Deposed())
			leader, changed := s.Worker.Leader()
			if s.Leading() != nil {
				reply, err = here(ctx, request)
			} else if leader != "" {
				callCtx, cancel := worker.Until(ctx, changed)
				reply, err = forwarded.Call(callCtx, s.Peers, string(leader), request)
				cancel()
			}
			if !wire.HasCode(err, wire.Unavailable) || ctx.Err() != nil {
				return reply, err
			}
			if deadline == nil {
				deadline = time.After(s.Timing.Silence())
				s.Worker.Doubt()
			}
			select {
			case <-changed:
			case <-time.After(s.Timing.Tick()):
			case <-ctx.Done():
			case <-deadline:
				if leader, _ := s.Worker.Leader(); leader == "" {
					err = noLeader(s.ownView(ctx, nil).Nodes)
				}
				return none, err
			}
		}
	}
}
