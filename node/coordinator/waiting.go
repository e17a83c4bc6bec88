package coordinator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

func (j *job) idle() bool { return len(j.attempts)+len(j.recording) == 0 }

// explain says why nothing of a job is running, or else why some of its tasks are not.
func (c *Core) explain(j *job) (waiting, backlog string) {
	kind, _ := j.Step()
	if j.idle() {
		return c.waitingFor(j, kind), ""
	}
	switch n := j.queues[kind].Len(); n {
	case 0:
		return "", ""
	case 1:
		return "", fmt.Sprintf("1 %s waits for %s", kind, c.waitingFor(j, kind))
	default:
		return "", fmt.Sprintf("%s wait for %s", english.Plural(n, kind.String(), ""), c.waitingFor(j, kind))
	}
}

// waitingFor says what the waiting tasks of a job's step wait for.
func (c *Core) waitingFor(j *job, kind wire.TaskKind) string {
	away, full := j.awaited()
	switch {
	case !c.settled:
		return "the new leader to hear from the nodes"
	case j.stage.Job.Limit() != "":
		return j.stage.Job.Limit()
	case c.awaitsMirror(j, kind):
		return "a second node to come back, which would keep a copy of each map's output"
	case !c.mayStart(j):
		return "map output to be copied or made again"
	case len(away) > 0:
		return "nodes whose own files are still to be read: " + someOf(away)
	case len(full) > 0:
		return "disk space on nodes whose own files are still to be read: " + someOf(diskTroubles(full))
	}
	if reason, _ := c.impasse(j, kind); reason != "" {
		return reason
	}
	if slices.ContainsFunc(j.hosts, func(n *node) bool { return n.takes(kind) }) {
		return c.cluster.Explain(&j.stage, c.now)
	}
	var excuses []string
	for _, n := range j.hosts {
		switch {
		case !n.admitted():
			excuses = append(excuses, n.name()+" is not answering")
		case n.draining():
			excuses = append(excuses, n.name()+" is draining")
		default:
			excuses = append(excuses, n.name()+" cannot reach the leader")
		}
	}
	return "a free slot: " + someOf(excuses)
}

// impasse says what a job waits for and what it fails with, if that is unlikely to pass by itself.
func (c *Core) impasse(j *job, kind wire.TaskKind) (string, *wire.Error) {
	if len(j.hosts) == 0 {
		return c.hostless(j)
	}
	if !slices.ContainsFunc(j.hosts, func(n *node) bool { return n.takes(kind) }) {
		full := slices.DeleteFunc(slices.Clone(j.hosts), func(n *node) bool { return !n.admitted() || n.link.health.Disk == "" })
		if len(full) == 0 {
			return "", nil
		}
		troubles := someOf(diskTroubles(full))
		return "disk space: " + troubles, wire.Errorf(wire.DiskFault, "no node has a disk that can take its work (%s)%s", troubles, j.Projection()).
			Fix("Free some space, raise --disk-quota or add a node. If its work is what fills the disks, that is soon deleted and it must be submitted again.")
	}
	i := slices.IndexFunc(j.suspects, func(id wire.TaskID) bool { return id.Kind == kind })
	if i < 0 || slices.ContainsFunc(j.hosts, func(n *node) bool { return n.takes(kind) && !n.slots.Vital }) {
		return "", nil
	}
	id := j.suspects[i]
	return "a node that the cluster could bear to lose, since nodes have died under task " + id.String(), c.state.KillsNodes(j.Job, id)
}

// hostless is the impasse of a job that no member can run. Only a sealed one fails of it, since its user can't kill it.
func (c *Core) hostless(j *job) (reason string, cause *wire.Error) {
	none := c.noHost(&j.Spec)
	if none == nil {
		return "", nil // one has joined since the last decision
	}
	if j.Sealed {
		cause = wire.Errorf(none.Code, "no node may publish its output: %s", none.Message).Fix("%s", none.Remedy)
	}
	return "a node that can run it: " + none.Message, cause
}

func diskTroubles(nodes []*node) []string {
	troubles := make([]string, len(nodes))
	for i, n := range nodes {
		troubles[i] = n.name() + ": " + n.link.health.Disk
	}
	return troubles
}

// stuckPatiences is how long a job waits at an impasse.
const stuckPatiences = 60

func (c *Core) failIfStuck(j *job) {
	var cause *wire.Error
	if kind, _ := j.Step(); c.settled && j.Active() && j.idle() && c.mayStart(j) && !j.stage.Job.Held() {
		if away, full := j.awaited(); len(away)+len(full) == 0 {
			_, cause = c.impasse(j, kind)
		}
	}
	switch {
	case cause == nil:
		j.stuck = time.Time{}
	case j.stuck.IsZero():
		j.stuck = c.now
	case c.now.Sub(j.stuck) >= c.after(stuckPatiences):
		j.stuck = time.Time{}
		c.propose(raftfsm.Command{Stop: &raftfsm.Stop{Run: j.Run(), Error: cause, Sealed: j.Sealed}})
	}
}

// someOf joins the first few of a list that may be as long as the roster.
func someOf(items []string) string {
	const few = 5
	if len(items) > few {
		items = append(slices.Clone(items[:few]), "and others")
	}
	return strings.Join(items, "; ")
}
