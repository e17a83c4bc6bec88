package runner

import (
	"context"
	"net/http"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/location"
)

// Register has mux answer for what this node's attempts printed, and for the inputs of tasks that are replayed.
func (r *Runner) Register(mux *http.ServeMux) {
	location.Register(mux, r.access.Load)
	rpc.ListLogs.Handle(mux, func(_ context.Context, query rpc.LogQuery) ([]rpc.LogEntry, error) { return r.pool.ListLogs(query) })
	rpc.ReadLog.Handle(mux, func(_ context.Context, request rpc.LogRequest) (rpc.LogExcerpt, error) {
		return r.pool.ReadLog(request)
	})
}

// closeLogs gives an attempt that went badly the last lines that it printed. One that was killed may have hung.
func (t *attempt) closeLogs() {
	o := &t.outcome
	stdout, stderr := t.runner.pool.EndLogs(t.Attempt, o.Ending)
	if o.Ending == wire.Succeeded || stdout == "" && stderr == "" {
		return
	}
	if o.Failure == nil {
		o.Failure = new(wire.Failure)
	}
	o.Failure.Stdout, o.Failure.Stderr = stdout, stderr
}
