package shuffle

import (
	"fmt"
	"io"
	"os"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

const (
	// sheavesAbove is the number of maps above which the tiny runs of neighbours go to the task as one.
	sheavesAbove = 64
	// keptTiny bounds the tiny blocks that an input keeps from measuring them. It reads the rest again.
	keptTiny = 1 << 20
)

// part is one map's blocks for an input, or the bundle that may have its block.
type part struct {
	source   *source
	segment  *segment
	from, to int
}

// run is what the task sees as one: a part, or a sheaf of tiny ones.
type run struct {
	taskwire.Run
	parts []part
	tiny  bool
	kept  []byte // the block of a tiny run

	read   int // blocks
	offset int64
}

func (in *Input) isTiny(p part) bool {
	first := p.segment.blocks[p.from]
	return first.Bundled() || in.sheaves && p.to-p.from == 1 && first.Size <= taskwire.TinyBlock
}

// arrange makes the parts into runs. These depend on the maps' output alone, and not on how it is held here.
func (in *Input) arrange(pulse func()) error {
	var block []byte
	for parts, kept := in.parts, 0; len(parts) > 0; {
		r := run{parts: parts[:1], tiny: in.isTiny(parts[0])}
		if p := parts[0]; !r.tiny {
			r.offset = p.segment.offsetOf(p.from)
			for _, b := range p.segment.blocks[p.from:p.to] {
				r.Blocks, r.Bytes, r.Largest = r.Blocks+1, r.Bytes+int64(b.Size), max(r.Largest, int64(b.Size))
			}
		} else {
			var err error
			if block, r.parts, err = in.bind(block[:0], parts); err != nil {
				return err
			}
			r.Blocks, r.Bytes, r.Largest = 1, int64(len(block)), int64(len(block))
			if kept += len(block); kept <= keptTiny {
				r.kept = slices.Clone(block)
			}
			pulse()
		}
		if parts = parts[len(r.parts):]; r.Bytes > 0 {
			in.runs = append(in.runs, r)
		}
	}
	return nil
}

// bind makes the block of the tiny run that starts with the first of parts, and says which it took.
func (in *Input) bind(block []byte, parts []part) (_ []byte, taken []part, err error) {
	add := func(tiny []byte) { block = append(block, tiny...) }
	if in.sheaves {
		add = func(tiny []byte) { block = taskwire.AppendToSheaf(block, tiny) }
	} else {
		parts = parts[:1]
	}
	n := 0
	for ; n < len(parts) && in.isTiny(parts[n]) && len(block) < taskwire.SheafSize; n++ {
		if err := parts[n].segment.lendTiny(parts[n].from, in.partition, in.job.memory, &in.buf, add); err != nil {
			return nil, nil, in.lose(parts[n], err)
		}
	}
	return block, parts[:n], nil
}

// Runs describes the partition's runs, in map order.
func (in *Input) Runs() []taskwire.Run {
	in.mu.Lock()
	defer in.mu.Unlock()
	runs := make([]taskwire.Run, len(in.runs))
	for i, r := range in.runs {
		runs[i] = r.Run
	}
	return runs
}

// Next gives a run's next block, checked and valid until the next call, or [io.EOF] after the last.
// If a stored block is bad it fails with [ErrStarved], and a later Open fetches the map again.
func (in *Input) Next(number int) (block []byte, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil, os.ErrClosed
	}
	if number < 0 || number >= len(in.runs) {
		return nil, wire.Errorf(wire.Invalid, "there is no run %d among %d", number, len(in.runs))
	}
	r := &in.runs[number]
	switch p := r.parts[0]; {
	case r.read == r.Blocks:
		return nil, io.EOF
	case r.kept != nil:
		block = r.kept
	case r.tiny:
		block, _, err = in.bind(make([]byte, 0, r.Bytes), r.parts)
	default:
		if block, err = p.segment.read(p.from+r.read, r.offset, &in.buf); err != nil {
			err = in.lose(p, err)
		}
	}
	if err == nil {
		r.read, r.offset = r.read+1, r.offset+int64(len(block))
	}
	return block, err
}

// lose forgets a segment that could not be read, and gives the error for the reduce.
// Only a holder's own output is reported: a copy is simply fetched again.
func (in *Input) lose(p part, cause error) error {
	s, j, src := in.service, in.job, p.source
	s.mu.Lock()
	if j.current(src) {
		if p.segment.spill == nil && slices.Contains(src.holders, s.config.Self) {
			s.strike(src, s.config.Self, maxStrikes, cause)
		}
		src.drop(func(seg *segment) bool { return seg.stored == p.segment.stored })
		j.unsettled[src] = struct{}{}
		s.advance(j)
	}
	reported := s.reported
	s.mu.Unlock()
	<-reported
	return fmt.Errorf("%w: %v", ErrStarved, cause) //nolint:errorlint // the store's code must not pass for the reduce's
}
