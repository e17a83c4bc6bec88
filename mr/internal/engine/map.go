package engine

import (
	"cmp"
	"slices"
	"sort"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/internal/stem"
	"mrnode/mr/wire/taskwire"
)

func (a *Attempt) runMap() error {
	if a.Task.MapOnly || a.stage.Reduce == nil {
		if err := a.openPart(); err != nil {
			return err
		}
		return a.mapped(a.stage.MapOnly(a, a.openFeed(nil), a.part))
	}
	partitioner, err := a.stage.partitioner(max(a.Task.Reducers, 1), a.Task.Cuts)
	if err != nil {
		return err
	}
	if err := a.openSorter(partitioner); err != nil {
		return err
	}
	defer a.sorter.Close()
	if err := a.mapped(a.stage.Map(a, a.openFeed(nil), a.sorter)); err != nil || a.Rehearsal() {
		return err
	}
	return a.sorter.Finish(a.putBlock)
}

func (a *Attempt) putBlock(partition int, block []byte) error {
	a.counts.mapOutputBytes += int64(len(block))
	a.engine.heap.keepUp()
	a.pulse.report()
	return a.host.PutBlock(partition, block)
}

// mapped judges the end of a stage's map function.
func (a *Attempt) mapped(err error) error {
	a.feed.leave()
	return cmp.Or(a.feed.err, err, a.EmitErr())
}

func (s *Shuffle) partitioner(count int, cuts [][]byte) (sorter.Partitioner, error) {
	p := sorter.Partitioner{Count: count}
	switch {
	case s.TotalOrder && len(cuts) != count-1:
		return p, errChanged("the plan has %d range cuts for %d reducers", len(cuts), count)
	case s.TotalOrder && s.decodesCuts():
		p.Func = s.ranges(cuts)
	case s.TotalOrder:
		p.Cuts = cuts
	case s.Partition != nil:
		p.Func = func(key string) int { return s.Partition(key, count) }
	case s.GroupPrefix != nil && count > 1:
		p.Func = func(key string) int { return sorter.Hash(s.GroupPrefix(key), count) }
	}
	return p, nil
}

// ranges partitions by cuts that are whole keys. A cut's whole group goes to the range that it begins.
func (s *Shuffle) ranges(encoded [][]byte) func(key string) int {
	compare, same := cmp.Compare[string], s.sameGroup()
	if s.Order != nil {
		compare = s.Order.Compare
	}
	var cuts []string
	for _, cut := range encoded {
		if len(cut) > 0 {
			cuts = append(cuts, string(cut))
		}
	}
	slices.SortFunc(cuts, compare) // the samples of several nodes are merged by their bytes
	return func(key string) int {
		return sort.Search(len(cuts), func(i int) bool { return compare(key, cuts[i]) < 0 && (same == nil || !same(key, cuts[i])) })
	}
}

func (a *Attempt) openSorter(partitioner sorter.Partitioner) (err error) {
	config := a.sorting(&a.engine.region)
	config.Partitioner = partitioner
	if a.combines() {
		config.Fold = a.stage.Fold
	}
	if a.sortsLate() && !a.Rehearsal() {
		config.Unsorted, config.Rooms = a.putBlock, &a.engine.secondRegion
		a.engine.heap.fit(heapBeside(a.Task) - a.rooms())
	}
	if a.byStems() {
		config = stem.Sorting(config)
	}
	a.sorter, err = sorter.New(config)
	return err
}

func (a *Attempt) sorting(region *sorter.Region) sorter.Config {
	size := a.Task.SortBuffer
	if a.stage.Presorts {
		size /= 2
	}
	return sorter.Config{
		Region: region, Size: size, Partitioner: sorter.Partitioner{Count: 1}, Merging: a.merging(), Pulse: a.tick,
		SpillThreshold: a.Task.SpillThreshold, CombineSpills: a.Task.CombineSpills,
		FoldPanic: func(key string, cause any) error { return ofCombiner(userError(a.atKey(key), nil, cause)) },
	}
}

// Presort serves a combiner that takes all of a map's pairs at once: fill emits them to a sorter of its own,
// and combine reads them in order, to emit others to the map's. The stage must have [Shuffle.Presorts].
// Those that are read count as the combiner's input, and those that the map's sorter is given as its output.
func (a *Attempt) Presort(fill func(*sorter.Sorter) error, combine func(*Group) error) error {
	first, err := sorter.New(a.sorting(&a.engine.secondRegion))
	if err != nil {
		return err
	}
	defer first.Close()
	if err := fill(first); err != nil || first.Err() != nil {
		return cmp.Or(first.Err(), err)
	}
	if a.feed.leave(); a.feed.err != nil || a.Task.Skipping.Trial != nil {
		return nil
	}
	sorted := run.Pull(taskwire.BlockSize, first.Finish)
	defer sorted.Close()
	group := &Group{attempt: a, merger: a.merging().Open([]run.Run{sorted}), count: &a.counts.combineInputRecords}
	err = combine(group)
	a.counts.presorted += first.Records()
	return cmp.Or(group.Err(), err)
}
