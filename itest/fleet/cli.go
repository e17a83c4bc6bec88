package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// CLI runs mrnode commands, untouched by the MRNODE_ variables of whoever runs it.
// With no Addrs, give "run" the flag --local: this machine may have a node of its own.
type CLI struct {
	Mrnode string
	Addrs  []string
	Token  string
	Prefix []string // as for a [Node]
}

// Command prepares a command. When ctx ends it gets an interrupt, and some seconds to clean up.
func (c CLI) Command(ctx context.Context, args ...string) *exec.Cmd {
	line := slices.Concat(c.Prefix, []string{c.Mrnode}, args)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "MRNODE_DIR=", "MRNODE_TOKEN_FILE=", "MRNODE_ADDR="+strings.Join(c.Addrs, ","), "MRNODE_TOKEN="+c.Token)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Run gives a command's standard output, also if it fails. An error wraps its [exec.ExitError] and quotes its standard error.
func (c CLI) Run(ctx context.Context, args ...string) (string, error) {
	cmd := c.Command(ctx, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("mrnode %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}

// Submit is "run --detach", and gives the job's ID.
func (c CLI) Submit(ctx context.Context, args ...string) (string, error) {
	id, err := c.Run(ctx, append([]string{"run", "--detach"}, args...)...)
	return strings.TrimSpace(id), err
}

// NodeInfo is a row of "nodes --json".
type NodeInfo struct {
	Name, ID, Addr, State, Role string
	Slots, Running              int
	Drained                     bool
	Notes                       []string
}

// JobInfo is "status --json". A row of "jobs --json" has no counters or attempts.
type JobInfo struct {
	ID, Name, State, Waiting string
	Maps, Reduces            struct{ Total, Running, Done int }
	Error                    struct{ Message, Remedy string }
	Retryable, Uncollected   bool
	Counters                 map[string]map[string]int64
	Running, Failures        []AttemptInfo
}

// AttemptInfo is a running or a failed attempt.
type AttemptInfo struct {
	Task, Attempt, Node string
	Message             string // why it failed
}

// Ended reports whether the job will do no more unless it is retried.
func (j JobInfo) Ended() bool { return j.State != "queued" && j.State != "running" }

// Nodes lists the nodes. With no leader it gives both one node's view and an error.
func (c CLI) Nodes(ctx context.Context) ([]NodeInfo, error) {
	return query[[]NodeInfo](ctx, c, "nodes")
}

// Jobs lists the jobs.
func (c CLI) Jobs(ctx context.Context) ([]JobInfo, error) { return query[[]JobInfo](ctx, c, "jobs") }

// Status describes a job.
func (c CLI) Status(ctx context.Context, job string) (JobInfo, error) {
	return query[JobInfo](ctx, c, "status", job)
}

// Await waits until a job is as wanted. It fails at once if the job ends without that.
func (c CLI) Await(ctx context.Context, job string, wanted func(JobInfo) bool) (info JobInfo, err error) {
	err = Until(ctx, func() (err error) {
		if info, err = c.Status(ctx, job); err != nil || wanted(info) {
			return err
		}
		if info.Ended() {
			return final{fmt.Errorf("job %s ended before it was as wanted: %+v", job, info)}
		}
		return fmt.Errorf("job %s is not as wanted: %+v", job, info)
	})
	return info, err
}

func query[T any](ctx context.Context, c CLI, args ...string) (result T, err error) {
	stdout, err := c.Run(ctx, append(args, "--json")...)
	if err == nil || stdout != "" {
		err = errors.Join(err, json.Unmarshal([]byte(stdout), &result))
	}
	return result, err
}
