package stem

import (
	"encoding/binary"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
)

// A stem is sorted and shuffled under a label:
//
//	uvarint(2*partition + trimmed) stem
//
// The partition is there because the keys of one stem may go to several. To make up for it, a stem that ends in 0,
// as one that ends with a string does, is trimmed of that.

// Sorting changes a map's sorter to take what a [Cutter] gives it.
func Sorting(c sorter.Config) sorter.Config {
	c.Merging = Merging(c.Merging)
	c.Partitioner = sorter.Partitioner{Count: c.Partitioner.Count, Func: func(label string) int {
		partition, _ := cutLabel(label)
		return int(partition / 2)
	}}
	return c
}

// Merging changes a stage's merges to take the runs of such a sorter.
func Merging(m run.Merging) run.Merging {
	m.Width, m.Order = run.Variable, nil
	return m
}

func cutLabel(label string) (number uint64, rest string) {
	number, size := binary.Uvarint([]byte(label[:min(len(label), binary.MaxVarintLen32)]))
	return number, label[size:]
}

func appendStem(to []byte, label string) []byte {
	number, stem := cutLabel(label)
	if to = append(to, stem...); number%2 == 1 {
		to = append(to, 0)
	}
	return to
}

// Cutter gives a map's pairs to its sorter as stems and records.
type Cutter struct {
	To          *sorter.Sorter
	Width       run.Width            // of the values
	StemSize    func(key string) int // a function of the key alone
	Partitioner sorter.Partitioner   // of whole keys, by its function or else by hash

	// Pairs wait in a batch, since reading bytes that have only just been stored stalls the processor.
	labels, records []byte
	ends            [batchPairs]struct{ label, record int }
	waiting         int
	keyStart        int // in what [Cutter.Label] gave
	keys            keys
}

const (
	batchPairs = 32
	batchBytes = 16 << 10
)

// Partition gives that of a key, which it does not keep.
func (c *Cutter) Partition(key string) int {
	if c.Partitioner.Func == nil {
		return sorter.Hash(key, c.Partitioner.Count)
	}
	return c.Partitioner.Func(c.keys.copy(key))
}

// Label begins a pair. The caller appends the key to the result, and gives that to [Cutter.Add].
func (c *Cutter) Label(partition int) []byte {
	labels := binary.AppendUvarint(c.labels, 2*uint64(partition))
	c.keyStart = len(labels)
	return labels
}

// Add ends a pair, whose value is word if its width is fixed, and otherwise text.
func (c *Cutter) Add(labels []byte, word uint64, text string) {
	key := run.View(labels[c.keyStart:])
	size := c.StemSize(key)
	if len(key)-size > longestTail {
		size = len(key)
	}
	c.records = appendRecord(c.records, key[size:], c.Width, word, text)
	if size > 0 && key[size-1] == 0 {
		labels[len(c.labels)] |= 1
		size--
	}
	c.labels = labels[:c.keyStart+size]
	end := &c.ends[c.waiting]
	end.label, end.record = len(c.labels), len(c.records)
	if c.waiting++; c.waiting == batchPairs || end.label+end.record > batchBytes {
		c.Flush()
	}
}

// Flush gives the sorter the pairs that wait.
func (c *Cutter) Flush() {
	labels, records, ends := run.View(c.labels), run.View(c.records), c.ends[:c.waiting]
	c.labels, c.records, c.waiting = c.labels[:0], c.records[:0], 0
	label, record := 0, 0
	for _, end := range ends {
		c.To.AddText(labels[label:end.label], records[record:end.record])
		label, record = end.label, end.record
	}
}
