package run

import "mrnode/mr/wire/taskwire"

// Combiner writes the values that stand for those of m's current key, between w's Begin and End.
type Combiner func(m *Merger, w *Writer) error

// Merging says how runs are merged.
type Merging struct {
	Width   Width
	Factor  int      // the most runs in one merge
	Memory  int64    // for the blocks of one merge, though two runs are merged whatever they take
	Combine Combiner // may be nil
	Disk    *Disk
	Order   Order // nil for that of the keys' bytes
	// Grouped is for a merger whose [Merger.InGroup] is used.
	Grouped bool
	// Blame, if not nil, turns what the order or a partitioner panicked with into an error, before the stack unwinds.
	// It does not cover a merger that the caller reads itself.
	Blame func(cause any) error
}

// Recover is deferred, and sets err to what [Merging.Blame] makes of a panic.
func (g Merging) Recover(err *error) {
	if g.Blame == nil {
		return
	}
	if cause := recover(); cause != nil {
		*err = g.Blame(cause)
	}
}

// Open starts to read runs as one. The caller closes them.
func (g Merging) Open(runs []Run) *Merger {
	m := NewMerger(g.Width, runs)
	if g.Order != nil && (len(m.cursors) > 1 || g.Grouped) {
		m.heads = g.Order.NewTable(len(m.cursors))
	}
	return m
}

// NewWriter returns a writer of the runs that are merged so. Under an [Order] it abridges keys: they are
// composite as a rule, so neighbours share much, and restoring them costs little beside decoding them.
func (g Merging) NewWriter(sink Sink) *Writer {
	w := NewWriter(g.Width, sink)
	if g.Order != nil {
		w.block[0] = abridgedVersion
	}
	return w
}

// Merge writes runs to sink as one, in a single pass, and closes them.
func (g Merging) Merge(runs []Run, sink Sink) (err error) {
	defer Close(runs)
	defer g.Recover(&err)
	m, w := g.Open(runs), g.NewWriter(sink)
	for w.Err() == nil && m.NextKey() {
		w.SetPartition(m.Partition)
		if g.Combine == nil {
			for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
				w.Put(m.Key, values)
			}
			continue
		}
		w.Begin(m.Key)
		if err := g.Combine(m, w); err != nil && m.Err() == nil {
			return err
		}
		w.End()
	}
	if m.Err() != nil {
		return m.Err()
	}
	return w.Close()
}

// Narrow merges runs through the disk until one merge can take them all. Only neighbours are merged,
// which keeps the order of values. On an error it closes every run.
func (g Merging) Narrow(runs []Run) ([]Run, error) {
	for start := 0; g.fit(runs) < len(runs); start++ {
		if len(runs)-start < 2 {
			start = 0 // another pass
		}
		n := min(g.fit(runs[start:]), g.enough(runs, start))
		merged, err := g.Disk.Spill(func(sink Sink) error { return g.Merge(runs[start:start+n], sink) })
		if err != nil {
			Close(runs)
			return nil, err
		}
		runs = append(append(runs[:start], merged), runs[start+n:]...)
	}
	return runs, nil
}

// enough says how many runs from start must become one for a single merge to take what is then left, or all that there are.
func (g Merging) enough(runs []Run, start int) int {
	excess := -g.Memory
	for _, r := range runs {
		excess += r.Largest
	}
	var largest int64
	for i, r := range runs[start:] {
		excess, largest = excess-r.Largest, max(largest, r.Largest)
		// Runs of short blocks merge into one of full blocks.
		if i > 0 && len(runs)-i <= g.Factor && excess+max(largest, taskwire.BlockSize) <= 0 {
			return i + 1
		}
	}
	return len(runs) - start
}

// fit says how many of the first runs one merge can take.
func (g Merging) fit(runs []Run) int {
	var memory int64
	for i, r := range runs {
		if memory += r.Largest; i >= 2 && (i >= g.Factor || memory > g.Memory) {
			return i
		}
	}
	return len(runs)
}
