package sim

import "mrnode/mr/wire"

// ledger is what has really happened, against which the cluster's account is checked.
type ledger struct {
	programs     map[string]*program // by key
	acknowledged []wire.JobID
	attempts     map[wire.AttemptID]*task
	byJob        map[wire.JobID][]*task
	misses       map[mapOf]int
	staging      map[wire.JobID]*staging
	published    map[string]*wire.Manifest // by path

	diskFilled   bool
	seatsRetired bool // a user has drained, removed or wiped a node
}

type mapOf struct {
	job   wire.JobID
	index int
}

func newLedger() ledger {
	return ledger{
		programs: map[string]*program{}, attempts: map[wire.AttemptID]*task{}, byJob: map[wire.JobID][]*task{},
		misses: map[mapOf]int{}, staging: map[wire.JobID]*staging{}, published: map[string]*wire.Manifest{},
	}
}

func (l *ledger) add(t *task) {
	t.host.w.require(l.attempts[t.ID] == nil, OneWinner, "two attempts have the ID %s", t.ID)
	l.attempts[t.ID], l.byJob[t.Job] = t, append(l.byJob[t.Job], t)
}

func count[T any](items []T, so func(T) bool) int {
	n := 0
	for _, item := range items {
		if so(item) {
			n++
		}
	}
	return n
}
