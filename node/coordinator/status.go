package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/seats"
	"mrnode/raftfsm"
)

// Jobs describes the acknowledged jobs in brief, oldest first.
func (c *Core) Jobs() []wire.JobStatus {
	var list []wire.JobStatus
	for _, logged := range c.state.Jobs {
		if logged.State != wire.JobUploading && logged.Last() {
			status, _ := c.pipelineSummary(logged)
			list = append(list, status)
		}
	}
	return list
}

// Status describes in full the pipeline that a job is a stage of.
func (c *Core) Status(id wire.JobID) (wire.JobStatus, error) {
	logged := c.state.Job(id)
	if logged == nil {
		return wire.JobStatus{}, raftfsm.UnknownJob(id)
	}
	status, stages := c.pipelineSummary(c.state.Job(logged.Root))
	status.Stages, status.Counters = stages, c.state.Counters(logged)
	status.Omitted, status.Coverage, status.Hidden = c.state.Omitted(logged), c.state.Coverage(logged), c.state.Hidden(logged)
	for _, stage := range c.state.Pipeline(logged) {
		status.Failures = append(status.Failures, stage.Failures...)
		if j := c.job(stage.ID); j != nil {
			status.Running = append(status.Running, c.running(j)...)
		}
	}
	slices.SortStableFunc(status.Failures, func(a, b wire.FailureStatus) int { return a.Attempt.Compare(b.Attempt) })
	return status, nil
}

func (c *Core) running(j *job) (list []wire.AttemptStatus) {
	for _, a := range j.attempts {
		if !a.killed && !a.released {
			list = append(list, wire.AttemptStatus{
				Job: j.ID, Task: a.Task, Attempt: a.ID, Node: a.node.name(), Elapsed: c.now.Sub(a.slot.Began), Fraction: a.fraction(), Status: a.progress.Status,
			})
		}
	}
	return list
}

func (c *Core) summary(logged *raftfsm.Job) wire.JobStatus {
	j := c.job(logged.ID)
	status := wire.JobStatus{
		ID: logged.ID, Name: logged.Spec.Name, State: logged.State, Error: logged.Error, User: logged.Spec.User, Settings: logged.Spec.Settings,
		Inputs: logged.Spec.Inputs, Output: logged.Spec.Output,
		Submitted:   time.Unix(0, logged.Began),
		Elapsed:     time.Duration(max(0, cmp.Or(logged.Ended, c.now.UnixNano())-logged.Began)),
		Maps:        phase(logged, j, wire.MapTask),
		Reduces:     phase(logged, j, wire.ReduceTask),
		Retryable:   logged.State.Ended() && !logged.Released,
		Key:         logged.Spec.Key,
		Staged:      logged.Staged,
		Uncollected: logged.Uncollected,
	}
	if status.State == wire.JobQueued && status.Maps.Running+status.Reduces.Running > 0 {
		status.State = wire.JobRunning
	}
	if status.Pool = logged.EndedIn; logged.Active() {
		status.Pool = c.state.Pools.For(&logged.Spec)
	}
	if j != nil && j.Active() && !j.Blocked() {
		status.Waiting, status.Backlog = c.explain(j)
		status.Awaited, _ = j.awaited()
	}
	return status
}

func phase(logged *raftfsm.Job, j *job, kind wire.TaskKind) wire.PhaseStatus {
	step := &logged.Steps[kind]
	status := wire.PhaseStatus{Total: step.Total, Done: step.Done, Failed: step.Failed, Killed: step.Killed}
	if logged.Sealed {
		status.Done = step.Total // a map whose output was lost after its last reader had it
	}
	work := float64(status.Done)
	if j != nil {
		furthest, running := map[int]float64{}, map[int]bool{}
		for _, a := range j.attempts {
			if a.Task.Kind == kind && !a.killed {
				work += max(0, a.fraction()-furthest[a.Task.Index])
				furthest[a.Task.Index] = max(a.fraction(), furthest[a.Task.Index])
				if !a.released {
					running[a.Task.Index] = true
				}
			}
		}
		status.Running = len(running)
	}
	if step.Total > 0 {
		status.Fraction = work / float64(step.Total)
	}
	return status
}

// maxSkew is the difference between clocks that is worth a note. None does any harm to mrnode itself.
const maxSkew = time.Minute

