package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// logPatience is how long a node may take over a call about its logs before it counts as away.
const logPatience = 15 * time.Second

// LogState is how an attempt is doing.
type LogState string

// The states of a [Log].
const (
	LogRunning     LogState = "running"
	LogSucceeded   LogState = "succeeded"
	LogFailed      LogState = "failed"
	LogKilled      LogState = "killed"      // by a user or a rival's success, or stopped for want of input or a slot
	LogInterrupted LogState = "interrupted" // its node died under it
)

// Log is an attempt that is running, has failed lately, or has printed something that its node still keeps.
type Log struct {
	Attempt wire.Attempt // only its ID, job and task
	Task    string       // as users write it
	Node    string       // its name
	State   LogState
	Failure *wire.Failure // if it is among the job's latest few

	// How many bytes it has printed, or with Remnant how many of them are left.
	Stdout, Stderr int64
	// Remnant is set if only its last lines can be had, which the cluster keeps with its failure.
	Remnant bool

	holder wire.NodeID
}

// Logs is what [Client.Logs] finds.
type Logs struct {
	Job      wire.JobStatus
	Attempts []Log    // by stage and task, and then oldest first
	Away     []string // the nodes that could not be asked
}

// Logs lists the attempts of a task such as "map-7" or "rank/map-7", or with no name of the whole job. It asks every node.
func (c *Client) Logs(ctx context.Context, job wire.JobID, name string) (Logs, error) {
	status, err := c.Status(ctx, job)
	if err != nil {
		return Logs{}, err
	}
	query, err := logQuery(status, job, name)
	if err != nil {
		return Logs{}, err
	}
	cluster, err := c.Nodes(ctx)
	if err != nil {
		return Logs{}, err
	}
	entries, errs := make([][]rpc.LogEntry, len(cluster.Nodes)), make([]error, len(cluster.Nodes))
	var asking sync.WaitGroup
	for i, n := range cluster.Nodes {
		if !isAway(n) {
			asking.Go(func() { entries[i], errs[i] = askNode(ctx, c, n.ID, rpc.ListLogs, query) })
		}
	}
	asking.Wait()

	logs := Logs{Job: status}
	found := logSet{}
	for i, n := range cluster.Nodes {
		if isAway(n) || errs[i] != nil {
			logs.Away = append(logs.Away, n.Name)
		}
		found.addKept(n, entries[i])
	}
	found.addKnown(status, query)
	logs.Attempts = found.sorted(status, query.Stages)
	return logs, context.Cause(ctx)
}

func askNode[Request, Reply any](ctx context.Context, c *Client, node wire.NodeID, method rpc.Method[Request, Reply], request Request) (Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, logPatience, wire.Errorf(wire.Unavailable, "it did not answer within %v", logPatience))
	defer cancel()
	return call(ctx, c, method.Via(node), request)
}

func logQuery(status wire.JobStatus, job wire.JobID, name string) (query rpc.LogQuery, err error) {
	if name == "" {
		if job != status.ID || len(status.Stages) == 0 {
			query.Stages = []wire.JobID{job}
			return query, nil
		}
		for _, stage := range status.Stages {
			query.Stages = append(query.Stages, stage.Job)
		}
		return query, nil
	}
	stageName, task, err := ParseTask(name)
	if err == nil {
		job, _, err = status.FindTask(job, stageName, &task)
	}
	if err != nil {
		return query, err
	}
	phases := wire.StageStatus{Maps: status.Maps, Reduces: status.Reduces}
	if i := slices.IndexFunc(status.Stages, func(s wire.StageStatus) bool { return s.Job == job }); i >= 0 {
		phases = status.Stages[i]
	}
	total, counted := map[wire.TaskKind]int{wire.MapTask: phases.Maps.Total, wire.ReduceTask: phases.Reduces.Total}[task.Kind]
	if planned := phases.Maps.Total+phases.Reduces.Total > 0; counted && planned && task.Index >= total {
		return query, wire.Errorf(wire.NotFound, "job %s has no task %s", status.ID, name).Fix("There are %d of that kind, numbered from 0.", total)
	}
	return rpc.LogQuery{Stages: []wire.JobID{job}, Task: &task}, nil
}

