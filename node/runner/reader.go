package runner

import (
	"context"
	"os"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
)

// spanReader opens the files of one task, which may come from several of the job's inputs.
type spanReader struct {
	ctx     context.Context
	attempt *attempt
	spans   []span

	input  location.Input // the one that was read last
	index  int
	scheme wire.Scheme
}

func (r *spanReader) open(piece int, offset int64) (*os.File, taskwire.Extent, error) {
	f := r.spans[piece].file
	if r.input == nil || r.index != f.Input {
		if err := r.close(); err != nil {
			return nil, taskwire.Extent{}, err
		}
		t := r.attempt
		input, err := t.runner.access.Input(t.job, f.Input, t)
		if err != nil {
			return nil, taskwire.Extent{}, ofLocation(err)
		}
		r.input, r.index, r.scheme = input, f.Input, t.job.Spec.Inputs[f.Input].Scheme
	}
	file, extent, err := r.input.Open(r.ctx, f, offset)
	return file, extent, ofLocation(err)
}

func (r *spanReader) close() error {
	if r.input == nil {
		return nil
	}
	input := r.input
	r.input = nil
	return ofLocation(input.Close())
}
