package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

const (
	maxListed = 200      // attempts, in a job's list
	maxOpened = 6        // a task's latest attempts, whose output is shown
	maxTail   = 32 << 10 // bytes of each stream
)

// logsView lists a job's attempts, or shows what those of one task printed.
type logsView struct {
	client.Logs
	Task   string
	Opened []openLog
	More   int
}

type openLog struct {
	client.Log
	Tails []tail
}

// tail is the end of a stream.
type tail struct {
	Stream  rpc.Stream
	Skipped int64
	Text    string
	Error   *wire.Error
}

func (s *Server) logsPage(ctx context.Context, r *http.Request) (page, error) {
	id, err := wire.ParseJobID(r.PathValue("job"))
	if err != nil {
		return page{}, err
	}
	task := r.URL.Query().Get("task")
	logs, err := s.cluster.Logs(ctx, id, task)
	if err != nil {
		return page{}, err
	}
	view := &logsView{Logs: logs, Task: task}
	p := page{Title: fmt.Sprintf("Logs of job %s", logs.Job.ID), Refresh: idleRefresh, Logs: view}
	attempts := slices.Clone(logs.Attempts)
	if task == "" {
		slices.SortStableFunc(attempts, func(a, b client.Log) int { return cmp.Compare(interest(b), interest(a)) })
		view.Attempts, view.More = firstOf(attempts, maxListed)
		return p, nil
	}
	slices.Reverse(attempts)
	view.Attempts, view.More = firstOf(attempts, maxOpened)
	for _, log := range view.Attempts {
		opened := openLog{Log: log}
		for _, stream := range []rpc.Stream{rpc.Stderr, rpc.Stdout} {
			if log.Size(stream) > 0 {
				opened.Tails = append(opened.Tails, s.readTail(ctx, log, stream))
			}
		}
		if view.Task, view.Opened = log.Task, append(view.Opened, opened); log.State == client.LogRunning {
			p.Refresh = busyRefresh
		}
	}
	return p, nil
}

func interest(log client.Log) int {
	return slices.Index([]client.LogState{client.LogRunning, client.LogFailed}, log.State)
}

func (s *Server) readTail(ctx context.Context, log client.Log, stream rpc.Stream) tail {
	t := tail{Stream: stream, Skipped: max(0, log.Size(stream)-maxTail)}
	for offset := t.Skipped; offset < log.Size(stream); offset = t.Skipped + int64(len(t.Text)) {
		excerpt, err := s.cluster.ReadLog(ctx, log, stream, offset)
		if err != nil {
			t.Error = wire.AsError(err)
		}
		if len(excerpt.Data) == 0 {
			break
		}
		if excerpt.Omitted > 0 {
			t.Skipped, t.Text = offset+excerpt.Omitted, ""
		}
		t.Text += string(excerpt.Data)
	}
	if excess := len(t.Text) - maxTail; excess > 0 { // it has printed more meanwhile
		t.Skipped, t.Text = t.Skipped+int64(excess), t.Text[excess:]
	}
	return t
}