// logSet joins what the nodes keep of attempts with what the leader knows of them.
type logSet map[wire.AttemptID]Log

func (s logSet) addKept(n wire.NodeStatus, entries []rpc.LogEntry) {
	for _, e := range entries {
		s[e.Attempt.ID] = Log{Attempt: e.Attempt, Node: n.Name, State: logState(e), Stdout: e.Stdout, Stderr: e.Stderr, holder: n.ID}
	}
}

func logState(e rpc.LogEntry) LogState {
	switch {
	case e.Running:
		return LogRunning
	case e.Ending == wire.Succeeded:
		return LogSucceeded
	case e.Ending == wire.Interrupted:
		return LogInterrupted
	case e.Ending.Stopped() || e.Ending == wire.Starved:
		return LogKilled
	}
	return LogFailed
}

func (s logSet) addKnown(status wire.JobStatus, query rpc.LogQuery) {
	wanted := func(a wire.Attempt) bool {
		return slices.Contains(query.Stages, a.Job) && (query.Task == nil || *query.Task == a.Task)
	}
	for _, r := range status.Running {
		a := wire.Attempt{ID: r.Attempt, Job: r.Job, Task: r.Task}
		if _, kept := s[a.ID]; wanted(a) && !kept {
			s[a.ID] = Log{Attempt: a, Node: r.Node, State: LogRunning}
		}
	}
	for _, f := range status.Failures {
		a := wire.Attempt{ID: f.Attempt, Job: f.Job, Task: f.Task}
		if !wanted(a) {
			continue
		}
		log, kept := s[a.ID]
		if !kept {
			log = Log{Attempt: a, Node: f.Node, Stdout: int64(len(f.Failure.Stdout)), Stderr: int64(len(f.Failure.Stderr))}
			log.Remnant = log.Stdout+log.Stderr > 0
		}
		log.State, log.Failure = LogFailed, &f.Failure // a node takes one that hung for killed
		s[a.ID] = log
	}
}

func (s logSet) sorted(status wire.JobStatus, stages []wire.JobID) []Log {
	logs := slices.SortedFunc(maps.Values(s), func(x, y Log) int {
		a, b := x.Attempt, y.Attempt
		return cmp.Or(cmp.Compare(slices.Index(stages, a.Job), slices.Index(stages, b.Job)),
			cmp.Compare(a.Task.Kind, b.Task.Kind), cmp.Compare(a.Task.Index, b.Task.Index), a.ID.Compare(b.ID))
	})
	for i, log := range logs {
		logs[i].Task = status.TaskName(log.Attempt.Job, log.Attempt.Task)
	}
	return logs
}

// Size gives [Log.Stdout] or [Log.Stderr].
func (l Log) Size(stream rpc.Stream) int64 {
	if stream == rpc.Stdout {
		return l.Stdout
	}
	return l.Stderr
}

// ReadLog gives some of what an attempt has printed, from an offset on. The next offset lies beyond both the excerpt's
// Omitted bytes and its Data, and at the end it has neither. A node keeps the first and the last 512 KiB of each stream.
func (c *Client) ReadLog(ctx context.Context, log Log, stream rpc.Stream, offset int64) (rpc.LogExcerpt, error) {
	switch {
	case log.Remnant:
		text := log.Failure.Stderr
		if stream == rpc.Stdout {
			text = log.Failure.Stdout
		}
		return rpc.LogExcerpt{Data: []byte(text)[min(max(offset, 0), int64(len(text))):]}, nil
	case log.holder == "":
		return rpc.LogExcerpt{}, nil
	}
	excerpt, err := askNode(ctx, c, log.holder, rpc.ReadLog, rpc.LogRequest{Attempt: log.Attempt, Stream: stream, Offset: offset})
	if err != nil && ctx.Err() == nil {
		cause := wire.AsError(err)
		err = wire.Errorf(cause.Code, "cannot read what %s printed on node %s: %s", log.Task, log.Node, cause.Message).Fix("%s", cause.Remedy)
	}
	return excerpt, err
}
