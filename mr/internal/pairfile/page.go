// Package pairfile is mrnode's binary format: pairs that keep their types from one job to the next.
//
// A file is pages of 32 KiB, of which only the last may be shorter. Each starts with a header:
//
//	0   the signature "\x89MRB"
//	4   the version, 1
//	5   1 in the last page, and else 0
//	6   where in the page the first pair that begins in it does, or 0 if none does; 2 bytes, big-endian
//	8   the CRC-32C of the rest of the page, started from the page's number; 4 bytes, big-endian
//	12  the sizes of the keys' and of the values' [codec.Type], a byte each, and then those types
//
// Pairs run on from one page to the next. Text is a uvarint of its size and then its bytes; any other type is
// its codec's words, big-endian. A pair of two struct{} is one zero byte.
//
// So a reader can start at any offset without searching for a marker that data could imitate, every page is
// checked before it is believed, a file that was cut anywhere is known to be, and equal pairs give equal files.
package pairfile

import (
	"hash/crc32"
	"math"

	"mrnode/mr/internal/codec"
	"mrnode/mr/wire"
)

const (
	// Signature is what a file starts with.
	Signature = "\x89MRB"
	// Suffix is what the name of a part ends in.
	Suffix = ".mrb"
	// PageSize divides the offsets at which reading can start.
	PageSize = 32 << 10

	version = 1

	atVersion, atLast, atFirst, atChecksum, atSizes, atTypes = 4, 5, 6, 8, 12, 14
)

// Types are those of a file's keys and values.
type Types struct{ Key, Value codec.Type }

func (t Types) String() string { return t.Key.String() + ", " + t.Value.String() }

// Check refuses types that a header has no room for.
func (t Types) Check() error {
	if max(len(t.Key), len(t.Value)) > math.MaxUint8 {
		return wire.Errorf(wire.Invalid, "the binary format cannot keep a struct of more than %d fields", math.MaxUint8/2).Fix("Write it as text.")
	}
	return nil
}

func (t Types) headerSize() int { return atTypes + len(t.Key) + len(t.Value) }

// padding is the size of the filler that gives a pair an offset of its own when it has no bytes.
func (t Types) padding() int {
	if t.Key.IsEmpty() && t.Value.IsEmpty() {
		return 1
	}
	return 0
}

func checksum(page []byte, number int64) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli) // made once, by the library
	return crc32.Update(crc32.Update(uint32(number), table, page[:atChecksum]), table, page[atSizes:])
}
