package membership

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node/wake"
)

// seek finds the cluster of a node that has none, by joining one or, with --expect, by helping to found it.
func (m *Member) seek(ctx context.Context) error {
	r := m.current()
	q := quorum{expect: r.Expect, seeds: r.Seeds}
	if q.expect == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, joinPatience*m.patience)
		defer cancel()
	}
	founding := founding{Member: m, quorum: q}
	var last []response
	for delay := m.patience / 8; ctx.Err() == nil; delay = min(delay*3/2, m.seekDelay(q)) {
		responses := m.collect(ctx, m.leads(q), func(r response) bool { return r.reply.Charter != nil })
		if !expired(ctx) || last == nil { // a survey that was cut short tells less than the one before
			last = responses
		}
		found, err := pickCluster(responses)
		if found == nil && err == nil {
			err = deniedBySeeds(q, responses)
		}
		if found == nil && err == nil && q.expect > 0 {
			found, err = founding.step(ctx, responses)
		}
		if err != nil {
			return err
		}
		if found != nil {
			return m.enter(ctx, *found, responses)
		}
		pause(ctx, m.patience/8, nil) // lets a burst of callers pass
		pause(ctx, delay, m.wake)
		m.locate(ctx) // a seed's name may have begun to resolve
	}
	if q.expect > 0 || time.Since(m.started) < joinPatience*m.patience {
		return fmt.Errorf("stopped looking for the cluster: %w", context.Cause(ctx))
	}
	return wire.Errorf(wire.Unavailable, "cannot join a cluster: %s", m.obstacles(last)).
		Fix(`Check the address, that a node is running there, and that no firewall blocks the port. To wait for nodes that are not up yet, add --expect N.`)
}

// expired is a little ahead of ctx.Err, as a dialer is.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

func (m *Member) seekDelay(q quorum) time.Duration {
	if q.expect == 0 {
		return m.patience
	}
	return surveyPatience * m.patience
}

// leads lists whom to ask: the seeds and, when founding, enough of the other nodes that have been heard of.
func (m *Member) leads(q quorum) []target {
	var targets []target
	for _, seed := range q.seeds {
		targets = append(targets, target{addr: seed, seed: true})
	}
	others := slices.DeleteFunc(m.contacts.list(), func(addr string) bool { return slices.Contains(q.seeds, addr) })
	for _, addr := range sample(others, 2*q.expect) {
		targets = append(targets, target{addr: addr})
	}
	return targets
}

// sample picks up to n items at random, reordering the slice.
func sample[T any](items []T, n int) []T {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:min(n, len(items))]
}

// pickCluster gives the charter of the members that answered, if any did. Seeds outrank other nodes.
func pickCluster(responses []response) (*charter, error) {
	var members []response
	for _, r := range responses {
		if r.reply.Charter != nil {
			// The greeting is older than the reply, and may be from before the founding.
			r.peer.Cluster, r.peer.Epoch, r.peer.Reviver = r.reply.Charter.Cluster, r.reply.Charter.Epoch, r.reply.Charter.Reviver
			members = append(members, r)
		}
	}
	if slices.ContainsFunc(members, func(r response) bool { return r.seed }) {
		members = slices.DeleteFunc(members, func(r response) bool { return !r.seed })
	}
	if len(members) == 0 {
		return nil, nil
	}
	newest := slices.MaxFunc(members, func(a, b response) int { return cmp.Compare(a.peer.Epoch, b.peer.Epoch) })
	for _, r := range members {
		if err := estranged(newest.peer, r.peer); err != nil && !superseded(r.peer, newest.peer) {
			return nil, wire.Errorf(err.Code, "cannot tell which cluster to join: %v", err).Fix("%s", err.Remedy)
		}
	}
	return newest.reply.Charter, nil
}

// deniedBySeeds reports a wrong token or release. When founding, the seed may be the
// one that is wrong, so the node waits on while a majority of seeds is possible.
func deniedBySeeds(q quorum, responses []response) error {
	denials := map[string]error{}
	for _, r := range responses {
		if r.seed && (wire.HasCode(r.err, wire.Denied) || trust.IsOtherVersion(r.err)) {
			denials[r.addr] = r.err
			if q.expect == 0 || len(q.seeds)-len(denials) < q.seedsNeeded() {
				return r.err
			}
		}
	}
	return nil
}

// obstacles says, for each seed, why it has not led to a cluster.
func (m *Member) obstacles(responses []response) string {
	reasons := map[string]string{}
	for _, r := range responses {
		switch {
		case r.err != nil:
			reasons[r.addr] = cmp.Or(reasons[r.addr], r.err.Error())
		case r.peer.Node == m.id():
			reasons[r.addr] = r.addr + " is this node itself"
		default:
			reasons[r.addr] = describe(r.peer) + " is in no cluster yet"
		}
	}
	var bySeed []string
	for _, seed := range m.current().Seeds {
		bySeed = append(bySeed, reasons[seed])
	}
	return strings.Join(bySeed, "; ")
}

// enter makes the node a member that knows the way to those who answered.
func (m *Member) enter(ctx context.Context, c charter, responses []response) error {
	if err := m.awaitWayBack(ctx, responses); err != nil {
		return err
	}
	m.firstMet = responses
	if err := m.adopt(c); err != nil {
		return err
	}
	for _, r := range responses {
		if fellows(m.greeting(""), r.peer) {
			m.meet(ctx, r.peer)
		}
	}
	return m.savePeers()
}

// pause waits for about d, and reports whether it was woken sooner. Jitter keeps nodes that started together apart.
func pause(ctx context.Context, d time.Duration, early wake.Signal) (woken bool) {
	select {
	case <-early:
		return true
	case <-time.After(d*3/4 + rand.N(d/2+1)):
	case <-ctx.Done():
	}
	return false
}
