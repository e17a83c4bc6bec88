package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/coordinator"
	"mrnode/node/scheduler"
	"mrnode/raftfsm"
)

func replay(ctx context.Context, c *coordinator.Coordinator, request rpc.ReplayRequest) (rpc.ReplayOrder, error) {
	return read(ctx, c, func(core *coordinator.Core, state *raftfsm.State) (rpc.ReplayOrder, error) {
		status, err := core.Status(request.Job)
		if err != nil || status.State == wire.JobUploading {
			return rpc.ReplayOrder{}, raftfsm.UnknownJob(request.Job)
		}
		if state.Job(status.ID).Released {
			return rpc.ReplayOrder{}, notKept(status)
		}
		stage, task, err := status.FindTask(request.Job, request.Stage, request.Task)
		if err != nil {
			return rpc.ReplayOrder{}, err
		}
		isUp := func(id wire.NodeID) bool {
			_, up, _ := core.FindMember(string(id))
			return up
		}
		return replayed{state, state.Job(stage), task, status.TaskName(stage, task), isUp}.order()
	})
}

func notKept(job wire.JobStatus) error {
	if job.State == wire.JobSucceeded {
		return wire.Errorf(wire.NotFound, "job %s has succeeded, so its program and input are no longer kept", job.ID).
			Fix("Only a job that is running, or one that failed or was killed within its setting keep, can be replayed.")
	}
	return wire.Errorf(wire.NotFound, "job %s's program and input are no longer kept: it was discarded, or its setting keep=%v has run out", job.ID, job.Settings.Keep).
		Fix(`Run it again. "--set keep=24h" keeps a failed job's work for longer.`)
}

// replayed is a task that a user wants to run again.
type replayed struct {
	state *raftfsm.State
	job   *raftfsm.Job
	task  wire.TaskID
	name  string
	isUp  func(wire.NodeID) bool
}

func (r replayed) order() (order rpc.ReplayOrder, err error) {
	if err := r.check(); err != nil {
		return order, err
	}
	order = rpc.ReplayOrder{Name: r.name, Job: r.job.Job, Attempt: wire.Attempt{Job: r.job.ID, Task: r.task, Retry: r.job.Retries, Epoch: r.job.Epoch}}
	for _, failure := range r.job.Failures {
		if failure.Task == r.task {
			order.Failed, order.Attempt.ID, order.Node = &failure, failure.Attempt, failure.Node
		}
	}
	if r.task.Kind == wire.ReduceTask {
		order.Sources, err = r.sources()
	} else if owner := r.job.Plan.PlaceOf(r.task.Index).Node; owner != "" {
		order.Node = owner
		order.Readers, err = r.owner(owner)
	} else {
		order.Readers = r.readers(order.Node)
	}
	order.Node = cmp.Or(order.Node, "local")
	return order, err
}

func (r replayed) check() error {
	job := r.job
	switch {
	case !r.task.Kind.Replayable():
		return wire.Errorf(wire.Invalid, "task %s is neither a map nor a reduce, so it can't be replayed", r.name).
			Fix(`"mrnode logs %s %s" shows what it printed.`, job.Root, r.name)
	case job.Released:
		return wire.Errorf(wire.NotFound, "stage %s has succeeded, so what its tasks read is no longer kept", job.Stage.Title()).
			Fix("The setting keep covers only the stages that did not succeed.")
	case job.Plan == nil:
		return wire.Errorf(wire.NotFound, "job %s has not come as far as %s: its input is not yet divided", job.Root, r.name).
			Fix(`"mrnode status %s" shows how far it came.`, job.Root)
	case job.Task(r.task) == nil:
		return wire.Errorf(wire.NotFound, "job %s has no task %s", job.Root, r.name).
			Fix("There are %d of that kind, numbered from 0.", job.Steps[r.task.Kind].Total)
	}
	return nil
}

func (r replayed) owner(name string) ([]wire.NodeID, error) {
	member := r.state.MemberNamed(name)
	if member == nil || !r.isUp(member.ID) {
		return nil, wire.Errorf(wire.Conflict, "%s reads files of node %s, which is away", r.name, name).Fix("Bring that node back.")
	}
	return []wire.NodeID{member.ID}, nil
}

// readers gives the live nodes that could run the task, and first the one that did.
func (r replayed) readers(first string) (ids []wire.NodeID) {
	for _, member := range r.state.Selected(&r.job.Spec) {
		switch {
		case !r.isUp(member.ID) || scheduler.Obstacle(&member.Profile, &r.job.Spec) != nil:
		case member.Name == first:
			ids = slices.Insert(ids, 0, member.ID)
		default:
			ids = append(ids, member.ID)
		}
	}
	return ids
}

func (r replayed) sources() ([]wire.MapSource, error) {
	maps := r.job.Steps[wire.MapTask].Tasks
	sources := make([]wire.MapSource, len(maps))
	for i, task := range maps {
		id := wire.TaskID{Kind: wire.MapTask, Index: i}
		up := slices.DeleteFunc(slices.Clone(task.Holders), func(holder wire.NodeID) bool { return !r.isUp(holder) })
		switch {
		case !task.Done:
			return nil, wire.Errorf(wire.Conflict, "%s can't run without the output of %s, which is not done", r.name, id).
				Fix(`A reduce needs all of its maps. "mrnode status %s" shows how far they came.`, r.job.Root)
		case len(up) == 0 && task.Digest != 0:
			return nil, wire.Errorf(wire.Conflict, "%s can't run without the output of %s, which only %s held", r.name, id, r.names(task.Holders)).
				Fix(`Bring that back, or have "mrnode retry %s" run the map again.`, r.job.Root)
		}
		sources[i] = wire.MapSource{Output: wire.MapOutput{Job: r.job.ID, Map: i, Digest: task.Digest}, Holders: up}
	}
	return sources, nil
}

func (r replayed) names(ids []wire.NodeID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = r.state.NameOf(id)
	}
	return strings.Join(names, " and ")
}
