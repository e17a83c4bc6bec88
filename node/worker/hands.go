package worker

import (
	"context"
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/node/replica"
	"mrnode/node/runner"
)

// process is the handle of a running attempt.
type process struct {
	kill  context.CancelFunc
	meter runner.Meter
}

// hands are the [Hands] of a real node. The core calls them with the worker's lock held.
type hands struct{ *Worker }

func (h hands) Start(job wire.Job, assignment wire.Assignment, digests []wire.Digest) {
	a := assignment.Attempt
	ctx, kill := context.WithCancel(h.ctx)
	p := &process{kill: kill}
	p.meter.Settling = func() { h.step(func() { h.core.Settling(a.ID) }) }
	h.attempts[a.ID] = p
	h.runAttempt(func() {
		defer kill()
		outcome := h.Runner.Run(ctx, job, assignment, digests, &p.meter)
		h.Logger.Debug("attempt ended", "job", a.Job, "task", a.Task, "attempt", a.ID, "ending", outcome.Ending, "elapsed", outcome.Elapsed)
		// The leader must hear of a full disk with the fault that it caused, or it would send the next task here too.
		disk := h.diskTrouble()
		h.step(func() {
			delete(h.attempts, a.ID)
			h.noteDisk(disk)
			h.tally.Ended[outcome.Ending]++
			h.core.Ended(outcome)
		})
	})
}

// runAttempt gives work to a goroutine that has run an attempt before, if one is free. Growing a new one's stack costs as much as a small task's messages.
func (w *Worker) runAttempt(work func()) {
	select {
	case w.idle <- work:
	default:
		w.group.Go(func() {
			for {
				work()
				select {
				case work = <-w.idle:
				case <-w.ctx.Done():
					return
				}
			}
		})
	}
}

func (h hands) Kill(id wire.AttemptID) { h.attempts[id].kill() }

func (h hands) Learn(news orders.JobNews) {
	if news.Job != nil {
		h.Shuffle.Configure(news.ID, news.Job.Spec.Settings)
	}
	if len(news.Sources) > 0 {
		h.Shuffle.Update(news.ID, news.Sources)
	}
	if news.Prefetch != nil {
		h.Shuffle.Prefetch(news.ID, news.Prefetch.Partitions)
	}
}

func (h hands) Copy(source wire.MapSource) {
	stream := h.stream
	h.group.Go(func() {
		err := h.Shuffle.Copy(h.ctx, source)
		h.step(func() {
			if h.stream == stream { // any other learns of it from a hello, or orders it again
				h.core.Copied(orders.Copied{Output: source.Output, OK: err == nil})
			}
		})
	})
}

func (h hands) Forget(job wire.JobID) {
	h.Shuffle.Forget(job)
	h.Runner.EndJob(job)
}

func (h hands) See(view orders.View) {
	h.Chunks.SetLayout(replica.Layout{
		Version: view.Layout, Voters: view.Voters, Standbys: view.Standbys, Keepers: view.Keepers, Others: view.Others,
		Roster: view.Roster, Retention: view.Retention, Draining: slices.Contains(view.Draining, h.Profile.ID),
	})
	h.admitted.give()
	h.newView.Raise()
}
