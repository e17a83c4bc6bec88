package sorter

import (
	"sort"

	"mrnode/mr/internal/run"
)

// drain writes the buffer's records as a run. The buffer must be reset before it takes more.
func (b *buffer) drain(p *Partitioner, pulse func(), w *run.Writer) error {
	n := len(b.entries) - 1 + b.singles
	// The scratch space is where the singles' items are, and is not written until those are listed.
	space := b.region[(b.singlesEnd()+itemSize-1)&^(itemSize-1):]
	items, values := carve[item](space[:n*itemSize]), space[n*itemSize:]
	sorter := radixSort{buffer: b, items: items, scratch: b.singleItems(n), pulse: pulse}
	ends, err := sorter.sortInto(p)
	if err != nil {
		return err
	}
	if b.logged() {
		b.layOut(values, pulse)
	}

	start := 0
	for partition, end := range ends {
		w.SetPartition(partition)
		for ; start < int(end) && w.Err() == nil; start += lookAhead {
			b.prefetchKeys(items[min(start+2*lookAhead, n):min(start+3*lookAhead, n)])
			b.prefetchValues(items[min(start+lookAhead, n):min(start+2*lookAhead, n)], values)
			b.write(w, items[start:min(start+lookAhead, int(end))], values)
			pulse()
		}
		start = int(end)
	}
	return w.Close()
}

// list fills items with the entries and then the singles.
func (b *buffer) list(items []item) {
	entries := b.entries[1:]
	for i := range entries {
		items[i] = b.item(entries[i].at, entries[i].size)
	}
	b.listSingles(items[len(entries):])
}

// sortInto orders all entries and singles by partition and key, and returns where each partition ends.
func (r *radixSort) sortInto(p *Partitioner) ([]uint32, error) {
	b, ends, sortRange := r.buffer, make([]uint32, p.Count), r.sort
	if p.order != nil {
		byOrder := newCompareSort(b, p.order, r.pulse)
		sortRange = func(start, end int) {
			r.sort(start, end)
			byOrder.sort(r.items[start:end], r.scratch[start:end])
		}
	}
	var l lender
	if b.list(r.items); p.ranges() {
		sortRange(0, len(r.items))
		start := 0
		for partition := range ends {
			start += sort.Search(len(r.items)-start, func(i int) bool {
				return partition < min(len(p.Cuts), p.Count-1) && !p.below(b.keyOf(r.items[start+i]), partition, &l)
			})
			ends[partition] = uint32(start)
		}
		return ends, nil
	}

	for i, it := range r.items {
		partition, err := p.of(b.keyOf(it), &l)
		if err != nil {
			return nil, err
		}
		r.scratch[i] = item{run.Prefix(partition), it.at, it.size} // until the item is in its partition
		if ends[partition]++; i%batchSize == 0 {
			r.pulse()
		}
	}
	startsFromCounts(ends)
	for _, it := range r.scratch {
		r.items[ends[it.prefix]] = b.item(it.at, it.size)
		ends[it.prefix]++
	}
	start := 0
	for _, end := range ends {
		sortRange(start, int(end))
		start = int(end)
	}
	return ends, nil
}
