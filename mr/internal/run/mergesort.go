package run

import (
	"slices"
	"sort"
)

// GallopAfter is how often in a row one side of a merge wins before it pays to search for the end of its streak.
const GallopAfter = 6

// Gallop counts the leading numbers below n for which holds is true, in twice the logarithm of that count.
func Gallop(n int, holds func(i int) bool) int {
	known, step := 0, 1
	for known+step <= n && holds(known+step-1) {
		known, step = known+step, 2*step
	}
	return known + sort.Search(min(step-1, n-known), func(i int) bool { return !holds(known + i) })
}

// Sort is a natural merge sort: keys that rise or fall for long stretches cost about one comparison each.
func (t *table[K]) Sort(n int) []int32 {
	t.list, t.scratch, t.ends = t.list[:0], slices.Grow(t.scratch[:0], n), t.ends[:0]
	for slot := range int32(n) {
		t.list = append(t.list, slot)
	}
	for end := 0; end < n; t.ends = append(t.ends, end) {
		end += t.stretch(t.list[end:], t.keys[end:n])
	}
	for len(t.ends) > 1 {
		merged, start := t.ends[:0], 0
		for pair := range slices.Chunk(t.ends, 2) {
			end := pair[len(pair)-1]
			if len(pair) == 2 {
				t.merge(t.list[start:end], pair[0]-start)
			}
			merged, start = append(merged, end), end
		}
		t.ends = merged
	}
	return t.list
}

// stretch measures how far keys rise or fall, and makes that much of their list rise.
func (t *table[K]) stretch(list []int32, keys []K) int {
	end, c := 1, 0
	for ; end < len(keys) && c == 0; end++ {
		c = t.compare(keys[end-1], keys[end])
	}
	if c <= 0 {
		for end < len(keys) && t.compare(keys[end-1], keys[end]) <= 0 {
			end++
		}
		return end
	}
	// Equal keys are reversed twice, and so keep their order.
	slices.Reverse(list[:end-1])
	equal := end - 1
	for ; end < len(keys); end++ {
		if c = t.compare(keys[end-1], keys[end]); c < 0 {
			break
		}
		if c > 0 {
			slices.Reverse(list[equal:end])
			equal = end
		}
	}
	slices.Reverse(list[equal:end])
	slices.Reverse(list[:end])
	return end
}

// merge joins the sorted parts of list before and after middle.
func (t *table[K]) merge(list []int32, middle int) {
	keys, compare := t.keys, t.compare
	if compare(keys[list[middle-1]], keys[list[middle]]) <= 0 {
		return
	}
	left, right := t.scratch[:middle], list[middle:]
	copy(left, list)
	if len(list) > 4 && compare(keys[left[0]], keys[right[len(right)-1]]) > 0 { // they only change places
		copy(list[copy(list, right):], left)
		return
	}
	for streak := 0; len(left) > 0 && len(right) > 0; { // positive while left wins
		a, b := &keys[left[0]], &keys[right[0]]
		switch {
		case streak == GallopAfter:
			n := Gallop(len(left), func(i int) bool { return compare(keys[left[i]], *b) <= 0 })
			list, left, streak = list[copy(list, left[:n]):], left[n:], 0
		case streak == -GallopAfter:
			n := Gallop(len(right), func(i int) bool { return compare(*a, keys[right[i]]) > 0 })
			list, right, streak = list[copy(list, right[:n]):], right[n:], 0
		case compare(*a, *b) <= 0:
			list[0] = left[0]
			list, left, streak = list[1:], left[1:], max(streak, 0)+1
		default:
			list[0] = right[0]
			list, right, streak = list[1:], right[1:], min(streak, 0)-1
		}
	}
	copy(list, left) // what remains of right is in place
}
