package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/scheduler"
)

// Refusal says why the roster can't run a job, or returns nil if it can.
func (c *Core) Refusal(spec *wire.JobSpec) *wire.Error {
	if spec.Reads(wire.Each) {
		for _, member := range c.state.Selected(spec) {
			if obstacle := scheduler.OwnObstacle(&member.Profile, spec); obstacle != nil {
				return wire.Errorf(obstacle.Code, "node %s %s", member.Name, obstacle.Message).
					Fix("%s To leave a node out, select the others with --on.", obstacle.Remedy)
			}
		}
	}
	if none := c.noHost(spec); none != nil {
		return wire.Errorf(none.Code, "no node can run the job: %s", none.Message).Fix("%s", none.Remedy)
	}
	return nil
}

// noHost explains why no member can run a job, or returns nil if one can.
func (c *Core) noHost(spec *wire.JobSpec) *wire.Error {
	if len(c.state.Members) == 0 {
		return wire.Errorf(wire.Unavailable, "the cluster is still forming").Fix("Try again in a moment.")
	}
	var obstacles []string
	remedy := ""
	for _, member := range c.state.Members {
		obstacle := scheduler.Obstacle(&member.Profile, spec)
		if obstacle == nil {
			return nil
		}
		obstacles, remedy = append(obstacles, member.Name+" "+obstacle.Message), obstacle.Remedy
	}
	return wire.Errorf(wire.Denied, "%s", someOf(obstacles)).Fix("%s", remedy)
}

// Inspectors lists the nodes that are up and could check a job's locations, this one first.
func (c *Core) Inspectors(spec *wire.JobSpec) []wire.NodeID {
	var ids []wire.NodeID
	for _, n := range c.nodes {
		switch {
		case !n.admitted() || scheduler.Obstacle(&n.member.Profile, spec) != nil:
		case n.id == c.Self:
			ids = slices.Insert(ids, 0, n.id)
		default:
			ids = append(ids, n.id)
		}
	}
	return ids
}

// Describers lists the nodes to ask for a program's blueprint. A job may wait for the nodes that it selects,
// so if none of those is up, any that can start the program will do.
func (c *Core) Describers(spec *wire.JobSpec) []wire.NodeID {
	if ids := c.Inspectors(spec); len(ids) > 0 {
		return ids
	}
	return c.Inspectors(&wire.JobSpec{Platforms: spec.Platforms, Script: spec.Script})
}
