// Package sim runs a whole cluster on virtual time, from one seed.
//
// The state machine, the coordinator's core, the scheduler, the seats and the worker's core are the
// real ones. Raft, the network, gossip, disks, tasks and users are models. A run has a storm, in which
// users work and things break, and then a calm, in which the cluster has to converge. The promises
// are checked at every step of both.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"mrnode/node/orders"
)

// Result is what came of one seed.
type Result struct {
	Violation *Violation // nil if every promise was kept
	Steps     int
	Elapsed   time.Duration // virtual
	Reached   Coverage
}

// world is everything in one run.
type world struct {
	clock
	dice
	network
	timing orders.Timing
	trace  io.Writer // nil unless someone is looking

	boxes  []*box
	minted int // node IDs
	raft   raft
	ledger ledger
	stormy bool

	reached Coverage
}

// Run simulates the cluster of a seed. If trace is not nil, it is told what happens.
func Run(seed uint64, trace io.Writer) (result Result) {
	w := &world{
		dice:   dice{rand.New(rand.NewPCG(seed, 0))},
		timing: orders.Timing{Patience: 500 * time.Millisecond},
		trace:  trace, ledger: newLedger(), reached: Coverage{},
	}
	defer func() {
		result = Result{Steps: w.steps, Elapsed: w.now, Reached: w.reached}
		switch cause := recover().(type) {
		case nil:
		case *Violation:
			result.Violation = cause
		default:
			result.Violation = &Violation{NoPanic, w.now, fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
	}()
	w.found()
	w.storm()
	w.converge()
	return result
}

// found makes one to seven boxes, of which one or three are the first voters.
func (w *world) found() {
	count, zones := oneOf(w.dice, 1, 2, 3, 3, 3, 4, 5, 5, 6, 7), 1+w.IntN(3)
	founders := 1
	if count >= 3 && w.chance(50) {
		founders = 3
	}
	w.raft = newRaft()
	for i := range count {
		b := w.newBox(i, zones, i < founders)
		if i < founders {
			w.raft.seats.voters = append(w.raft.seats.voters, b.profile.ID)
		}
		w.after(w.upTo(time.Second), b.start)
	}
	w.every(w.timing.Patience, w.elect)
	w.every(time.Second, w.spreadRumours)
}

func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
