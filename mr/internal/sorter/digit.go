package sorter

import "math/bits"

// digit is the bits of a prefix that one pass sorts by. It leaves out those that all prefixes share,
// which in text are about half: decimal digits differ in four bits of eight.
type digit struct{ high, middle, low field }

// field is some neighbouring bits, as they lie in the digit.
type field struct{ shift, mask uint32 }

type buckets = [1 << maxDigitBits]uint32

// newDigit takes up to size of the first bits that are set in differing, and says how many it took.
func newDigit(differing uint64, size int) (d digit, taken int) {
	var fields [3]field
	for i := 0; i < len(fields) && differing != 0 && taken < size; i++ {
		top := bits.Len64(differing)
		width := min(bits.LeadingZeros64(^(differing << (64 - top))), size-taken)
		if i == len(fields)-1 { // the last takes gaps too
			width = min(top-bits.TrailingZeros64(differing), size-taken)
		}
		for j := range i {
			fields[j].shift, fields[j].mask = fields[j].shift-uint32(width), fields[j].mask<<width
		}
		fields[i] = field{uint32(top - width), 1<<width - 1}
		differing, taken = differing&(1<<(top-width)-1), taken+width
	}
	return digit{fields[0], fields[1], fields[2]}, taken
}

func (f field) of(it *item) uint32 { return uint32(it.prefix>>(f.shift&63)) & f.mask }

func (d *digit) of(it *item) uint32 {
	return (d.high.of(it) | d.middle.of(it) | d.low.of(it)) % (1 << maxDigitBits)
}

func (d digit) count(items []item, counts *buckets) {
	for i := range items {
		counts[d.of(&items[i])]++
	}
}

// scatter copies items to where their buckets start, and leaves where they end.
func (d digit) scatter(items, to []item, starts *buckets) {
	for i := range items {
		next := &starts[d.of(&items[i])]
		to[*next] = items[i]
		*next++
	}
}
