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

	keys          keys
	label, record []byte
}

// Partition gives that of a key, which it does not keep.
func (c *Cutter) Partition(key string) int {
	if c.Partitioner.Func == nil {
		return sorter.Hash(key, c.Partitioner.Count)
	}
	return c.Partitioner.Func(c.keys.copy(key))
}

// Add takes a pair whose value is word if its width is fixed, and otherwise text. It keeps neither string.
func (c *Cutter) Add(partition int, key string, word uint64, text string) {
	size := c.StemSize(key)
	if len(key)-size > longestTail {
		size = len(key)
	}
	c.record = appendRecord(c.record[:0], key[size:], c.Width, word, text)
	number := 2 * uint64(partition)
	if size > 0 && key[size-1] == 0 {
		number, size = number+1, size-1
	}
	c.label = append(binary.AppendUvarint(c.label[:0], number), key[:size]...)
	c.To.AddText(run.View(c.label), run.View(c.record))
}
