package coordinator

import (
	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// Detail describes the pipeline that a job is a stage of, with its timeline.
func (c *Core) Detail(id wire.JobID) (wire.JobDetail, error) {
	status, err := c.Status(id)
	if err != nil {
		return wire.JobDetail{}, err
	}
	root := c.state.Job(status.ID)
	detail := wire.JobDetail{Status: status, Params: root.Spec.Params, Timeline: root.Timeline.Clone()}
	for _, stage := range c.state.Pipeline(root) {
		j := c.job(stage.ID)
		for _, kind := range []wire.TaskKind{wire.MapTask, wire.ReduceTask} {
			if step := &stage.Steps[kind]; step.Total > 0 {
				detail.Steps = append(detail.Steps, wire.StepPace{
					Stage: stage.ID, Kind: kind, Phase: phase(stage, j, kind), Attempts: step.Pace.Attempts, Bytes: step.Pace.Bytes, Time: step.Pace.Time,
				})
			}
		}
		if j != nil {
			c.addRunning(&detail, j)
		}
	}
	return detail, nil
}

func (c *Core) addRunning(detail *wire.JobDetail, j *job) {
	for _, a := range j.attempts {
		if a.killed {
			continue
		}
		soFar := wire.Outcome{Attempt: a.Attempt, Node: a.node.id, Elapsed: c.now.Sub(a.slot.Began), InputBytes: a.progress.Total}
		detail.Running = append(detail.Running, wire.LiveSpan{Span: c.state.Span(soFar, c.now.UnixNano()), Fraction: a.fraction()})
		if a.Task.Kind == wire.ReduceTask {
			detail.Timeline.NotePartition(j.ID, j.Steps[wire.ReduceTask].Total, wire.Heavy{Partition: a.Task.Index, Bytes: a.progress.Total})
		}
	}
}

// witness tells the timeline of an attempt whose outcome will not enter the log.
func (c *Core) witness(a *attempt, ending wire.Ending) {
	if a == nil || a.job == nil {
		return
	}
	if a.killed || ending == wire.Succeeded {
		ending = wire.Killed // however far it came, its work is not used
	}
	c.proposeAtLeisure(raftfsm.Command{Witness: &raftfsm.Witness{Attempt: a.Attempt, Node: a.node.id, Ending: ending, Bytes: a.progress.Total}})
}
