package sorter

import (
	"math/bits"
	"sort"
	"strings"

	"mrnode/mr/internal/run"
)

const leadingBits = 14

// cutTable finds a key's range in byte order, as a rule without comparing strings or a branch that depends on the key.
type cutTable struct {
	cuts     [][]byte
	shared   string       // by all cuts
	prefixes []run.Prefix // of what follows that in each
	before   []uint32     // for each value of a prefix's leading bits, how many prefixes have a lower one
}

func newCutTable(cuts [][]byte) *cutTable {
	first, last := run.View(cuts[0]), run.View(cuts[len(cuts)-1])
	t := &cutTable{cuts: cuts, shared: first[:run.Shared(first, last)]}
	for _, cut := range cuts {
		t.prefixes = append(t.prefixes, run.PrefixOf(run.View(cut[len(t.shared):])))
	}
	t.before = make([]uint32, 1<<leadingBits+1)
	for _, prefix := range t.prefixes {
		t.before[prefix>>(64-leadingBits)]++
	}
	startsFromCounts(t.before)
	return t
}

// find counts the cuts that are not above key.
func (t *cutTable) find(key string) int {
	if t.shared != "" && !strings.HasPrefix(key, t.shared) {
		if key < t.shared {
			return 0
		}
		return len(t.cuts)
	}
	prefix := run.PrefixOf(key[len(t.shared):])
	below, n := int(t.before[prefix>>(64-leadingBits)]), int(t.before[prefix>>(64-leadingBits)+1])
	if n -= below; n == 0 {
		return below
	}
	for ; n > 1; n -= n / 2 {
		below += n / 2 & lessMask(t.prefixes[below+n/2-1], prefix)
	}
	below += 1 & lessMask(t.prefixes[below], prefix)
	if below == len(t.cuts) || t.prefixes[below] != prefix {
		return below
	}
	return below + sort.Search(len(t.cuts)-below, func(i int) bool { return key < run.View(t.cuts[below+i]) })
}

// lessMask is all ones if a < b, and else zero.
func lessMask(a, b run.Prefix) int {
	_, borrow := bits.Sub64(uint64(a), uint64(b), 0)
	return -int(borrow)
}
