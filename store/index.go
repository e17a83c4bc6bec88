package store

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// MaxBlock bounds a block, which may end in a record of the greatest size.
const MaxBlock = 2 * taskwire.MaxRecord

// Block describes one block of a map's output, or a [Bundle] of them.
type Block struct {
	_msgpack  struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder
	Partition uint32
	Last      uint32 // the last partition of a bundle, and otherwise Partition
	Size      uint32
	Sum       uint64 // xxh3
}

func newBlock(first, last int, data []byte) Block {
	return Block{Partition: uint32(first), Last: uint32(last), Size: uint32(len(data)), Sum: xxh3.Hash(data)}
}

// Bundled reports whether b is a [Bundle]. No other block then belongs to a partition in its range.
func (b Block) Bundled() bool { return b.Last > b.Partition }

// Span gives the range of blocks that belong to a partition, or the bundle that may hold it, in a list that is in order.
func Span(blocks []Block, partition int) (from, to int) {
	from = sort.Search(len(blocks), func(i int) bool { return int(blocks[i].Last) >= partition })
	for to = from; to < len(blocks) && int(blocks[to].Partition) <= partition; {
		to++
	}
	return from, to
}

// digest names the output that consists of these blocks.
func digest(blocks []Block) wire.Digest {
	data := make([]byte, 0, 16*len(blocks))
	for _, b := range blocks {
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(data, b.Partition), b.Sum)
		if b.Bundled() {
			data = binary.BigEndian.AppendUint32(data, b.Last)
		}
	}
	return wire.Digest(max(xxh3.Hash(data), 1))
}

// index lists every block of an output and the Badger values that hold them. Written last, it is the commit.
type index struct {
	Name    wire.MapOutput `msgpack:"name"`
	Serial  uint64         `msgpack:"serial"` // of two indexes with one name, the higher counts
	Blocks  []Block        `msgpack:"blocks"`
	Offsets []uint32       `msgpack:"offsets"` // of each block within its value
	Values  []location     `msgpack:"values"`
}

// location says where a run of consecutive blocks is stored, end to end, as one Badger value.
type location struct {
	First    int    `msgpack:"first"` // block
	Instance uint64 `msgpack:"instance"`
	Key      uint64 `msgpack:"key"`
}

// A Badger key is one of these bytes, then a random number.
const (
	blocksKey = 'b'
	indexKey  = 'i'
)

func badgerKey(kind byte, key uint64) []byte { return binary.BigEndian.AppendUint64([]byte{kind}, key) }

// valueOf says which of the values holds a block.
func (ix *index) valueOf(block int) int {
	after, _ := slices.BinarySearchFunc(ix.Values, block+1, func(l location, block int) int { return cmp.Compare(l.First, block) })
	return after - 1
}

func (ix *index) encode() []byte {
	data := wire.Marshal(ix)
	return binary.BigEndian.AppendUint64(data, xxh3.Hash(data))
}

func decodeIndex(value []byte) (index, error) {
	end := len(value) - 8
	if end < 0 || xxh3.Hash(value[:end]) != binary.BigEndian.Uint64(value[end:]) {
		return index{}, errDamaged
	}
	return wire.Unmarshal[index](value[:end])
}
