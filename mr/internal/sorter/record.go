package sorter

import (
	"encoding/binary"
	"math/bits"

	"mrnode/mr/internal/run"
)

// record is a key and value on their way into the buffer.
type record struct {
	lo, hi uint64 // the key's head
	hash   uint64
	word   uint64 // a value of fixed width, or a short text
	size   uint32 // of the key
	key    string // set only if it is longer than its head
	text   string // a value of variable width, unless it is short
}

// wholeKey may use head for its result.
func (r *record) wholeKey(head *[headSize]byte) string {
	if r.size > headSize {
		return r.key
	}
	binary.LittleEndian.PutUint64(head[:], r.lo)
	binary.LittleEndian.PutUint64(head[8:], r.hi)
	return run.View(head[:r.size])
}

// In the log a text is a word. A short one holds its size in the lowest byte and then its bytes, as a block does.
// That of any other has the bit isPlaced set, and above it says where the text is in the region, and its size.
const (
	shortText = 7
	isPlaced  = 1 << 3
)

func placedWord(at, size int) uint64 { return uint64(size)<<34 | uint64(at)<<4 | isPlaced }

func placeOf(word uint64) (at, size uint32) { return uint32(word>>4) % maxRegion, uint32(word >> 34) }

func shortWord(text string) uint64 {
	return bits.ReverseBytes64(uint64(run.PrefixOf(text))>>8) | uint64(len(text))
}

// wholeText may use short for its result.
func (r *record) wholeText(width run.Width, short *[8]byte) string {
	if r.text != "" || width != run.Variable {
		return r.text
	}
	binary.LittleEndian.PutUint64(short[:], r.word)
	return run.View(short[1 : 1+short[0]])
}
