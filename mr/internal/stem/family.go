package stem

import (
	"bytes"
	"math/bits"
	"slices"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
)

// family sorts the records of one stem on the heap, stably. It sorts them by their bytes first, which breaks the
// comparator's ties and leaves it about one call for each distinct key if it follows the tails either way.
type family struct {
	order run.Order
	keys  keys

	table          run.Table
	slots          int
	words, scratch []uint64
	wordSorter     sorter.WordSorter
	byBytes        []record
	starts         []int // of each distinct key's records among those
	joined         []string
	a, b           []byte
}

func (f *family) sort(stem string, records []record) {
	if len(records) < 2 {
		return
	}
	f.sortByBytes(records)
	distinct := len(f.starts)
	if distinct > f.slots {
		f.slots = max(distinct, 2*f.slots)
		f.table = f.order.NewTable(f.slots)
	}
	// Decoding a key that has only just been stored would stall.
	joined := f.joined[:0]
	for _, start := range f.starts {
		joined = append(joined, f.keys.join(stem, f.byBytes[start]))
	}
	for slot, key := range joined {
		f.table.Set(slot, key)
	}
	f.joined = joined
	f.starts = append(f.starts, len(records))
	order := f.table.Sort(distinct)
	if slices.IsSorted(order) {
		copy(records, f.byBytes)
		return
	}
	for _, slot := range order {
		records = records[copy(records, f.byBytes[f.starts[slot]:f.starts[slot+1]]):]
	}
}

// sortByBytes sorts words that each hold the first bits in which tails differ, and then a record's place.
func (f *family) sortByBytes(records []record) {
	n := len(records)
	words, sorted := slices.Grow(f.words[:0], n)[:n], slices.Grow(f.byBytes[:0], n)[:n]
	f.words, f.byBytes, f.scratch = words, sorted, slices.Grow(f.scratch[:0], n)[:n]
	least, most, whole, size := ^uint64(0), uint64(0), true, min(records[0].tailSize(), wordSize)
	for i, r := range records {
		word := r.tailWord()
		words[i], least, most, whole = word, min(least, word), max(most, word), whole && r.tailSize() == size
	}
	placeBits := uint(bits.Len(uint(n-1))) & 63
	dropped := uint(max(bits.Len64(most-least)+int(placeBits)-64, 0))
	padding := uint(8 * (wordSize - size))
	if !whole || dropped > padding {
		whole, padding = false, 0
	}
	shift := max(dropped, padding) & 63
	for i, word := range words {
		words[i] = (word-least)>>shift<<placeBits | uint64(i)
	}
	words = f.wordSorter.Sort(words, f.scratch)

	starts, count, previous := slices.Grow(f.starts[:0], n+1)[:n], 0, ^words[0]>>placeBits
	for i, word := range words {
		sorted[i], starts[count] = records[word&(1<<placeBits-1)], i
		if word>>placeBits != previous {
			count++
		}
		previous = word >> placeBits
	}
	if f.starts = starts[:count]; !whole && count < n {
		f.breakTies()
	}
}

// breakTies finishes the sort where words did not tell tails apart.
func (f *family) breakTies() {
	f.starts = append(f.starts, len(f.byBytes))
	for i, end := range f.starts[1:] {
		slices.SortStableFunc(f.byBytes[f.starts[i]:end], f.compareTails)
	}
	f.starts = f.starts[:0]
	for i, r := range f.byBytes {
		if i == 0 || r[:r.tailEnd()] != f.byBytes[i-1][:f.byBytes[i-1].tailEnd()] {
			f.starts = append(f.starts, i)
		}
	}
}

func (f *family) compareTails(a, b record) int {
	f.a, f.b = a.appendTail(f.a[:0]), b.appendTail(f.b[:0])
	return bytes.Compare(f.a, f.b)
}
