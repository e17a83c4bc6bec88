package store

import (
	"encoding/binary"
	"math"
	"sort"

	"mrnode/mr/wire/taskwire"
)

// A bundle stands for several partitions that have one tiny block each, so that indexes grow with a map's bytes
// and not with its partitions. It holds those blocks end to end, then for each its partition, counted from the
// first, and where it ends, and then their number: all in 16 bits.
const (
	bundleSize    = 16 << 10
	bundleMembers = 64
	memberSize    = 2 + 2
)

// Bundle is the checked bytes of a block for which [Block.Bundled] holds.
type Bundle struct {
	first       int
	data, table []byte
}

// Open gives the bundle that b lists.
func (b Block) Open(data []byte) Bundle {
	end := len(data) - 2
	start := end - memberSize*int(binary.LittleEndian.Uint16(data[end:]))
	return Bundle{int(b.Partition), data[:start], data[start:end]}
}

func (b Bundle) count() int { return len(b.table) / memberSize }

func (b Bundle) partition(i int) int {
	return b.first + int(binary.LittleEndian.Uint16(b.table[i*memberSize:]))
}

// start gives where member i starts, which is where the one before it ends.
func (b Bundle) start(i int) int {
	if i == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint16(b.table[i*memberSize-2:]))
}

// Find gives a partition's block, if it has one.
func (b Bundle) Find(partition int) (block []byte, found bool) {
	i := sort.Search(b.count(), func(i int) bool { return b.partition(i) >= partition })
	if i == b.count() || b.partition(i) != partition {
		return nil, false
	}
	return b.data[b.start(i):b.start(i+1)], true
}

// Bundler passes blocks on, those that are tiny and alone in their partition as bundles.
type Bundler struct {
	// Emit must not keep data.
	Emit func(b Block, data []byte) error

	pending Bundle
	next    int // the partition after that of the latest block
}

// Add takes a block, which it does not keep. Partitions must not fall.
func (b *Bundler) Add(partition int, block []byte) error {
	if partition < b.next || len(block) > taskwire.TinyBlock {
		if err := b.makeWay(partition); err != nil {
			return err
		}
		return b.Emit(newBlock(partition, partition, block), block)
	}
	p := &b.pending
	b.next = partition + 1
	if p.count() == bundleMembers || len(p.data)+len(block) > bundleSize || partition-p.first > math.MaxUint16 {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	if p.count() == 0 {
		p.first = partition
	}
	p.data = append(p.data, block...)
	p.table = binary.LittleEndian.AppendUint16(p.table, uint16(partition-p.first))
	p.table = binary.LittleEndian.AppendUint16(p.table, uint16(len(p.data)))
	return nil
}

// makeWay emits all that must come before a block of a partition that joins no bundle.
func (b *Bundler) makeWay(partition int) error {
	p, n, alone := &b.pending, b.pending.count(), partition >= b.next
	if b.next = partition + 1; alone || n == 0 {
		return b.Flush()
	}
	earlier := p.data[p.start(n-1):] // the last member is not alone after all
	p.data, p.table = p.data[:p.start(n-1):p.start(n-1)], p.table[:(n-1)*memberSize]
	if err := b.Flush(); err != nil {
		return err
	}
	return b.Emit(newBlock(partition, partition, earlier), earlier)
}

// Flush emits the blocks that were held back.
func (b *Bundler) Flush() error {
	p, n := b.pending, b.pending.count()
	if n == 0 {
		return nil
	}
	data := p.data
	if n > 1 {
		data = binary.LittleEndian.AppendUint16(append(data, p.table...), uint16(n))
	}
	b.pending = Bundle{data: data[:0], table: p.table[:0]}
	return b.Emit(newBlock(p.first, p.partition(n-1), data), data)
}
