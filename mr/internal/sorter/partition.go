package sorter

import (
	"math/bits"
	"sort"

	"github.com/zeebo/xxh3"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// Partitioner gives each key to one of Count partitions: by Func or by Cuts if it has them, and otherwise by hash.
type Partitioner struct {
	Count int
	// Func may keep the key. A result out of range is an error.
	Func func(key string) int
	// Cuts are the least key of each partition but the first, by the order of the sort.
	Cuts [][]byte

	order run.Order
	table *cutTable // nil unless the cuts are in the order of their bytes
}

// prepare comes before any other method.
func (p *Partitioner) prepare(order run.Order) {
	if p.order = order; p.Func == nil && order == nil && len(p.Cuts) > 0 {
		p.table = newCutTable(p.Cuts)
	}
}

// ranges reports whether partitions follow each other in the order of their keys.
func (p *Partitioner) ranges() bool { return p.Func == nil && (p.Count <= 1 || len(p.Cuts) > 0) }

// of gives a key's partition. It is the same on every machine.
func (p *Partitioner) of(key string, l *lender) (int, error) {
	switch {
	case p.table != nil:
		return p.table.find(key), nil
	case p.Func != nil:
		partition := p.Func(l.lend(key))
		if partition < 0 || partition >= p.Count {
			return 0, wire.Errorf(wire.Invalid, "the partitioner chose partition %d of %d", partition, p.Count).
				Fix("Make it return a number from 0 to %d.", p.Count-1)
		}
		return partition, nil
	case p.ranges():
		return sort.Search(len(p.Cuts), func(cut int) bool { return p.below(key, cut, l) }), nil
	}
	return Hash(key, p.Count), nil
}

// Hash gives a key's partition among count by default.
func Hash(key string, count int) int {
	partition, _ := bits.Mul64(xxh3.HashString(key), uint64(count))
	return int(partition)
}

func (p *Partitioner) below(key string, cut int, l *lender) bool {
	if p.order != nil {
		return p.order.Compare(l.lend(key), run.View(p.Cuts[cut])) < 0
	}
	return key < run.View(p.Cuts[cut])
}
