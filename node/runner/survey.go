package runner

import (
	"context"

	"mrnode/mr/wire"
	"mrnode/node/location"
)

// Survey lists some of a job's inputs as a task here would, and sums each up. None may lie in chunks. It creates nothing.
func (r *Runner) Survey(ctx context.Context, spec wire.JobSpec, inputs []int) ([]wire.Finding, error) {
	var findings []wire.Finding
	for _, i := range inputs {
		if i < 0 || i >= len(spec.Inputs) || spec.Inputs[i].Scheme.InChunks() {
			return nil, wire.Errorf(wire.Invalid, "the job has no input %d that a node could survey", i)
		}
		input, err := r.access.Load().Input(&wire.Job{Spec: spec}, i, wire.Feed{Input: i, Location: spec.Inputs[i]}, nil)
		if err != nil {
			return nil, err
		}
		listed, err := input.List(ctx, func() {})
		if err != nil {
			return nil, err
		}
		sum := location.Sum(listed)
		sum.Hidden = location.Hidden(input)
		findings = append(findings, wire.Finding{Input: i, Stamp: location.Stamp(listed), Listing: sum})
	}
	return findings, nil
}
