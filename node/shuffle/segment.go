package shuffle

import (
	"slices"
	"sync/atomic"

	"mrnode/store"
)

// segment is one partition of one map's output. Its blocks are in memory, in a spill, or in the map's own output here.
type segment struct {
	blocks []store.Block
	refs   atomic.Int32 // the cache's and those of inputs

	buffer *buffer

	stored *store.Output
	first  int    // the number in stored of the first block
	spill  *spill // set if stored is one
}

// spill is the segments of one map that did not fit in memory. They share an output, so that tiny ones are packed.
type spill struct{ segments atomic.Int32 }

func newSegment(blocks []store.Block) *segment {
	seg := &segment{blocks: blocks}
	seg.refs.Store(1)
	return seg
}

// localSegment reads a partition in place.
func localSegment(output *store.Output, partition int) *segment {
	from, to := store.Span(output.Blocks(), partition)
	seg := newSegment(output.Blocks()[from:to])
	seg.stored, seg.first = output, from
	return seg
}

func (seg *segment) size() (size int64) {
	for _, block := range seg.blocks {
		size += int64(block.Size)
	}
	return size
}

// read returns block i, which starts at offset, in buf if that is large enough.
func (seg *segment) read(i int, offset int64, buf []byte) ([]byte, error) {
	if seg.stored != nil {
		return seg.stored.Read(seg.first+i, buf)
	}
	size := int(seg.blocks[i].Size)
	buf = slices.Grow(buf[:0], size)[:size]
	seg.buffer.readAt(buf, offset)
	return buf, nil
}

// release gives up a reference. It never blocks.
func (seg *segment) release() {
	if seg.refs.Add(-1) > 0 {
		return
	}
	if seg.buffer != nil {
		seg.buffer.free()
	}
	if seg.spill != nil && seg.spill.segments.Add(-1) == 0 && seg.stored != nil {
		go seg.stored.Release()
	}
}

// receiveSegments reads the answer to a want, and gives a segment for each of its partitions.
func (s *Service) receiveSegments(r *reply, w want) ([]*segment, error) {
	blocks, err := r.header(w)
	if err != nil {
		return nil, err
	}
	segments := make([]*segment, len(w.Partitions))
	overflow, spilled, listed := new(spill), 0, 0
	for i, partition := range w.Partitions {
		from, to := store.Span(blocks, partition)
		seg := newSegment(blocks[from:to])
		segments[i], listed = seg, listed+to-from
		if from == to {
			continue
		}
		if seg.buffer = s.memory.allocate(seg.size()); seg.buffer == nil {
			seg.spill, seg.first = overflow, spilled
			overflow.segments.Add(1)
			spilled += to - from
		}
	}
	if listed != len(blocks) {
		err = errFraming
	} else {
		err = s.fill(r, w, blocks, segments, spilled > 0)
	}
	if err != nil {
		for _, seg := range segments {
			seg.release()
		}
		return nil, err
	}
	return segments, nil
}

// fill reads blocks into the segments that have been laid out for them.
func (s *Service) fill(r *reply, w want, blocks []store.Block, segments []*segment, spills bool) (err error) {
	var writer *store.MapWriter
	if spills {
		if writer, err = s.config.Store.CreateMap(w.Output.Job, w.Output.Map); err != nil {
			return storeError{err}
		}
		defer writer.Abort()
	}
	err = r.blocks(blocks, func(block store.Block, data []byte) error {
		i, _ := slices.BinarySearch(w.Partitions, int(block.Partition))
		if segments[i].buffer == nil {
			return writer.Put(int(block.Partition), data)
		}
		segments[i].buffer.write(data)
		return nil
	})
	if err != nil || !spills {
		return err
	}
	output, err := writer.Spill()
	if err != nil {
		return storeError{err}
	}
	for _, seg := range segments {
		if seg.spill != nil {
			seg.stored = output
		}
	}
	return nil
}
