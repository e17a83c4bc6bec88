package sim

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// poolName picks from few enough names for jobs to meet. Users have the same ones.
func (w *world) poolName() string { return oneOf(w.dice, "ann", "bob", "cy") }

func (w *world) setting(name string, values ...string) wire.Param {
	return wire.Param{Name: name, Value: oneOf(w.dice, values...)}
}

// hastenPreemption makes the timeout short enough for a storm.
func (w *world) hastenPreemption() {
	w.order(raftfsm.Command{SetPool: &raftfsm.SetPool{Name: wire.AnyPool, Changes: []wire.Param{w.setting("preempt-after", "100ms", "1s")}}})
}

// reshare changes or removes a pool, or changes how a job is scheduled.
func (w *world) reshare() {
	switch jobs := w.ledger.acknowledged; {
	case len(jobs) > 0 && w.chance(40):
		change := oneOf(w.dice, w.setting("paused", "true", "false"), w.setting("priority", "very-low", "very-high"),
			w.setting("max-slots", "1", "all"), w.setting("pool", w.poolName()))
		w.order(raftfsm.Command{Set: &raftfsm.Set{Job: oneOf(w.dice, jobs...), Changes: []wire.Param{change}}})
	case w.chance(15):
		w.order(raftfsm.Command{RemovePool: new(w.poolName())})
	default:
		change := raftfsm.SetPool{Name: w.poolName()}
		for range 1 + w.IntN(3) {
			change.Changes = append(change.Changes, oneOf(w.dice,
				w.setting("weight", "0.1", "3"), w.setting("min", "1", "40%", "100%"), w.setting("max", "1", "50%", "all"),
				w.setting("order", "fifo", "fair"), w.setting("max-jobs", "1", "2"), w.setting("default", "true")))
		}
		w.ask(func(*reign) {
			if _, refusal := w.raft.state.Pools.With(change.Name, change.Changes, w.raft.state.Slots()); refusal != nil {
				w.reach(poolRefused)
			}
			w.order(raftfsm.Command{SetPool: &change})
		})
	}
}

// resumeJobs does what users must for their jobs to end: they undo pauses, and lift a limit on jobs that one with no node left would fill.
func (r *reign) resumeJobs() {
	state := r.w.raft.state
	for _, id := range r.w.ledger.acknowledged {
		switch job := state.Job(id); {
		case !job.Active():
		case job.Spec.Settings.Paused:
			r.w.reach(jobHeld)
			r.w.order(raftfsm.Command{Set: &raftfsm.Set{Job: id, Changes: []wire.Param{{Name: "paused", Value: "false"}}}})
		case !r.w.canRun(job) && state.Pools.Named(state.Pools.For(&job.Spec)).MaxJobs > 0:
			r.w.order(raftfsm.Command{SetPool: &raftfsm.SetPool{Name: state.Pools.For(&job.Spec), Changes: []wire.Param{{Name: "max-jobs", Value: "all"}}}})
		}
	}
}

// checkLimits checks a start against the settings that its leader knew. The job's status already counts it.
func (r *reign) checkLimits(a wire.Attempt, status wire.JobStatus) {
	if a.Task.Kind == wire.CleanupTask {
		return
	}
	w, settings := r.w, status.Settings
	w.require(!settings.Paused, FairShares, "job %s starts %s while it is paused", a.Job, a.Task)
	w.require(settings.MaxSlots == 0 || len(status.Running) <= settings.MaxSlots, FairShares, "job %s runs %d tasks", a.Job, len(status.Running))
	if pool := r.host.replica.state.Pools.Named(status.Pool); pool.Max.Amount > 0 {
		sharing := r.core.Sharing()
		use := sharing.Pools[slices.IndexFunc(sharing.Pools, func(p wire.PoolStatus) bool { return p.Name == pool.Name })]
		w.require(use.Running <= max(1, int(pool.Max.Of(sharing.Slots))), FairShares,
			"pool %s runs %d tasks, and its maximum is %s", pool.Name, use.Running, pool.Max)
	}
}

// checkPreemptions checks that a task that has been preempted twice is left alone.
func (w *world) checkPreemptions(job *raftfsm.Job, id wire.TaskID, task *raftfsm.Task) {
	times := task.Count(wire.Preempted)
	w.require(times <= 2, FairShares, "%s of job %s was preempted %d times", id, job.ID, times)
	if times == 2 {
		w.reach(preemptedTwice)
	}
}
