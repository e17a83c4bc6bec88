package sorter

import "math/bits"

// WordSorter sorts values of fixed width. The zero value is ready.
type WordSorter struct{ starts [1 << maxDigitBits]uint32 }

// Sort sorts words, least significant digit first, and returns them in either words or scratch,
// which is as long. The narrower their range, the fewer passes it takes.
func (s *WordSorter) Sort(words, scratch []uint64) []uint64 { return s.SortAbove(words, scratch, 0) }

// SortAbove is like Sort for words that are in order already by so many of their lowest bits.
func (s *WordSorter) SortAbove(words, scratch []uint64, sorted int) []uint64 {
	if len(words) <= smallSpan/2 {
		for i := 1; i < len(words); i++ {
			word, j := words[i], i
			for ; j > 0 && words[j-1] > word; j-- {
				words[j] = words[j-1]
			}
			words[j] = word
		}
		return words
	}
	least, most := words[0], words[0]
	for _, word := range words {
		least, most = min(least, word), max(most, word)
	}
	least &^= 1<<sorted - 1
	rangeBits := bits.Len64(most - least)
	widest := min(bits.Len(uint(len(words)))+1, maxDigitBits)
	for passes, shift := (rangeBits-sorted+widest-1)/widest, sorted; passes > 0; passes-- {
		digitBits := (rangeBits - shift + passes - 1) / passes
		starts := s.starts[:1<<digitBits]
		mask, by := uint64(len(starts)-1), uint(shift)&63
		clear(starts)
		for _, word := range words {
			starts[(word-least)>>by&mask]++
		}
		startsFromCounts(starts)
		for _, word := range words {
			next := &starts[(word-least)>>by&mask]
			scratch[*next] = word
			*next++
		}
		words, scratch = scratch, words
		shift += digitBits
	}
	return words
}
