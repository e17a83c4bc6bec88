package membership

import (
	"log/slog"
	"maps"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

const (
	maxWarnings = 16 // different ones in one period

	// A few calls for another node show that its cluster is alive and misses it.
	predecessorCalls = 3
)

// warnings keeps a peer that calls again and again from flooding the log.
type warnings struct {
	log    *slog.Logger
	period time.Duration

	mu     sync.Mutex
	logged map[string]time.Time
	calls  map[string]int // by cluster
}

func newWarnings(log *slog.Logger, period time.Duration) *warnings {
	return &warnings{log: log, period: period, logged: map[string]time.Time{}, calls: map[string]int{}}
}

// warn logs an error, unless it did so within the period.
func (w *warnings) warn(message string, err error) {
	worded := wire.AsError(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.logged, func(_ string, at time.Time) bool { return time.Since(at) > w.period })
	if _, recent := w.logged[worded.Message]; recent || len(w.logged) >= maxWarnings {
		return
	}
	w.logged[worded.Message] = time.Now()
	log := w.log.With("reason", worded.Message)
	if worded.Remedy != "" {
		log = log.With("remedy", worded.Remedy)
	}
	log.Warn(message)
}

// missesPredecessor reports whether the caller's cluster has called for another node here.
func (w *warnings) missesPredecessor(caller trust.Greeting) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls[caller.Cluster] > 0
}

// calledForPredecessor notes that another cluster looks for one of its members at this node's address.
func (w *warnings) calledForPredecessor(caller trust.Greeting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls[caller.Cluster]++
	if w.calls[caller.Cluster] == predecessorCalls {
		w.log.Warn("another cluster with the same token keeps calling for the node that used to be at this address",
			"cluster", caller.Cluster, "caller", describe(caller),
			"remedy", `If this node belongs there, stop it, empty its --dir and run "mrnode join `+caller.Addr+`". Otherwise run "mrnode remove" there for the old node.`)
	}
}
