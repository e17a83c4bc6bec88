package runner

import (
	"context"
	"os"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
)

// smallFile is the size up to which copying a file to the task costs less than a round trip for its descriptor.
const smallFile = 64 << 10

// spanReader opens the files of one task, which may come from several of the job's inputs.
type spanReader struct {
	ctx     context.Context
	attempt *attempt
	spans   []span

	input  location.Input // the one that was read last
	index  int
	scheme wire.Scheme

	content []byte // of the small file that was read last
}

func (r *spanReader) open(piece int, offset int64) (*os.File, taskwire.Extent, error) {
	f := r.spans[piece].file
	if err := r.turnTo(f); err != nil {
		return nil, taskwire.Extent{}, err
	}
	file, extent, err := r.input.Open(r.ctx, f, offset)
	// Evicting would write out what may have been fetched, or be an earlier stage's, and need never reach the disk.
	_, remote := r.input.(location.Remote)
	extent.Evict = r.attempt.evicts && !remote && r.attempt.feeds[f.Feed].Input >= 0
	return file, extent, ofLocation(err)
}

func (r *spanReader) read(piece int) ([]byte, error) {
	f := r.spans[piece].file
	if err := r.turnTo(f); err != nil {
		return nil, err
	}
	r.content = slices.Grow(r.content[:0], int(f.Size))[:f.Size]
	err := location.ReadWhole(r.ctx, r.input, f, r.content)
	if wire.HasCode(err, wire.DiskFault) {
		return nil, err
	}
	return r.content, ofLocation(err)
}

// turnTo makes the input of f the current one.
func (r *spanReader) turnTo(f location.File) error {
	if r.input == nil || r.index != f.Feed {
		if err := r.close(); err != nil {
			return err
		}
		t := r.attempt
		input, err := t.runner.access.Load().Input(t.job, f.Feed, t.feeds[f.Feed], t)
		if err != nil {
			return ofLocation(err)
		}
		r.input, r.index, r.scheme = input, f.Feed, t.feeds[f.Feed].Location.Scheme
		if remote, ok := input.(location.Remote); ok {
			for _, s := range r.spans {
				if s.file.Feed == f.Feed && s.length > 0 {
					remote.Expect(s.file, s.offset, s.length)
				}
			}
		}
	}
	return nil
}

func (r *spanReader) close() error {
	if r.input == nil {
		return nil
	}
	input := r.input
	r.input = nil
	return ofLocation(input.Close())
}
