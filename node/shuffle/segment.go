package shuffle

import (
	"slices"
	"sync"
	"sync/atomic"

	"mrnode/store"
)

// segmentSize is the size at which a segment takes no further partition. Small partitions share
// one, so that what is kept about them grows with their bytes and not with their number.
const segmentSize = pageSize

// segment is some partitions of one map's output. Its blocks are in memory, in a spill, or in the map's own output here.
type segment struct {
	partitions []int // sorted, and shared with other segments; nil for the map's own output, which has all
	blocks     []store.Block
	refs       atomic.Int32 // the cache's and those of inputs

	buffer *buffer

	stored *store.Output
	first  int    // the number in stored of the first block
	spill  *spill // set if stored is one

	// Reduces go through the partitions in order, so a bundle from the store serves many in a row.
	mu       sync.Mutex
	recent   *buffer
	recentAt int
}

// spill is the segments of one map that did not fit in memory. They share an output, so that small ones are packed.
type spill struct{ segments atomic.Int32 }

func newSegment(partitions []int, blocks []store.Block) *segment {
	seg := &segment{partitions: partitions, blocks: blocks}
	seg.refs.Store(1)
	return seg
}

func (seg *segment) covers(partition int) bool {
	if partition < seg.partitions[0] || partition > seg.partitions[len(seg.partitions)-1] {
		return false
	}
	_, found := slices.BinarySearch(seg.partitions, partition)
	return found
}

func sizeOf(blocks []store.Block) (size int64) {
	for _, block := range blocks {
		size += int64(block.Size)
	}
	return size
}

// offsetOf says where block i starts in the segment's buffer, if it has one.
func (seg *segment) offsetOf(i int) int64 {
	if seg.buffer == nil {
		return 0
	}
	return sizeOf(seg.blocks[:i])
}

// read returns block i, which starts at offset. It is valid while the segment is and buf does not change.
func (seg *segment) read(i int, offset int64, buf *[]byte) (block []byte, err error) {
	if seg.stored == nil {
		return seg.buffer.view(offset, int(seg.blocks[i].Size), buf), nil
	}
	if block, err = seg.stored.Read(seg.first+i, *buf); err == nil {
		*buf = block
	}
	return block, err
}

// lendTiny calls use with a partition's block, if it has one. That is block i, or lies in it if it is a bundle.
func (seg *segment) lendTiny(i, partition int, memory *share, buf *[]byte, use func([]byte)) (err error) {
	seg.mu.Lock()
	defer seg.mu.Unlock()
	var data []byte
	listed := seg.blocks[i]
	if seg.recent != nil && seg.recentAt == i {
		data = seg.recent.view(0, int(listed.Size), buf)
	} else if data, err = seg.read(i, seg.offsetOf(i), buf); err != nil {
		return err
	} else if seg.stored != nil && listed.Bundled() {
		seg.recent.free()
		if seg.recent, seg.recentAt = memory.allocate(int64(len(data))), i; seg.recent != nil {
			seg.recent.write(data)
		}
	}
	found := true
	if listed.Bundled() {
		data, found = listed.Open(data).Find(partition)
	}
	if found {
		use(data)
	}
	return nil
}

// release gives up a reference. It never blocks.
func (seg *segment) release() {
	if seg.refs.Add(-1) > 0 {
		return
	}
	seg.buffer.free()
	seg.recent.free()
	if seg.spill != nil && seg.spill.segments.Add(-1) == 0 && seg.stored != nil {
		go seg.stored.Release()
	}
}

// divide makes the segments for some partitions, whose blocks are listed.
func divide(partitions []int, blocks []store.Block) (segments []*segment) {
	for len(partitions) > 0 {
		taken, size := 0, int64(0)
		// A segment ends with a block that none after it shares a partition with.
		for taken < len(blocks) && (size < segmentSize || blocks[taken].Partition == blocks[taken-1].Last) {
			taken, size = taken+1, size+int64(blocks[taken].Size)
		}
		covered := len(partitions)
		if taken < len(blocks) {
			covered, _ = slices.BinarySearch(partitions, int(blocks[taken].Partition))
		}
		segments = append(segments, newSegment(partitions[:covered], blocks[:taken]))
		partitions, blocks = partitions[covered:], blocks[taken:]
	}
	return segments
}

// receiveSegments reads the answer to a want.
func (s *Service) receiveSegments(r *reply, w want, memory *share) ([]*segment, error) {
	blocks, err := r.header(w)
	if err != nil {
		return nil, err
	}
	segments := divide(w.Partitions, blocks)
	overflow, spilled := new(spill), 0
	for _, seg := range segments {
		if len(seg.blocks) == 0 {
			continue
		}
		if seg.buffer = memory.allocate(sizeOf(seg.blocks)); seg.buffer == nil {
			seg.spill, seg.first = overflow, spilled
			overflow.segments.Add(1)
			spilled += len(seg.blocks)
		}
	}
	if err = s.fill(r, w, blocks, segments, spilled > 0); err != nil {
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
	rest, filled := segments, 0
	err = r.blocks(blocks, func(block store.Block, data []byte) error {
		if filled == len(rest[0].blocks) {
			rest, filled = rest[1:], 0
		}
		if filled++; rest[0].buffer == nil {
			return writer.Copy(block, data)
		}
		rest[0].buffer.write(data)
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
