// Package pairfile is mrnode's binary format: pairs that keep their types from one job to the next.
//
// A file is pages of 32 KiB, of which only the last may be shorter. Each starts with a header:
//
//	0   the signature "\x89MRB"
//	4   the version, 1
//	5   1 in the last page, and else 0
//	6   where in the page the first pair that begins in it does, or 0 if none does; 2 bytes, big-endian
//	8   the CRC-32C of the rest of the page, started from the page's number; 4 bytes, big-endian
//	12  the sizes of the keys' and of the values' [codec.Type], 2 bytes each, and then those types
//
// Pairs run on from one page to the next. Each key and value is its [codec.Codec.Encode], after a uvarint of
// its size if the type's sizes differ. A pair that has no bytes is one zero byte.
//
// So a reader can start at any offset without searching for a marker that data could imitate, every page is
// checked before it is believed, a file that was cut anywhere is known to be, and equal pairs give equal files.
package pairfile

import (
	"encoding/binary"
	"hash/crc32"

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

	atVersion, atLast, atFirst, atChecksum, atSizes, atTypes = 4, 5, 6, 8, 12, 16

	maxTypes = PageSize / 2
)

// Types are those of a file's keys and values.
type Types struct {
	Key, Value *codec.Layout

	stored             string // as a page has them, from their sizes on
	keySize, valueSize int    // or -1
}

// NewTypes refuses types that a page has no room for.
func NewTypes(key, value *codec.Layout) (Types, error) {
	k, v := key.Type(), value.Type()
	if len(k)+len(v) > maxTypes {
		return Types{}, wire.Errorf(wire.Invalid, "the binary format cannot keep types whose fields take more than %d bytes to describe", maxTypes).
			Fix("Use arrays or slices in place of so many fields.")
	}
	sizes := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(len(k))), uint16(len(v)))
	return Types{key, value, string(sizes) + string(k+v), key.Size(), value.Size()}, nil
}

// parseTypes reports false unless a writer could have stored that.
func parseTypes(stored string) (Types, bool) {
	both, split := codec.Type(stored[atTypes-atSizes:]), binary.BigEndian.Uint16([]byte(stored))
	key, keyOK := both[:split].Layout()
	value, valueOK := both[split:].Layout()
	if !keyOK || !valueOK {
		return Types{}, false
	}
	return Types{key, value, stored, key.Size(), value.Size()}, true
}

// Equal reports whether the one can be read as the other.
func (t Types) Equal(other Types) bool { return t.stored == other.stored }

func (t Types) String() string { return t.Key.String() + ", " + t.Value.String() }

func (t Types) headerSize() int { return atSizes + len(t.stored) }

// padded reports whether a pair has a filler, which gives it an offset of its own when it has no bytes.
func (t Types) padded() bool { return t.keySize == 0 && t.valueSize == 0 }

func checksum(page []byte, number int64) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli) // made once, by the library
	return crc32.Update(crc32.Update(uint32(number), table, page[:atChecksum]), table, page[atSizes:])
}
