//go:build linux

package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"mrnode/itest/lab"
)

// longestFault is well past the silence after which the leader gives a node up.
const longestFault = 14 * patience

// storm injects faults that may overlap, though never on one host, and lifts each when its time is up.
type storm struct {
	t       *testing.T
	ctx     context.Context
	cluster *lab.Cluster
	spared  []*lab.Host // suffer only the mild faults
	active  []activeFault
}

type activeFault struct {
	victims []*lab.Host
	until   time.Time
	lift    func() error
}

// strike injects a fault, and reports whether it did any damage. Unless it goes for the leader, it goes for busy.
func (s *storm) strike(f fault, busy *lab.Host, random *rand.Rand) bool {
	s.t.Helper()
	victims := []*lab.Host{busy}
	switch leader := random.IntN(3) == 0; {
	case f.target == everyone:
		victims = slices.Clone(s.cluster.Hosts)
	case f.target == theLeader || leader:
		victims[0] = s.cluster.Leader()
	}
	if !slices.Contains(mild, f.name) {
		if victims = slices.DeleteFunc(victims, func(h *lab.Host) bool { return slices.Contains(s.spared, h) }); len(victims) == 0 {
			return false
		}
	}
	s.liftIf(func(a activeFault) bool {
		return slices.ContainsFunc(a.victims, func(h *lab.Host) bool { return slices.Contains(victims, h) })
	})
	requireRunning(s.t, victims...)

	lasts := time.Duration(random.Int64N(int64(longestFault)))
	s.t.Logf("%s: %s, on %d from %s, for %v", time.Now().Format("15:04:05.000"), f.name, len(victims), victims[0].Name, lasts.Round(time.Millisecond))
	lift, err := f.inject(strike{ctx: s.ctx, cluster: s.cluster, victims: victims, random: random})
	if errors.Is(err, errMissed) {
		return false
	}
	must(s.t, err)
	s.active = append(s.active, activeFault{victims, time.Now().Add(lasts), lift})
	return true
}

func (s *storm) liftIf(due func(activeFault) bool) {
	s.t.Helper()
	s.active = slices.DeleteFunc(s.active, func(a activeFault) bool {
		if !due(a) {
			return false
		}
		must(s.t, a.lift())
		return true
	})
}

// until lets the faults run their course until done holds, and reports false if time ran out first.
func (s *storm) until(done func() bool) bool {
	s.t.Helper()
	for s.ctx.Err() == nil {
		s.liftIf(func(a activeFault) bool { return time.Now().After(a.until) })
		if done() {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// pass waits until the last fault is over.
func (s *storm) pass() { s.until(func() bool { return len(s.active) == 0 }) }
