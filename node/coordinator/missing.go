package coordinator

import (
	"maps"
	"slices"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// ownFiles is the leader's part in a job that reads nodes' own files.
type ownFiles struct {
	readers      map[string]*node // by name: the covered members that can read their own files for it
	awaitedSince map[string]time.Time
	mirrorDue    time.Time // until when its maps wait for a second node to come back
}

// present reports whether a node is there to read its own files. A drain does not excuse it, since no other can.
func (n *node) present() bool { return n.admitted() && !n.link.health.Leaving && !n.link.health.CutOff }

// readsOwn reports whether a node may be given tasks over its own files.
func (n *node) readsOwn() bool { return n.present() && n.link.health.Disk == "" }

// awaited lists the nodes whose own files are still to be read and can't be: those that are away, and those whose disk is full.
func (j *job) awaited() (away []string, full []*node) {
	for _, covered := range j.Coverage {
		switch n := j.readers[covered.Node]; {
		case n != nil && n.readsOwn() || !j.NeedsNode(covered.Node):
		case n != nil && n.present():
			full = append(full, n)
		default:
			away = append(away, covered.Node)
		}
	}
	return away, full
}

// judgeMissing fails a job or skips the nodes that are away, as its user chose, once that has lasted long enough.
// A node whose disk is full is not away, so it is never skipped.
func (c *Core) judgeMissing(j *job) {
	if len(j.Coverage) == 0 || j.Blocked() || j.stage.Job.Held() {
		clear(j.awaitedSince)
		return
	}
	away, full := j.awaited()
	since := maps.Clone(j.awaitedSince)
	clear(j.awaitedSince)
	// overdue keeps a node's clock running, and reports whether it has passed the job's own limit or else so brief a one.
	overdue := func(name string, brief time.Duration) bool {
		if j.awaitedSince[name] = since[name]; since[name].IsZero() {
			j.awaitedSince[name] = c.now
		}
		if j.Spec.Missing == wire.WaitForMissing {
			return j.Spec.Settings.Await > 0 && c.now.Sub(j.awaitedSince[name]) >= j.Spec.Settings.Await
		}
		if n := j.readers[name]; n != nil && !n.up() {
			return c.now.Sub(n.downSince) >= brief
		}
		return c.now.Sub(j.awaitedSince[name]) >= brief
	}
	// Silence is long enough to tell a node that is away from one that is restarting, or that a new leader has yet to reach.
	away = slices.DeleteFunc(away, func(name string) bool { return !overdue(name, c.Timing.Silence()) })
	full = slices.DeleteFunc(full, func(n *node) bool { return !overdue(n.name(), c.after(stuckPatiences)) })

	var cause *wire.Error
	switch {
	case len(full) > 0:
		cause = wire.Errorf(wire.DiskFault, "it needs the files of nodes whose disks can take no work (%s)", someOf(diskTroubles(full))).
			Fix(`Free some space there and run "mrnode retry %s", or leave them out with --on.`, j.Root)
	case len(away) == 0:
		return
	case j.Spec.Missing == wire.SkipMissing:
		for _, name := range away {
			c.propose(raftfsm.Command{Skip: &raftfsm.Skip{Run: j.Run(), Node: name}})
		}
		return
	default:
		cause = wire.Errorf(wire.Unavailable, "it needs the files of nodes that are away: %s", strings.Join(away, ", ")).
			Fix(`Bring them back and run "mrnode retry %s", or submit it again with --missing skip.`, j.Root)
	}
	if j.Spec.Missing == wire.WaitForMissing {
		cause.Message += " (it waited " + j.Spec.Settings.Await.String() + ")"
	}
	c.propose(raftfsm.Command{Stop: &raftfsm.Stop{Run: j.Run(), Error: cause}})
}

// findMirrors notes which nodes can hold a job's map output. If a second has only just gone, it may be restarting.
func (c *Core) findMirrors(j *job) {
	j.takers = slices.DeleteFunc(slices.Clone(j.hosts), func(n *node) bool { return !n.takes(wire.MapTask) })
	j.mirrorDue = time.Time{}
	if len(j.Coverage) == 0 || len(j.takers) > 1 {
		return
	}
	for _, n := range j.hosts {
		if due := n.downSince.Add(c.Timing.Silence()); !n.admitted() && due.After(j.mirrorDue) {
			j.mirrorDue = due
		}
	}
}

// awaitsMirror reports whether a job's maps are held back because they would count with one copy, when they may soon have two.
func (c *Core) awaitsMirror(j *job, kind wire.TaskKind) bool {
	return kind == wire.MapTask && j.shuffling() && c.now.Before(j.mirrorDue)
}

const (
	// maxMirrors is how many nodes a map may try in turn to give its output to, and mirrorChoice among how many they are chosen.
	maxMirrors   = 3
	mirrorChoice = 32
)

// mirrors chooses where a map over n's own files copies its output. Maps take the nodes in turn,
// and prefer those in another zone, which are less likely to vanish with n.
func (j *job) mirrors(n *node, index int) []wire.NodeID {
	own, hosts := slices.BinarySearchFunc(j.takers, n.id, compareNodeID)
	others := len(j.takers)
	if hosts {
		others--
	}
	var far, near []wire.NodeID
	for i := range min(others, mirrorChoice) {
		at := (index + i) % others
		if hosts && at >= own {
			at++
		}
		if other := j.takers[at]; other.slots.Zone != n.slots.Zone {
			far = append(far, other.id)
		} else {
			near = append(near, other.id)
		}
	}
	return slices.Concat(far, near)[:min(others, maxMirrors)]
}
