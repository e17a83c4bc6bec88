package membership

import (
	"context"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// A copied directory gives two processes one ID, and so one node two votes. Two rules stop that.
//
// A peer speaks with one process for each ID, and turns to another only when the first no longer answers.
// So a restart or a move passes, while a clone is refused and told where its twin is.
//
// Twins that meet settle it between them: the one that has run longer stays. They would measure
// that differently, so the one with the higher incarnation judges, once, and the other obeys.

// claim is one twin's word to the other.
type claim struct {
	Uptime time.Duration `msgpack:"uptime"`
	Yield  bool          `msgpack:"yield"` // the judge's order to stop
}

func cloned(clone, original trust.Greeting) *wire.Error {
	return wire.Errorf(wire.Conflict, "%s is a clone of %s, which is running: one's --dir is a copy of the other's", describe(clone), describe(original)).
		Fix(`Empty the copied --dir, then run "mrnode join" there to add a new member.`)
}

// stillRuns reports whether a process answers at its address. It calls as nobody, so as not to be vetted in turn.
func (m *Member) stillRuns(ctx context.Context, process trust.Greeting) bool {
	probe, cancel := context.WithTimeout(ctx, probePatience*m.patience)
	defer cancel()
	conn, answer, err := m.transport.Dial(probe, process.Addr, trust.Membership, trust.Greeting{})
	if err != nil {
		return ctx.Err() != nil // a probe that was cut short proves nothing
	}
	conn.Close()
	return answer.Incarnation == process.Incarnation
}

// confront settles with the twin at addr, if there is one, which of the two stays.
func (m *Member) confront(ctx context.Context, addr string) {
	mine := &claim{Uptime: time.Since(m.started)}
	for range 2 { // the second call delivers this side's verdict
		twin, rep, err := m.call(ctx, m.id(), addr, request{Claim: mine})
		if err != nil || rep.Claim == nil {
			return
		}
		if mine = m.contend(twin, *rep.Claim); !mine.Yield {
			return
		}
	}
}

// contend acts on a twin's claim, and gives this side's.
func (m *Member) contend(twin trust.Greeting, theirs claim) *claim {
	mine := &claim{Uptime: time.Since(m.started)}
	stays := !theirs.Yield
	if m.incarnation > twin.Incarnation {
		m.mu.Lock()
		if _, judged := m.verdicts[twin.Incarnation]; !judged {
			m.verdicts[twin.Incarnation] = mine.Uptime >= theirs.Uptime
		}
		stays = m.verdicts[twin.Incarnation]
		m.mu.Unlock()
		mine.Yield = stays
	}
	if !stays {
		m.fail(cloned(m.greeting(""), twin))
	}
	return mine
}
