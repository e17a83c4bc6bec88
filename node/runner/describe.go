package runner

import (
	"context"
	"math/rand/v2"

	"mrnode/mr/wire"
	"mrnode/node/taskproc"
)

// Describe asks the program of a job that has not been submitted for its blueprint.
func (r *Runner) Describe(ctx context.Context, job wire.Job) (wire.Blueprint, error) {
	t := &attempt{runner: r, job: job, meter: new(Meter)}
	t.Attempt = wire.Attempt{ID: wire.AttemptID{Seq: rand.Uint64()}, Job: job.ID, Task: wire.TaskID{Kind: wire.PlanTask}}
	if t.cache = r.begin(job.ID); t.cache == nil {
		return wire.Blueprint{}, wire.Errorf(wire.Unavailable, "node %s is stopping", r.config.Name)
	}
	defer r.running.Done()
	task := t.task(wire.Plan{}, &detail{})
	task.Describe = true
	report, err := t.execute(ctx, taskproc.Attempt{Task: task})
	if err != nil {
		ending, failure := judge(err, "")
		code := wire.Invalid
		if ending == wire.Faulted {
			code = wire.DiskFault
		}
		return wire.Blueprint{}, wire.Errorf(code, "%s", failure.Message).Fix("%s", failure.Remedy)
	}
	return report.Result.Blueprint, nil
}
