//go:build linux

package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// rig is one experiment's cluster.
type rig struct {
	*lab.Cluster
	options
	ctx context.Context
	lab *lab.Lab
}

func newRig(ctx context.Context, l *lab.Lab, o options, shape lab.Shape) (*rig, error) {
	shape.Nodes = clusterSize
	cluster, err := l.Start(ctx, shape)
	return &rig{Cluster: cluster, options: o, ctx: ctx, lab: l}, err
}

// longestJob ends an experiment whose job is stuck.
const longestJob = 5 * time.Minute

// submit starts a job whose tasks follow those rules, and otherwise have next to nothing to do.
func (r *rig) submit(maps, reducers int, rules ...string) (wire.JobID, error) {
	input, err := r.NewInput(maps, 100)
	if err != nil {
		return 0, err
	}
	return r.Client.Submit(r.ctx, r.Trial(input, reducers, rules...))
}

// await waits until a job is as wanted.
func (r *rig) await(id wire.JobID, wanted func(wire.JobStatus) bool) error {
	return fleet.Until(r.ctx, func() error {
		status, err := r.Client.Status(r.ctx, id)
		if err == nil && !wanted(status) {
			err = fmt.Errorf("job %s is not as wanted: %+v", id, status)
		}
		return err
	})
}

// finish waits for a job to succeed, and lets go of its output.
func (r *rig) finish(id wire.JobID) error {
	ctx, cancel := context.WithTimeout(r.ctx, longestJob)
	defer cancel()
	status, err := r.Client.Wait(ctx, id, nil)
	if err != nil {
		return err
	}
	if status.State != wire.JobSucceeded {
		return fmt.Errorf("job %s is %s: %s", id, status.State, fmt.Sprint(status.Error))
	}
	_, err = r.Client.Discard(ctx, id)
	return err
}

// run times a job from its submission to its end.
func (r *rig) run(job client.Job) (time.Duration, error) {
	began := time.Now()
	id, err := r.Client.Submit(r.ctx, job)
	if err == nil {
		err = r.finish(id)
	}
	return time.Since(began), err
}

// revive starts a node again, and waits until the cluster is whole.
func (r *rig) revive(h *lab.Host) error {
	h.Kill()
	if err := h.Start(); err != nil {
		return err
	}
	if err := h.WaitUp(r.ctx); err != nil {
		return err
	}
	return r.Fleet.Settle(r.ctx)
}

func (r *rig) nodeID(h *lab.Host) (string, error) {
	status, err := r.Client.Nodes(r.ctx)
	for _, n := range status.Nodes {
		if n.Name == h.Name {
			return string(n.ID), nil
		}
	}
	return "", fmt.Errorf("%s is not listed: %w", h.Name, err)
}

// events gives what has been logged of one job's attempts.
func (r *rig) events(message string, job wire.JobID) []lab.Event {
	return slices.DeleteFunc(r.Events(message, time.Time{}), func(e lab.Event) bool { return e.Fields["job"] != job.String() })
}

// firstAssigned gives how long after a moment an attempt of the job was next assigned.
func (r *rig) firstAssigned(job wire.JobID, after time.Time) (time.Duration, error) {
	for _, e := range r.events(lab.Assigned, job) {
		if e.Time.After(after) {
			return e.Time.Sub(after), nil
		}
	}
	return 0, fmt.Errorf("job %s needed no more attempts", job)
}

// reruns gives the assignments of tasks that had been assigned before, each after the one that it repeats.
func (r *rig) reruns(job wire.JobID) (pairs [][2]lab.Event) {
	latest := map[string]lab.Event{}
	for _, e := range r.events(lab.Assigned, job) {
		if earlier, repeated := latest[e.Fields["task"]]; repeated {
			pairs = append(pairs, [2]lab.Event{earlier, e})
		}
		latest[e.Fields["task"]] = e
	}
	return pairs
}

// alarms counts the elections since then, and the times that the leader or gossip took a node for dead.
func (r *rig) alarms(since time.Time) (elections, deaths int) {
	for _, h := range r.Hosts {
		for _, e := range h.Events() {
			switch {
			case e.Time.Before(since):
			case raftCampaigns.MatchString(e.Message):
				elections++
			case e.Message == lab.LostTouch || gossipBuries.MatchString(e.Message):
				deaths++
			}
		}
	}
	return elections, deaths
}

// What the libraries log. A campaign counts even if it unseats nobody.
var (
	raftCampaigns = regexp.MustCompile(`entering candidate state`)
	gossipBuries  = regexp.MustCompile(`memberlist: Marking .* as failed`)
)
