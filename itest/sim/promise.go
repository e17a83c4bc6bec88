package sim

import (
	"fmt"
	"time"
)

// Promise is something that must hold whatever goes wrong.
type Promise string

// The promises that a run checks.
const (
	OneWinner     Promise = "one winner"
	OneVersion    Promise = "one version of each map"
	AllOrNothing  Promise = "all or nothing"
	Durable       Promise = "success is durable"
	NeverPartial  Promise = "never silently partial"
	Idempotent    Promise = "commands are idempotent"
	ReplicasAgree Promise = "replicas agree"
	FairBlame     Promise = "blame is fair and bounded"
	SafeCleanup   Promise = "cleanup is safe"
	BoundedLoad   Promise = "no node is overcommitted"
	FairShares    Promise = "limits are kept, and preemption is bounded"
	SafeSeats     Promise = "no seat change endangers the majority"
	Converges     Promise = "the cluster converges"
	NoPanic       Promise = "nothing panics"
)

// Violation is a broken promise. It ends its run.
type Violation struct {
	Promise Promise
	At      time.Duration
	Detail  string
}

func (v *Violation) String() string {
	return fmt.Sprintf("broke %q at %.3fs: %s", v.Promise, v.At.Seconds(), v.Detail)
}

func (w *world) require(holds bool, promise Promise, format string, args ...any) {
	if !holds {
		panic(&Violation{promise, w.now, fmt.Sprintf(format, args...)})
	}
}
