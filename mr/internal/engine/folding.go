package engine

import "cmp"

// mostFoldingRoom keeps what is folded on the heap within the processor's cache, beyond which the sorter is faster.
const mostFoldingRoom = 16 << 20

// FoldingRoom is the heap in which a map may fold values before its sorter gets them. It is 0 if it must not.
func (a *Attempt) FoldingRoom() int64 {
	if a.sampling() || !a.combines() {
		return 0
	}
	return min(heapBeside(a.Task)/16, a.Task.SortBuffer, mostFoldingRoom)
}

// Absorbed counts emitted values that were so folded into others.
func (a *Attempt) Absorbed(values int64) {
	a.counts.absorbed += values
	a.counts.combineInputRecords += values
}

// FailOnFoldPanic is deferred around such a fold, so that its panic is blamed on the combiner and skips no record.
func (a *Attempt) FailOnFoldPanic(key string) {
	if cause := recover(); cause != nil {
		a.writeErr = cmp.Or(a.writeErr, ofCombiner(userError(a.atKey(key), nil, cause)))
	}
}
