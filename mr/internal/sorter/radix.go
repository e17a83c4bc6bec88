package sorter

import (
	"encoding/binary"
	"math/bits"

	"mrnode/mr/internal/prefetch"
	"mrnode/mr/internal/run"
)

// item stands for an entry or a single while it is sorted.
type item struct {
	prefix   run.Prefix // of what follows the bytes that its whole span shares
	at, size uint32     // of its key in the region
}

const (
	itemSize     = 16
	maxDigitBits = 11
	smallSpan    = 24 // and fewer items are sorted by insertion
)

// span is a range of items whose keys agree up to depth, where their prefixes start.
type span struct{ start, end, depth int }

// radixSort sorts items by key, most significant digit first. It is stable.
type radixSort struct {
	buffer         *buffer
	items, scratch []item
	pulse          func()
	pending        []span
	ends           buckets
}

func (b *buffer) item(at, size uint32) item { return item{b.prefix(at, size, 0), at, size} }

func (b *buffer) prefix(at, size uint32, depth int) run.Prefix {
	// The index follows every key, so eight bytes can always be read.
	return run.MakePrefix(binary.BigEndian.Uint64(b.region[int(at)+depth:]), uint(size)-uint(depth))
}

func (r *radixSort) sort(start, end int) {
	r.schedule(span{start, end, r.buffer.skipShared(r.items[start:end])})
	for len(r.pending) > 0 {
		s := r.pending[len(r.pending)-1]
		r.pending = r.pending[:len(r.pending)-1]
		if s.end-s.start <= smallSpan {
			r.insertionSort(s)
		} else {
			r.distribute(s)
		}
		r.pulse()
	}
}

// skipShared moves prefixes past the first bytes if all keys have the same there, as small numbers do, and says how many.
// Items are still in the order of the region, so that costs far less than reading their keys once they are not.
func (b *buffer) skipShared(items []item) (depth int) {
	if len(items) <= smallSpan || items[0].prefix.Whole() {
		return 0
	}
	const firstByte, length = 0xff << 56, 0xff
	var differing run.Prefix
	for i := range items {
		if differing |= items[i].prefix ^ items[0].prefix; differing&(firstByte|length) != 0 {
			return 0
		}
	}
	if differing == 0 {
		return 0 // they may share much more, which [radixSort.deepen] finds
	}
	depth = bits.LeadingZeros64(uint64(differing)) / 8
	b.takePrefixes(items, depth)
	return depth
}

func (b *buffer) takePrefixes(items []item, depth int) {
	for i := range items {
		if i%lookAhead == 0 && i+lookAhead < len(items) {
			b.prefetchAt(items[i+lookAhead:], depth, 7)
		}
		items[i].prefix = b.prefix(items[i].at, items[i].size, depth)
	}
}

// prefetchAt asks for a range of each of the first lookAhead keys.
func (b *buffer) prefetchAt(items []item, depth, size int) {
	var places [2 * lookAhead]uint32
	items = items[:min(len(items), lookAhead)]
	for i, it := range items {
		places[2*i], places[2*i+1] = it.at+uint32(depth), it.at+min(uint32(depth+size), it.size)
	}
	prefetch.Each(b.region, places[:2*len(items)])
}

func (r *radixSort) schedule(s span) {
	if s.end-s.start > 1 {
		r.pending = append(r.pending, s)
	}
}

// distribute splits a span by the first bits in which its prefixes differ.
func (r *radixSort) distribute(s span) {
	items, scratch := r.items[s.start:s.end], r.scratch[s.start:s.end]
	var differing run.Prefix
	for i := range items {
		differing |= items[i].prefix ^ items[0].prefix
	}
	if differing == 0 {
		r.deepen(s)
		return
	}
	d, digitBits := newDigit(uint64(differing), min(bits.Len(uint(len(items))), maxDigitBits))
	ends := r.ends[:1<<digitBits]
	clear(ends)
	d.count(items, &r.ends)
	startsFromCounts(ends)
	d.scatter(items, scratch, &r.ends)
	copy(items, scratch)

	// Neighbouring small buckets make one span, which is nearly sorted already.
	start, previous := s.start, s.start
	for _, end := range ends {
		end := s.start + int(end)
		if end-start > smallSpan {
			r.schedule(span{start, previous, s.depth})
			start = previous
			if end-start > smallSpan {
				r.schedule(span{start, end, s.depth})
				start = end
			}
		}
		previous = end
	}
	r.schedule(span{start, s.end, s.depth})
}

func (r *radixSort) insertionSort(s span) {
	items := r.items[s.start:s.end]
	for i := 1; i < len(items); i++ {
		it, j := items[i], i
		for ; j > 0 && items[j-1].prefix > it.prefix; j-- {
			items[j] = items[j-1]
		}
		items[j] = it
	}
	r.prefetchTies(items, s.depth)
	for i := 0; i < len(items); {
		first := i
		for i++; i < len(items) && items[i].prefix == items[first].prefix; {
			i++
		}
		if i-first > 1 {
			r.deepen(span{s.start + first, s.start + i, s.depth})
		}
	}
}

// prefetchTies asks for the next bytes of the keys whose prefixes do not settle their order.
func (r *radixSort) prefetchTies(items []item, depth int) {
	var places [smallSpan + 1]uint32
	n := 0
	for i := 1; i < len(items); i++ {
		if items[i].prefix == items[i-1].prefix {
			if at := items[i-1].at + uint32(depth); n == 0 || places[n-1] != at {
				places[n] = at
				n++
			}
			places[n] = items[i].at + uint32(depth)
			n++
		}
	}
	if n > 0 {
		prefetch.Each(r.buffer.region, places[:n])
	}
}

// deepen moves a span whose prefixes are all equal on to the next bytes of its keys.
func (r *radixSort) deepen(s span) {
	items := r.items[s.start:s.end]
	if items[0].prefix.Whole() {
		return
	}
	b := r.buffer
	s.depth += run.PrefixSize
	s.depth += b.sharedAfter(items, s.depth)
	b.takePrefixes(items, s.depth)
	r.schedule(s)
}

// sharedAfter counts the bytes after depth that all keys share, unless they are too few to save a pass.
func (b *buffer) sharedAfter(items []item, depth int) int {
	shared := b.keyOf(items[len(items)-1])[depth:]
	for i, it := range items {
		if i%lookAhead == 1 && i+lookAhead < len(items) {
			b.prefetchAt(items[i+lookAhead:], depth, min(len(shared), cacheLine))
		}
		if shared = shared[:run.Shared(shared, b.keyOf(it)[depth:])]; len(shared) < run.PrefixSize {
			return 0
		}
	}
	return len(shared)
}

// startsFromCounts turns the sizes of buckets into where each starts.
func startsFromCounts(counts []uint32) {
	var sum uint32
	for i, count := range counts {
		counts[i] = sum
		sum += count
	}
}
