package shuffle

import (
	"slices"
	"sync/atomic"

	"mrnode/mr/wire"
)

// job is what this node knows and wants of one job's map output. The service's lock guards it.
type job struct {
	id         wire.JobID
	sources    []*source            // by map, and nil for one that has no output
	unsettled  map[*source]struct{} // those that may lack a segment that is wanted
	prefetch   []int                // sorted
	ahead      []int                // those of prefetch that are kept. Segments share it, so it is never changed in place
	lately     []int                // the last other list that a source lacked, shared likewise
	partitions map[int]*partition
	waiters    []*waiter
	busy       map[lane]*fetch
	paused     bool         // prefetching is, because the disk has no room for it
	received   atomic.Int64 // bytes; needs no lock

	memory   *share
	copies   int // the most nodes that are pulled from at once
	compress bool
}

// partition says why a partition's segments are kept.
type partition struct {
	opens    int
	kept     bool // for a reduce that is yet to come
	consumed bool // a reduce has finished with it, so it is not prefetched again
}

// source is the current version of one map's output.
type source struct {
	output   wire.MapOutput
	holders  []wire.NodeID
	segments []*segment // that were fetched; no two have the same partition
	own      *segment   // the output in this node's store, as last seen
	fetch    *fetch     // the one that is to bring more of it

	strikes map[wire.NodeID]int // failed tries; at maxStrikes the holder has been reported. "" stands for having none.
	cause   string              // of the latest report
	suspect bool                // a stream broke at this map, which therefore goes last in the next
}

func newJob(id wire.JobID, memory *memory) *job {
	j := &job{
		id:         id,
		unsettled:  map[*source]struct{}{},
		partitions: map[int]*partition{},
		busy:       map[lane]*fetch{},
		memory:     &share{memory: memory},
	}
	j.configure(wire.DefaultSettings())
	return j
}

func (j *job) configure(settings wire.Settings) {
	j.copies, j.compress = max(settings.ParallelCopies, 1), settings.ShuffleCompress
	j.memory.setPercent(settings.ShuffleMemory)
}

func (j *job) source(mapIndex int) *source {
	if mapIndex >= len(j.sources) {
		return nil
	}
	return j.sources[mapIndex]
}

func (j *job) all(yield func(*source) bool) {
	for _, src := range j.sources {
		if src != nil && !yield(src) {
			return
		}
	}
}

func (j *job) partition(number int) *partition {
	if j.partitions[number] == nil {
		j.partitions[number] = &partition{}
	}
	return j.partitions[number]
}

func (j *job) unsettleAll() {
	for src := range j.all {
		j.unsettled[src] = struct{}{}
	}
}

func (j *job) current(src *source) bool { return j.source(src.output.Map) == src }

// remove drops a version of a map with all that was fetched of it.
func (j *job) remove(src *source) {
	j.sources[src.output.Map] = nil
	delete(j.unsettled, src)
	if src.fetch != nil {
		src.fetch.cancel()
	}
	src.drop(func(*segment) bool { return true })
	src.disown()
}

func (j *job) wants(number int) bool {
	p := j.partitions[number]
	return p != nil && (p.kept || p.opens > 0)
}

// wantsSome looks from the end, since reduces consume partitions from the start.
func (j *job) wantsSome(seg *segment) bool {
	for _, number := range slices.Backward(seg.partitions) {
		if j.wants(number) {
			return true
		}
	}
	return false
}

func (j *job) listAhead() {
	j.ahead = slices.DeleteFunc(slices.Clone(j.prefetch), func(number int) bool { return !j.partitions[number].kept })
}

func (j *job) freeIfUnwanted(number int) {
	if j.wants(number) {
		return
	}
	for src := range j.all {
		src.drop(func(seg *segment) bool { return seg.covers(number) && !j.wantsSome(seg) })
	}
	if _, listed := slices.BinarySearch(j.prefetch, number); !listed {
		delete(j.partitions, number)
	}
}

// lacking gives the partitions to fetch next from a source, in order: those that reduces wait for, or else those to prefetch.
func (j *job) lacking(src *source) ([]int, priority) {
	var numbers []int
	for _, w := range j.waiters {
		if src.fetched(w.partition) == nil && w.needs(src.output) {
			numbers = append(numbers, w.partition)
		}
	}
	if len(numbers) > 0 {
		slices.Sort(numbers)
		return slices.Compact(numbers), awaited
	}
	if len(src.segments) == 0 {
		return j.ahead, background
	}
	for _, number := range j.ahead {
		if src.fetched(number) == nil {
			numbers = append(numbers, number)
		}
	}
	if len(numbers) > 0 && !slices.Equal(numbers, j.lately) {
		j.lately = numbers
	}
	return j.lately[:len(numbers)], background
}

// fetched gives the segment that has a partition, or nil.
func (src *source) fetched(number int) *segment {
	for _, seg := range src.segments {
		if seg.covers(number) {
			return seg
		}
	}
	return nil
}

func (src *source) drop(chosen func(*segment) bool) {
	src.segments = slices.DeleteFunc(src.segments, func(seg *segment) bool {
		dropped := chosen(seg)
		if dropped {
			seg.release()
		}
		return dropped
	})
}

func (src *source) disown() {
	if src.own != nil {
		src.own.release()
		src.own = nil
	}
}

func (src *source) pardon() { src.strikes = nil }

func (src *source) failed(holder wire.NodeID) bool { return src.strikes[holder] >= maxStrikes }

// exhausted reports whether there is nobody left to ask, and that has been reported.
func (src *source) exhausted() bool {
	if len(src.holders) == 0 {
		return src.failed("")
	}
	return !slices.ContainsFunc(src.holders, func(holder wire.NodeID) bool { return !src.failed(holder) })
}
