package runner

import (
	"context"
	"errors"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/taskproc"
)

// A user waits for Describe, so it takes no slot. These keep it from becoming a way around the slots.
const (
	maxDescribing = 2
	describeTime  = 20 * time.Second
)

// Describe asks the program of a job that has not been submitted for its blueprint, and leaves its process for
// the job's first task. The error has the code [wire.Invalid] if the program is at fault, and otherwise this node is.
func (r *Runner) Describe(ctx context.Context, job wire.Job) (wire.Blueprint, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !r.begin() {
		return wire.Blueprint{}, wire.Errorf(wire.Unavailable, "node %s is stopping", r.config.Name)
	}
	defer r.running.Done()
	defer context.AfterFunc(r.open, cancel)()

	// Nothing is cached under the job, whose payload may yet be sent anew.
	job.Root = job.ID
	t := &attempt{runner: r, job: &job, cache: newJobCache(), meter: new(Meter)}
	t.Attempt = wire.Attempt{Job: job.ID, Task: wire.TaskID{Kind: wire.PlanTask}}
	blueprint, err := t.describe(ctx)
	switch {
	case err == nil:
		return blueprint, nil
	case ctx.Err() != nil:
		return blueprint, wire.Errorf(wire.Unavailable, "node %s was stopped while it asked the program what it does", r.config.Name)
	}
	ending, failure := judge(err, "")
	if ending == wire.Faulted {
		return blueprint, wire.Errorf(wire.Unavailable, "on node %s: %s", r.config.Name, failure.Message).Fix("%s", failure.Remedy)
	}
	refusal := wire.Errorf(wire.Invalid, "%s", failure.Message).Fix("%s", failure.Remedy)
	if !strings.HasSuffix(failure.Message, failure.Detail) {
		refusal.Message += "\n" + failure.Detail
	}
	return blueprint, refusal
}

func (t *attempt) describe(ctx context.Context) (wire.Blueprint, error) {
	task, err := t.unplannedTask(0)
	if err != nil {
		return wire.Blueprint{}, err
	}
	task.Describe = true
	if _, err := t.program(ctx); err != nil { // which takes as long as the job's files are large
		return wire.Blueprint{}, err
	}
	select {
	case t.runner.describing <- struct{}{}:
		defer func() { <-t.runner.describing }()
	case <-time.After(describeTime):
		return wire.Blueprint{}, errors.New("too many jobs are being submitted at once")
	case <-ctx.Done():
		return wire.Blueprint{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	report, err := t.execute(ctx, taskproc.Attempt{Task: task, Aside: true, Unlogged: true})
	if errors.Is(err, context.DeadlineExceeded) {
		err = blame(wire.Failed, wire.Errorf(wire.Invalid, "program %q did not say what it does within %v", t.job.Spec.Name, describeTime).
			Fix("Leave slow work to its tasks."))
	}
	return report.Result.Blueprint, err
}
