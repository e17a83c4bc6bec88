package taskwire

import (
	"encoding/binary"
	"iter"
)

// A sheaf is one block that stands for the runs of neighbouring maps, each of which is a single tiny block.
// It spares a job of many maps and reducers the cost of a run for each pair. After its mark come the blocks
// in map order, each after its length as a uvarint. No other block begins with that mark.
const (
	TinyBlock = 2 << 10  // the longest block that joins a sheaf
	SheafSize = 64 << 10 // at which a sheaf ends
	sheafMark = 0x80
)

// AppendToSheaf adds a block to a sheaf, which starts out empty.
func AppendToSheaf(sheaf, block []byte) []byte {
	if len(sheaf) == 0 {
		sheaf = append(sheaf, sheafMark)
	}
	return append(binary.AppendUvarint(sheaf, uint64(len(block))), block...)
}

// Unbind yields the blocks of a sheaf, or else the block itself. What is malformed comes as an empty block.
func Unbind(block []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if len(block) < 2 || block[0] != sheafMark {
			yield(block)
			return
		}
		for rest := block[1:]; len(rest) > 0; {
			size, n := binary.Uvarint(rest)
			if n <= 0 || size > uint64(len(rest)-n) {
				yield(nil)
				return
			}
			if rest = rest[n:]; !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}
