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
	a, b           []byte
}

// sort gives the records in order, in their own memory or in some that is valid until the next call.
func (f *family) sort(stem string, records []record) []record {
	if len(records) < 2 {
		return records
	}
	clear(f.byBytes)
	tails := f.sortByBytes(records)
	distinct := len(f.starts)
	if distinct > f.slots {
		f.slots = max(distinct, 2*f.slots)
		f.table = f.order.NewTable(f.slots)
	}
	if tails == nil || !f.table.SetVariants(f.keys.join(stem, records[0]), tails) {
		for slot, start := range f.starts {
			f.table.Set(slot, f.keys.join(stem, f.byBytes[start]))
		}
	}
	order := f.table.Sort(distinct)
	if slices.IsSorted(order) {
		return f.byBytes
	}
	f.starts, records = append(f.starts, len(records)), records[:0]
	for _, slot := range order {
		records = append(records, f.byBytes[f.starts[slot]:f.starts[slot+1]]...)
	}
	return records
}

// sortByBytes sorts words that each hold the first bits in which tails differ, and then a record's place.
// If all tails are words, it may give the distinct ones.
func (f *family) sortByBytes(records []record) (tails []uint64) {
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
	words = f.wordSorter.SortAbove(words, f.scratch, int(placeBits))

	starts, count, previous := slices.Grow(f.starts[:0], n+1)[:n], 0, ^words[0]>>placeBits
	for i, word := range words {
		tail := word >> placeBits
		sorted[i], starts[count], words[count] = records[word&(1<<placeBits-1)], i, least+tail
		if tail != previous {
			count++
		}
		previous = tail
	}
	if f.starts = starts[:count]; !whole && count < n {
		f.breakTies()
	}
	if !whole || size != wordSize {
		return nil
	}
	return words[:count]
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
