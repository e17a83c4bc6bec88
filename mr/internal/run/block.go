// Package run writes, stores and merges runs: streams of blocks whose keys rise within each partition.
//
// A block is a version byte followed by groups. A group is
//
//	uvarint(len(key)) key uvarint(count) values
//
// Values of a fixed width are little-endian words. Values of variable width are preceded by their
// total size as a uvarint, and each by its own. A key may go on in the groups that follow.
//
// In an abridged block each group starts with a byte that says how much its key shares with the one before,
// and holds only the rest of the key. In an unsorted block, and the run that it belongs to, keys come in any order.
package run

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"unsafe"
)

const (
	version         = 1
	abridgedVersion = 2
	unsortedVersion = 3
	longestAbridged = 255 // key
)

var errMalformed = errors.New("a block of map output is malformed")

// Width is the size in bytes of each of a job's values: 0, 1, 2, 4, 8 or [Variable].
type Width int

// Variable is the width of strings.
const Variable Width = -1

// Values are some of one key's values, encoded as in a block.
type Values struct {
	Count int64
	Data  string
}

// TakeText removes and returns the first of values of variable width.
func (v *Values) TakeText() string {
	size, rest := uvarint(v.Data)
	v.Count--
	v.Data = rest[size:]
	return rest[:size]
}

// TakeWords moves values of a fixed width into words, and returns how many.
func (v *Values) TakeWords(width Width, words []uint64) int {
	words = words[:min(int64(len(words)), v.Count)]
	data := bytesOf(v.Data)
	switch width {
	case 0: // nothing reads them
	case 8:
		for i := range words {
			words[i] = binary.LittleEndian.Uint64(data[8*i:])
		}
	default:
		for i := range words {
			words[i] = width.Load(data[i*int(width):])
		}
	}
	v.Count -= int64(len(words))
	v.Data = v.Data[len(words)*int(width):]
	return len(words)
}

// Load reads one word of a fixed width.
func (w Width) Load(b []byte) uint64 {
	switch w {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 1:
		return uint64(b[0])
	}
	return 0
}

// Store writes one word of a fixed width.
func (w Width) Store(b []byte, word uint64) {
	switch w {
	case 8:
		binary.LittleEndian.PutUint64(b, word)
	case 4:
		binary.LittleEndian.PutUint32(b, uint32(word))
	case 2:
		binary.LittleEndian.PutUint16(b, uint16(word))
	case 1:
		b[0] = byte(word)
	}
}

// PrefixSize is how many bytes of a key a [Prefix] holds.
const PrefixSize = 7

// Prefix orders keys by one comparison of integers. It holds a key's first bytes, and then its length
// up to one more than those.
type Prefix uint64

// MakePrefix takes a key's size and its first eight bytes, big-endian. Bytes past its end may hold anything.
func MakePrefix(first uint64, size uint) Prefix {
	kept := min(size, PrefixSize)
	return Prefix(first&^(^uint64(0)>>(8*kept&63)) | uint64(min(size, PrefixSize+1)))
}

// PrefixOf gives a key's prefix.
func PrefixOf(key string) Prefix {
	if len(key) >= 8 {
		return Prefix(binary.BigEndian.Uint64(bytesOf(key))&^0xff | (PrefixSize + 1))
	}
	// Two loads that overlap, since a loop over the bytes would end at a place that no processor can predict.
	var first uint64
	switch b, n := bytesOf(key), uint(len(key)); {
	case n >= 4:
		first = uint64(binary.BigEndian.Uint32(b))<<32 | uint64(binary.BigEndian.Uint32(b[n-4:]))<<(64-8*n)
	case n > 0:
		first = uint64(b[0])<<56 | uint64(b[n/2])<<(56-8*(n/2)) | uint64(b[n-1])<<(64-8*n)
	}
	return Prefix(first | uint64(len(key)))
}

// Shared counts the bytes that two keys begin with alike.
func Shared(a, b string) (n int) {
	size := min(len(a), len(b))
	for ; n+8 <= size; n += 8 {
		if differing := binary.LittleEndian.Uint64(bytesOf(a[n:])) ^ binary.LittleEndian.Uint64(bytesOf(b[n:])); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}

// Whole reports whether p holds all of its key, so that equal prefixes mean equal keys.
func (p Prefix) Whole() bool { return uint8(p) <= PrefixSize }

// uvarint splits a number off s. If there is none, it gives one that exceeds any size.
func uvarint(s string) (n uint64, rest string) {
	for i := range min(len(s), binary.MaxVarintLen64) {
		n |= uint64(s[i]&0x7f) << (7 * uint(i) & 63)
		if s[i] < 0x80 {
			return n, s[i+1:]
		}
	}
	return 1 << 63, ""
}

// View gives b as a string without a copy. It is valid for as long as b does not change.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf gives s as bytes that must only be read.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
