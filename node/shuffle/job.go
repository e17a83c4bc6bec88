package shuffle

import (
	"slices"
	"sync/atomic"

	"mrnode/mr/wire"
)

// job is what this node knows and wants of one job's map output. The service's lock guards it.
type job struct {
	id         wire.JobID
	sources    map[int]*source      // by map
	unsettled  map[*source]struct{} // those that may lack a segment that is wanted
	prefetch   []int                // sorted
	partitions map[int]*partition
	waiters    []*waiter
	busy       map[lane]bool
	paused     bool         // prefetching is, because the disk has no room for it
	received   atomic.Int64 // bytes; needs no lock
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
	segments map[int]*segment // by partition
	fetch    *fetch           // the one that is to bring more of it

	strikes map[wire.NodeID]int // failed tries; at maxStrikes the holder has been reported. "" stands for having none.
	cause   string              // of the latest report
	suspect bool                // a stream broke at this map, which therefore goes last in the next
}

func newJob(id wire.JobID) *job {
	return &job{
		id:         id,
		sources:    map[int]*source{},
		unsettled:  map[*source]struct{}{},
		partitions: map[int]*partition{},
		busy:       map[lane]bool{},
	}
}

func (j *job) partition(number int) *partition {
	if j.partitions[number] == nil {
		j.partitions[number] = &partition{}
	}
	return j.partitions[number]
}

func (j *job) unsettleAll() {
	for _, src := range j.sources {
		j.unsettled[src] = struct{}{}
	}
}

func (j *job) current(src *source) bool { return j.sources[src.output.Map] == src }

// remove drops a version of a map with all that was fetched of it.
func (j *job) remove(src *source) {
	delete(j.sources, src.output.Map)
	delete(j.unsettled, src)
	if src.fetch != nil {
		src.fetch.cancel()
	}
	for number := range src.segments {
		src.drop(number)
	}
}

func (j *job) wants(number int) bool {
	p := j.partitions[number]
	return p != nil && (p.kept || p.opens > 0)
}

func (j *job) freeIfUnwanted(number int) {
	if j.wants(number) {
		return
	}
	for _, src := range j.sources {
		src.drop(number)
	}
	if _, listed := slices.BinarySearch(j.prefetch, number); !listed {
		delete(j.partitions, number)
	}
}

// lacking gives the partitions to fetch next from a source, in order: those that reduces wait for, or else those to prefetch.
func (j *job) lacking(src *source) ([]int, priority) {
	var numbers []int
	for _, w := range j.waiters {
		if src.segments[w.partition] == nil && w.needs(src.output) {
			numbers = append(numbers, w.partition)
		}
	}
	if len(numbers) > 0 {
		slices.Sort(numbers)
		return slices.Compact(numbers), awaited
	}
	for _, number := range j.prefetch {
		if src.segments[number] == nil && j.partitions[number].kept {
			numbers = append(numbers, number)
		}
	}
	return numbers, background
}

func (src *source) drop(number int) {
	if seg := src.segments[number]; seg != nil {
		delete(src.segments, number)
		seg.release()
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
