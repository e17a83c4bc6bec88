package sorter

import (
	"encoding/binary"
	"slices"
	"sort"

	"mrnode/mr/internal/run"
)

// drain writes the buffer's records as a run. The buffer must be reset before it takes more.
func (b *buffer) drain(p *Partitioner, pulse func(), w *run.Writer) error {
	n := len(b.entries) - 1 + b.singles
	space := b.region[(b.singlesEnd()+itemSize-1)&^(itemSize-1) : b.arena]
	items := carve[item](space[:2*n*itemSize])
	sorter := radixSort{buffer: b, items: items[:n], scratch: items[n:], pulse: pulse}
	ends, err := sorter.sortInto(p)
	if err != nil {
		return err
	}
	values := space[2*n*itemSize:]
	if b.fold == nil && b.stride > 0 {
		b.layOut(values, pulse)
	}

	start := 0
	for partition, end := range ends {
		w.SetPartition(partition)
		for batch := range slices.Chunk(items[start:end], batchSize) {
			if b.write(w, batch, values); w.Err() != nil {
				return w.Err()
			}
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
	if p.ranges() {
		b.list(r.items)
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

	b.list(r.scratch)
	for i, it := range r.scratch {
		partition, err := p.of(b.keyOf(it), &l)
		if err != nil {
			return nil, err
		}
		r.scratch[i].prefix = run.Prefix(partition) // until the item is in its partition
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

// layOut copies the log to values so that each entry's lie together, in the order of their arrival.
// The upper half of each entry's word then says where they end.
func (b *buffer) layOut(values []byte, pulse func()) {
	entries, stride := b.entries, b.stride
	var start uint64
	for id := 1; id < len(entries); id++ {
		count := entries[id].word
		entries[id].word |= start << 32
		start += count * uint64(stride)
	}
	step := idSize + int(stride)
	var places [batchSize]uint32
	for _, page := range append(b.log, b.page) {
		// Three short loops, each of whose cache misses overlap, are faster than one that does it all.
		for len(page) > 0 {
			batch := places[:min(batchSize, len(page)/step)]
			var sum uint64
			for i := range batch {
				batch[i] = binary.LittleEndian.Uint32(page[i*step:])
				sum += entries[batch[i]].word
			}
			b.touched += sum
			for i, id := range batch {
				batch[i] = uint32(entries[id].word >> 32)
				entries[id].word += uint64(stride) << 32
			}
			for _, place := range batch {
				stride.Store(values[place:], binary.LittleEndian.Uint64(page[idSize:idSize+8]))
				page = page[step:]
			}
		}
		pulse()
	}
}

// write gives w the groups of some sorted items.
func (b *buffer) write(w *run.Writer, items []item, values []byte) {
	logged := b.fold == nil && b.stride > 0
	b.prefetchGroups(items, values, logged)
	var folded [8]byte
	for _, it := range items {
		if b.isSingle(it) {
			value, _ := b.singleValue(it)
			w.Put(b.keyOf(it), run.Values{Count: 1, Data: value})
			continue
		}
		e := b.entryOf(it)
		if b.fold != nil {
			binary.LittleEndian.PutUint64(folded[:], e.word)
			w.Put(b.key(e), run.Values{Count: 1, Data: run.View(folded[:b.width])})
			continue
		}
		if !logged {
			w.Put(b.key(e), run.Values{Count: int64(e.word)})
			continue
		}
		count, end := uint32(e.word), uint32(e.word>>32)
		group := values[end-count*uint32(b.stride) : end]
		if b.width != run.Variable {
			w.Put(b.key(e), run.Values{Count: int64(count), Data: run.View(group)})
			continue
		}
		w.Begin(b.key(e))
		b.writeTexts(w, group)
		w.End()
	}
}

// writeTexts gives w the values at some places. They lie all over the arena, so each batch is prefetched.
func (b *buffer) writeTexts(w *run.Writer, places []byte) {
	for batch := range slices.Chunk(places, 8*batchSize) {
		var sum uint64
		for i := 0; i < len(batch); i += 8 {
			sum += uint64(b.region[binary.LittleEndian.Uint64(batch[i:])>>32])
		}
		b.touched += sum
		for ; len(batch) > 0; batch = batch[8:] {
			place := binary.LittleEndian.Uint64(batch)
			w.Add(0, run.View(b.region[place>>32:][:uint32(place)]))
		}
	}
}

// prefetchGroups does for write what prefetch does for insert.
func (b *buffer) prefetchGroups(items []item, values []byte, logged bool) {
	b.prefetchKeys(items)
	var sum uint64
	for _, it := range items {
		if b.isSingle(it) {
			value, end := b.singleValue(it)
			sum += uint64(b.region[end-len(value)/2] + b.region[end])
		} else if word := b.entryOf(it).word; logged {
			sum += uint64(values[word>>32-1])
		} else {
			sum += word
		}
	}
	b.touched += sum
}

func (b *buffer) prefetchKeys(items []item) {
	var sum byte
	region := b.region
	for _, it := range items {
		sum += region[it.at] + region[it.at+it.size]
	}
	b.touched += uint64(sum)
}
