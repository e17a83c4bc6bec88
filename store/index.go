package store

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// MaxBlock bounds a block, which may end in a record of the greatest size.
const MaxBlock = 2 * taskwire.MaxRecord

// Block describes one block of a map's output.
type Block struct {
	_msgpack  struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder
	Partition uint32
	Size      uint32
	Sum       uint64 // xxh3
}

// Span gives the range of blocks that belong to a partition, in a list that is in order of partition.
func Span(blocks []Block, partition int) (from, to int) {
	compare := func(b Block, partition int) int { return cmp.Compare(int(b.Partition), partition) }
	from, _ = slices.BinarySearchFunc(blocks, partition, compare)
	to, _ = slices.BinarySearchFunc(blocks, partition+1, compare)
	return from, to
}

// digest names the output that consists of these blocks.
func digest(blocks []Block) wire.Digest {
	data := make([]byte, 0, 12*len(blocks))
	for _, b := range blocks {
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(data, b.Partition), b.Sum)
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
