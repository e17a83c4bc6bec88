package dashboard

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/raftfsm"
)

// hostile stands wherever users' text can be.
const hostile = `"'><img src=x onerror=alert(1)>` + "\x1b[2J\u202e"

// stage is a cluster with one job, whose ID is 1.
type stage struct {
	detail  wire.JobDetail
	printed string
	killed  atomic.Bool
	outage  atomic.Pointer[chan struct{}] // calls wait for it to close
}

// newStage has the real state machine keep the timeline of so many maps, of which some fail and some are backups.
func newStage(maps, nodes int) *stage {
	var state raftfsm.State
	now := time.Duration(0)
	apply := func(c raftfsm.Command) {
		state.Apply(state.Index+1, raftfsm.Entry{UnixNano: int64(now), Commands: []raftfsm.Command{c}})
	}
	end := func(kind wire.TaskKind, i int, o wire.Outcome) {
		now += 250 * time.Millisecond / time.Duration(nodes)
		o.Attempt = wire.Attempt{ID: wire.AttemptID{Seq: state.Index}, Job: 1, Task: wire.TaskID{Kind: kind, Index: i}, Issued: int64(now), Backup: i%1999 == 7}
		o.Node, o.Elapsed, o.Digest = wire.NodeID(fmt.Sprint(hostile, i%nodes)), time.Second, 1
		apply(raftfsm.Command{Outcome: &o})
	}
	apply(raftfsm.Command{Reserve: &wire.JobSpec{Inputs: []wire.Location{{}}, Settings: wire.DefaultSettings()}})
	apply(raftfsm.Command{Submit: &raftfsm.Submit{Job: 1, Blueprint: wire.SingleStage()}})
	reducers := maps / 10
	end(wire.PlanTask, 0, wire.Outcome{Plan: &wire.Plan{Maps: maps, Reducers: reducers}})
	for i := range maps {
		if i%997 == 3 {
			end(wire.MapTask, i, wire.Outcome{Ending: wire.Failed})
		}
		end(wire.MapTask, i, wire.Outcome{})
	}
	apply(raftfsm.Command{Elected: &raftfsm.Elected{Raft: 2, Leader: hostile}})
	for i := range reducers - 1 {
		end(wire.ReduceTask, i, wire.Outcome{InputBytes: 1<<20 + 9<<20*int64(max(0, 1-i))})
	}

	job := state.Job(1)
	last, reduces := wire.TaskID{Kind: wire.ReduceTask, Index: reducers - 1}, job.Steps[wire.ReduceTask]
	phase := wire.PhaseStatus{Total: reducers, Done: reducers - 1, Running: 1, Fraction: 0.9}
	failure := wire.Failure{Message: hostile, Remedy: hostile, At: hostile, Detail: hostile}
	return &stage{printed: hostile, detail: wire.JobDetail{
		Timeline: job.Timeline, Params: []wire.Param{{Name: hostile, Value: hostile}},
		Steps:   []wire.StepPace{{Stage: 1, Kind: wire.ReduceTask, Phase: phase, Attempts: reduces.Pace.Attempts, Bytes: reduces.Pace.Bytes, Time: reduces.Pace.Time}},
		Running: []wire.LiveSpan{{Span: wire.Span{Stage: 1, Task: last, Node: hostile + "0", Start: now, End: now + 5*time.Second, Busy: 5 * time.Second, Count: 1}, Fraction: 0.5}},
		Status: wire.JobStatus{
			ID: 1, Name: hostile, State: wire.JobRunning, User: hostile, Pool: hostile, Settings: job.Spec.Settings, Elapsed: now + 5*time.Second, Backlog: hostile,
			Inputs: []wire.Location{{Path: hostile}}, Output: wire.Location{Path: hostile}, Maps: wire.PhaseStatus{Total: maps, Done: maps, Fraction: 1}, Reduces: phase,
			Stages:   []wire.StageStatus{{Job: 1, Name: hostile, After: []string{hostile}, State: wire.JobRunning}},
			Counters: []wire.Counter{{Group: hostile, Name: hostile, Value: 1234567}},
			Running:  []wire.AttemptStatus{{Job: 1, Task: last, Node: hostile, Status: hostile}},
			Failures: []wire.FailureStatus{{Job: 1, Task: wire.TaskID{Kind: wire.MapTask, Index: 3}, Node: hostile, Failure: failure}},
			Omitted:  []wire.Omission{{Task: hostile, Input: hostile, Cause: hostile}},
		},
	}}
}

