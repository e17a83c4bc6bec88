package coordinator

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// pipelineSummary describes a root as the sum of its stages, and each of those if it has several.
func (c *Core) pipelineSummary(root *raftfsm.Job) (wire.JobStatus, []wire.StageStatus) {
	whole := c.summary(root)
	if len(root.Earlier) == 0 {
		return whole, nil
	}
	whole.Maps, whole.Reduces = wire.PhaseStatus{}, wire.PhaseStatus{}
	stages := c.state.Pipeline(root)
	share := 1 / float64(len(stages)) // how large a stage is shows only once those before it are done
	var list []wire.StageStatus
	for _, logged := range stages {
		own := c.summary(logged)
		if own.Reduces.Total == 0 {
			own.Reduces.Fraction = own.Maps.Fraction
		}
		addPhase(&whole.Maps, own.Maps, share)
		addPhase(&whole.Reduces, own.Reduces, share)
		if whole.State == wire.JobQueued && own.State != wire.JobQueued {
			whole.State = wire.JobRunning
		}
		whole.Waiting, whole.Backlog = cmp.Or(whole.Waiting, own.Waiting), cmp.Or(whole.Backlog, own.Backlog)
		whole.Awaited = slices.Compact(slices.Sorted(slices.Values(slices.Concat(whole.Awaited, own.Awaited))))

		stage := wire.StageStatus{Job: logged.ID, Name: logged.Stage.Title(), State: own.State, Maps: own.Maps, Reduces: own.Reduces}
		for _, source := range logged.Stage.Sources {
			if source.Earlier && !slices.Contains(stage.After, list[source.Stage].Name) {
				stage.After = append(stage.After, list[source.Stage].Name)
			}
		}
		list = append(list, stage)
	}
	if whole.Maps.Running+whole.Reduces.Running > 0 && whole.Waiting != "" {
		whole.Waiting, whole.Backlog = "", cmp.Or(whole.Backlog, "a stage waits for "+whole.Waiting)
	}
	return whole, list
}

func addPhase(sum *wire.PhaseStatus, phase wire.PhaseStatus, share float64) {
	sum.Total += phase.Total
	sum.Running += phase.Running
	sum.Done += phase.Done
	sum.Failed += phase.Failed
	sum.Killed += phase.Killed
	sum.Fraction = min(1, sum.Fraction+phase.Fraction*share)
}
