package coordinator

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/orders"
)

// edition counts the changes to each part of the view.
type edition struct{ nodes, work int }

// showView adds to a link's orders whatever it has not carried of the view.
func (c *Core) showView(l *link) {
	switch {
	case l.view.nodes != c.edition.nodes:
		l.orders.View = new(c.view)
	case l.view.work != c.edition.work:
		l.orders.Work = new(c.view.Work)
	}
	l.view = c.edition
}

// fewNodes is how many nodes all hear at once of each that comes or goes. More hear with their next orders or on
// the next tick, since a fleet that starts or stops together would otherwise cost the cube of its size.
const fewNodes = 32

// viewNodes brings the view's lists of nodes up to date.
func (c *Core) viewNodes() {
	view := orders.View{Layout: c.view.Layout, Keepers: c.keepers(), Work: c.view.Work}
	for _, n := range c.nodes {
		if n.votes() {
			view.Voters = append(view.Voters, n.id)
		} else if n.role == wire.Standby && n.takes(wire.MapTask) {
			view.Standbys = append(view.Standbys, n.id)
		}
		if n.member != nil {
			view.Roster = append(view.Roster, n.id)
		}
		// One that is only restarting keeps its chunks, and so does one that no other can relieve.
		if n.member != nil && n.member.Draining && !inSorted(view.Keepers, n.id) {
			view.Draining = append(view.Draining, n.id)
		}
		if n.up() && len(c.nodes) <= fewNodes {
			c.ordersFor(n)
		}
		if n.up() && !inSorted(view.Keepers, n.id) {
			view.Others = append(view.Others, n.id)
		}
	}
	if !slices.Equal(view.Voters, c.view.Voters) || !slices.Equal(view.Standbys, c.view.Standbys) ||
		!slices.Equal(view.Keepers, c.view.Keepers) || !slices.Equal(view.Others, c.view.Others) || !slices.Equal(view.Draining, c.view.Draining) {
		view.Layout = max(view.Layout, c.Term.Raft<<32) + 1 // above any earlier leader's
	}
	if view.Layout != c.view.Layout || !slices.Equal(view.Roster, c.view.Roster) {
		c.view = view
		c.edition.nodes++
	}
}

// viewWork brings the view's jobs up to date. A node hears of that with its next orders, or else on the next tick.
func (c *Core) viewWork() {
	work := orders.Work{Retention: c.state.Retention()}
	for _, j := range c.jobs {
		if _, active := j.Step(); active {
			work.Active = append(work.Active, j.ID)
		}
	}
	c.view.Work = work
	c.edition.work++
}

// keepers lists the nodes that take chunks: those that take work, or failing that all that are up.
func (c *Core) keepers() []wire.NodeID {
	var fit, up []wire.NodeID
	for _, n := range c.nodes {
		if n.up() {
			up = append(up, n.id)
		}
		if n.takes(wire.MapTask) {
			fit = append(fit, n.id)
		}
	}
	if len(fit) == 0 {
		return up
	}
	return fit
}
