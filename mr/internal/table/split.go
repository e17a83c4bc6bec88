package table

import (
	"encoding/binary"
	"math/bits"
)

const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// zeroBytes sets the top bit of each byte of a word that is zero.
func zeroBytes(word uint64) uint64 { return ^((word&^topBits + ^uint64(topBits)) | word) & topBits }

// marks sets a bit for each separator among the 64 bytes of line from start on, and reports whether it has met a quote.
// The line has at least 8 bytes.
func marks(line string, start int, separator byte) (found uint64, quote bool) {
	separators, end := uint64(separator)*eachByte, min(start+64, len(line))
	var quotes uint64
	for at := start; at < end; at += 8 {
		from := min(at, len(line)-8) // the last word overlaps the one before
		word := binary.LittleEndian.Uint64([]byte(line[from : from+8]))
		quotes |= zeroBytes(word ^ '"'*eachByte)
		gathered := zeroBytes(word^separators) * 0x0002040810204081 >> 56
		found |= gathered >> (uint(at-from) & 63) << (uint(at-start) & 63)
	}
	return found, quotes != 0
}

// splitPlain is the short way for the usual row: one that has no quote and as many fields as ends has room for.
// It notes where each field ends, with no branch that depends on their lengths, and reports false for any other row.
func splitPlain(line string, separator byte, ends []int) bool {
	if len(line) < 8 {
		return false
	}
	count := 0
	for start := 0; start < len(line); start += 64 {
		found, quote := marks(line, start, separator)
		if quote || count+bits.OnesCount64(found) >= len(ends) {
			return false
		}
		for ; found != 0; found &= found - 1 {
			ends[count] = start + bits.TrailingZeros64(found)
			count++
		}
	}
	ends[count] = len(line)
	return count == len(ends)-1
}