// stall makes calls wait, as the client's do in a failover, until resume is called.
func (s *stage) stall() (resume func()) {
	over := make(chan struct{})
	s.outage.Store(&over)
	return func() { close(over) }
}

func (s *stage) Nodes(context.Context) (wire.ClusterStatus, error) {
	return wire.ClusterStatus{Margin: hostile, Nodes: []wire.NodeStatus{{
		Name: hostile, Addr: hostile, State: wire.NodeAlive, Role: wire.Leader, Slots: 4, Running: 1, Disk: wire.Space{Free: 3 << 30, Total: 8 << 30},
		Labels: []wire.Label{{Key: hostile, Value: hostile}}, Notes: []string{hostile},
	}}}, nil
}

func (s *stage) Pools(context.Context) (wire.Sharing, error) {
	return wire.Sharing{Slots: 4, Pools: []wire.PoolStatus{{Pool: wire.Pool{Name: hostile}}}}, nil
}

func (s *stage) Jobs(ctx context.Context) ([]wire.JobStatus, error) {
	detail, err := s.Detail(ctx, 1)
	return []wire.JobStatus{detail.Status}, err
}

func (s *stage) Detail(ctx context.Context, id wire.JobID) (wire.JobDetail, error) {
	if over := s.outage.Load(); over != nil {
		select {
		case <-*over:
		case <-ctx.Done():
			return wire.JobDetail{}, context.Cause(ctx)
		}
	}
	if id != 1 {
		return wire.JobDetail{}, raftfsm.UnknownJob(id)
	}
	detail := s.detail
	if s.killed.Load() {
		detail.Status.State = wire.JobKilled
	}
	return detail, nil
}

func (s *stage) Kill(context.Context, wire.JobID) (wire.JobStatus, error) {
	s.killed.Store(true)
	return wire.JobStatus{}, nil
}

func (s *stage) Logs(context.Context, wire.JobID, string) (client.Logs, error) {
	log := client.Log{Task: hostile, Node: hostile, State: client.LogFailed, Stderr: int64(len(s.printed)), Failure: &wire.Failure{Message: hostile}}
	return client.Logs{Job: s.detail.Status, Attempts: []client.Log{log}, Away: []string{hostile}}, nil
}

func (s *stage) ReadLog(_ context.Context, _ client.Log, _ rpc.Stream, offset int64) (rpc.LogExcerpt, error) {
	rest := s.printed[offset:]
	return rpc.LogExcerpt{Data: []byte(rest[:min(len(rest), 10_000)])}, nil
}

// site is a dashboard that is being served.
type site struct {
	*Server
	t    testing.TB
	base string
}

func serve(t testing.TB, cluster Cluster, patience time.Duration) site {
	server, err := Listen(cluster, "127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	server.patience = patience
	served := make(chan error)
	go func() { served <- server.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	base, _, _ := strings.Cut(server.Link(), "/?")
	return site{server, t, base}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// ask sends a request with the key's cookie and with headers, given as names and values. It follows no redirect.
func (s site) ask(method, path string, headers ...string) reply {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Cookie", s.guard.cookie()+"="+s.guard.key)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

// expect is ask, for a reply that must have that status.
func (s site) expect(status int, method, path string, headers ...string) reply {
	s.t.Helper()
	r := s.ask(method, path, headers...)
	if r.status != status {
		s.t.Errorf("%s %s with %q gave %d, want %d: %.300s", method, path, headers, r.status, status, r.body)
	}
	return r
}
