package sorter

import (
	"slices"
	"sort"

	"mrnode/mr/internal/run"
)

// Decoded keys lie on Go's heap, so only a few are decoded at a time: a chunk's, which stay in the cache, or a merge's heads.
const (
	chunkKeys  = 16 << 10
	chunkBytes = 512 << 10
	mostHeads  = 1024
	headsBytes = 4 << 20
	loanPage   = 32 << 10
)

// lender copies keys out of the region, for the user's code, which may keep them.
type lender struct{ page []byte }

func (l *lender) lend(key string) string {
	if len(key) > cap(l.page)-len(l.page) {
		l.page = make([]byte, 0, max(len(key), loanPage))
	}
	l.page = append(l.page, key...)
	return run.View(l.page[len(l.page)-len(key):])
}

// compareSort takes items from the order of their bytes to a [run.Order]. It is stable, so bytes break ties.
// Most comparators follow or reverse the bytes for long stretches, and then it compares each key about once.
type compareSort struct {
	buffer *buffer
	table  run.Table
	pulse  func()
	lender lender
}

// chunk is a sorted range of items.
type chunk struct{ start, end, longestKey int }

func newCompareSort(b *buffer, order run.Order, pulse func()) *compareSort {
	// A merge takes a slot for each head, and one to look ahead.
	return &compareSort{buffer: b, table: order.NewTable(min(len(b.entries)+b.singles, chunkKeys)), pulse: pulse}
}

func (c *compareSort) key(it item) string { return c.buffer.keyOf(it) }

func (c *compareSort) sort(items, scratch []item) {
	if len(items) < 2 {
		return
	}
	var chunks []chunk
	for start := 0; start < len(items); start = chunks[len(chunks)-1].end {
		chunks = append(chunks, c.sortChunk(items, scratch, start))
		c.pulse()
	}
	for len(chunks) > 1 {
		var merged []chunk
		for len(chunks) > 0 {
			n, whole := fanIn(chunks)
			c.merge(chunks[:n], scratch, items[whole.start:whole.end])
			merged, chunks = append(merged, whole), chunks[n:]
		}
		if chunks = merged; len(chunks) == 1 {
			return
		}
		copy(scratch, items)
	}
	copy(items, scratch)
}

// sortChunk sorts as many items from start as make a chunk, into the same places of sorted.
func (c *compareSort) sortChunk(items, sorted []item, start int) chunk {
	items = items[start:min(start+chunkKeys, len(items))]
	n, size, longest := 0, 0, 0
	for ; n < len(items) && size < chunkBytes; n++ {
		if n%batchSize == 0 {
			c.buffer.prefetchKeys(items[n:min(n+batchSize, len(items))])
		}
		key := c.key(items[n])
		size, longest = size+len(key), max(longest, len(key))
		c.table.Set(n, c.lender.lend(key))
	}
	for i, slot := range c.table.Sort(n) {
		sorted[start+i] = items[slot]
	}
	return chunk{start, start + n, longest}
}

// fanIn says how many of the first chunks one merge takes, and what it makes of them.
func fanIn(chunks []chunk) (n int, whole chunk) {
	whole.start = chunks[0].start
	for size := 0; n < min(len(chunks), mostHeads) && (n < 2 || size < headsBytes); n++ {
		size += chunks[n].longestKey
		whole.end, whole.longestKey = chunks[n].end, max(whole.longestKey, chunks[n].longestKey)
	}
	return n, whole
}

// merge uses up some chunks of items to fill out.
func (c *compareSort) merge(chunks []chunk, items, out []item) {
	load := func(slot, place int) { c.table.Set(slot, c.lender.lend(c.key(items[place]))) }
	// precedes reports whether the key in a slot, which is from one chunk, comes before the head of a rival.
	precedes := func(slot, from, rival int) bool {
		order := c.table.Compare(slot, rival)
		return order < 0 || order == 0 && from < rival
	}
	place := func(from int, queue []int) int {
		return sort.Search(len(queue), func(i int) bool { return precedes(from, from, queue[i]) })
	}
	var queue []int // chunks, in the order of their heads
	for from := range chunks {
		load(from, chunks[from].start)
		queue = slices.Insert(queue, place(from, queue), from)
	}
	for streak, spare := 0, len(chunks); len(queue) > 1; c.pulse() {
		from, n := queue[0], 1
		rest := &chunks[from]
		if streak++; streak >= run.GallopAfter {
			n += run.Gallop(rest.end-rest.start-1, func(i int) bool {
				load(spare, rest.start+1+i)
				return precedes(spare, from, queue[1])
			})
		}
		out = out[copy(out, items[rest.start:rest.start+n]):]
		if rest.start += n; rest.start == rest.end {
			queue, streak = queue[1:], 0
			continue
		}
		load(from, rest.start)
		if behind := place(from, queue[1:]); behind > 0 {
			queue[copy(queue, queue[1:behind+1])], streak = from, 0
		}
	}
	last := chunks[queue[0]]
	copy(out, items[last.start:last.end])
}