// Nodes describes the roster, and any seat that is held from outside it.
func (c *Core) Nodes() wire.ClusterStatus {
	status := wire.ClusterStatus{Term: c.Term, Margin: c.margin()}
	for _, n := range c.nodes {
		if n.member != nil || n.votes() && !c.replaced(n) {
			status.Nodes = append(status.Nodes, c.describeNode(n))
		}
	}
	slices.SortFunc(status.Nodes, func(a, b wire.NodeStatus) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return status
}

// replaced reports whether a node outside the roster is down, or has lost its name to another.
func (c *Core) replaced(n *node) bool {
	return !n.up() && (!n.peer.Alive || c.state.MemberNamed(n.name()) != nil)
}

func (c *Core) describeNode(n *node) wire.NodeStatus {
	status := wire.NodeStatus{ID: n.id, Name: n.name(), Addr: n.peer.Addr, Role: n.role, State: wire.NodeAlive}
	if n.member != nil {
		status.Platform = n.member.Platform
		status.Labels, status.Slots, status.Memory = n.member.Labels, n.member.Slots, n.member.Memory
	}
	note := func(format string, detail string) { status.Notes = append(status.Notes, fmt.Sprintf(format, detail)) }
	if !n.up() {
		status.State = wire.NodeDead
		if n.peer.Alive {
			status.State = wire.NodeSuspect
		}
		note("the leader has not reached it for %s", c.now.Sub(n.downSince).Round(time.Second).String())
		return status
	}
	status.Running, status.Disk = n.link.slotsHeld(), n.link.space
	if n.draining() {
		status.State, status.Drained = wire.NodeDraining, c.drained(n)
	}
	if disk := n.link.health.Disk; disk != "" {
		note("takes no work: %s", disk)
	}
	if n.link.health.CutOff {
		note("takes no work: it cannot connect to %s", c.state.NameOf(c.Self))
	}
	if n.resting() {
		note("rests for %s: it failed at what other nodes did", n.restUntil.Sub(c.now).Round(time.Second).String())
	}
	if skew := n.link.skew.Abs(); skew > maxSkew {
		note("its clock differs from the leader's by %s", skew.Round(time.Minute).String())
	}
	return status
}

// margin says in plain words which losses the cluster can bear.
func (c *Core) margin() string {
	var voters, down, others []string
	for _, n := range c.nodes {
		switch {
		case n.votes() && !n.up():
			voters, down = append(voters, n.name()), append(down, n.name())
		case n.votes():
			voters = append(voters, n.name())
		case n.admitted():
			others = append(others, n.name())
		}
	}
	spare := seats.Margin(c.seatNodes())
	switch {
	case len(voters) == 1 && len(others) == 0:
		return fmt.Sprintf("Only %s votes: while it is down nothing runs, and if its disk is lost so are the jobs. Three nodes bear the loss of any one.", voters[0])
	case len(voters) == 1:
		return fmt.Sprintf(`Only %s votes. The cluster bears the loss of %s, but without %[1]s it stops until that is back or you run "mrnode recover". `+
			"Three voting nodes bear the loss of any one.", voters[0], strings.Join(others[:min(len(others), 5)], " or "))
	case spare > 0:
		return fmt.Sprintf("The cluster bears the loss of any %d of its %d live voters.", spare, len(voters)-len(down))
	case len(down) > 0:
		return fmt.Sprintf("With %s down, the loss of one more voter stops the cluster. Bring a node back or join another.", strings.Join(down, " and "))
	default:
		return "The seats are changing. Until they settle, the loss of a voter stops the cluster."
	}
}

// FindMember returns the member with that name or ID, and whether it is up.
func (c *Core) FindMember(nameOrID string) (member raftfsm.Member, up bool, err error) {
	found := cmp.Or(c.state.MemberNamed(nameOrID), c.state.Member(wire.NodeID(nameOrID)))
	if found == nil {
		return member, false, wire.Errorf(wire.NotFound, "there is no node %q", nameOrID).Fix(`"mrnode nodes" lists them.`)
	}
	return *found, c.isUp(found.ID), nil
}

// HasHeir reports whether another node could take over that one's work, and its vote if it has the last.
func (c *Core) HasHeir(id wire.NodeID) bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool {
		return n.id != id && n.admitted() && !n.draining() && !n.member.NoVote
	})
}

// Selected lists the members that a job's labels select, by name.
func (c *Core) Selected(spec *wire.JobSpec) []raftfsm.Member { return c.state.Selected(spec) }
