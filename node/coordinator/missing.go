package coordinator

import (
	"maps"
	"slices"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// readsOwn reports whether a node may be given tasks over its own files. A drain does not excuse it, since no other can.
func (n *node) readsOwn() bool {
	return n.admitted() && !n.link.health.Leaving && !n.link.health.CutOff && n.link.health.Disk == ""
}

// awaited lists the nodes that are away while their own files are still to be read.
func (j *job) awaited() []string {
	var names []string
	for _, covered := range j.Coverage {
		if n := j.readers[covered.Node]; (n == nil || !n.readsOwn()) && j.NeedsNode(covered.Node) {
			names = append(names, covered.Node)
		}
	}
	return names
}

// judgeMissing fails a job or skips its awaited nodes, as its user chose, once they have been away for long enough.
func (c *Core) judgeMissing(j *job) {
	if j.Blocked() {
		return
	}
	awaited := j.awaited()
	maps.DeleteFunc(j.awaitedSince, func(name string, _ time.Time) bool { return !slices.Contains(awaited, name) })
	var overdue []string
	for _, name := range awaited {
		if _, known := j.awaitedSince[name]; !known {
			j.awaitedSince[name] = c.now
		}
		since, limit := j.awaitedSince[name], j.Spec.Settings.Await
		if j.Spec.Missing != wire.WaitForMissing {
			// Long enough to tell a node that is away from one that is restarting, or that a new leader has yet to reach.
			limit = c.Timing.Silence()
			if n := j.readers[name]; n != nil && !n.up() {
				since = n.downSince
			}
		}
		if limit > 0 && c.now.Sub(since) >= limit {
			overdue = append(overdue, name)
		}
	}
	switch {
	case len(overdue) == 0:
	case j.Spec.Missing == wire.SkipMissing:
		for _, name := range overdue {
			c.propose(raftfsm.Command{Skip: &raftfsm.Skip{Run: j.Run(), Node: name}})
		}
	default:
		cause := wire.Errorf(wire.Unavailable, "it needs the files of nodes that are away: %s", strings.Join(overdue, ", ")).
			Fix(`Bring them back and run "mrnode retry %s", or submit it again with --missing skip.`, j.Root)
		if j.Spec.Missing == wire.WaitForMissing {
			cause.Message += " (it waited " + j.Spec.Settings.Await.String() + ")"
		}
		c.propose(raftfsm.Command{Stop: &raftfsm.Stop{Run: j.Run(), Error: cause}})
	}
}

// maxMirrors is how many nodes a map may try in turn to give its output to.
const maxMirrors = 3

// mirrors chooses where a map over n's own files copies its output. Maps take the nodes in turn,
// and prefer those in another zone, which are less likely to vanish with n.
func (j *job) mirrors(n *node, index int) []wire.NodeID {
	others := slices.DeleteFunc(slices.Clone(j.hosts), func(other *node) bool { return other == n || !other.takes(wire.MapTask) })
	var far, near []wire.NodeID
	for i := range others {
		if other := others[(index+i)%len(others)]; other.zone() != n.zone() {
			far = append(far, other.id)
		} else {
			near = append(near, other.id)
		}
	}
	return slices.Concat(far, near)[:min(len(others), maxMirrors)]
}
