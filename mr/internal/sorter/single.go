package sorter

import (
	"encoding/binary"

	"mrnode/mr/internal/run"
)

// A single is a record that is stored whole, with no entry, so that it takes little room and one cache miss:
//
//	size key value
//
// The value is encoded as in a block.
const sizeSize = 4

// singlesStart is where the singles lie in the region, after the entries.
func (b *buffer) singlesStart() int { return len(b.entries) * entrySize }

func (b *buffer) singlesEnd() int { return b.singlesStart() + b.singleBytes }

func (b *buffer) isSingle(it item) bool {
	return uint(int(it.at)-b.singlesStart()) <= uint(b.singleBytes)
}

// addSingle stores a record if there is room.
func (b *buffer) addSingle(key string, word uint64, text string) bool {
	// The slack is for a whole word or the size of a text, and to align the items.
	if b.free < sizeSize+len(key)+len(text)+8+3*itemSize {
		return false
	}
	space := b.region[b.singlesEnd():]
	binary.LittleEndian.PutUint32(space, uint32(len(key)))
	size := sizeSize + copy(space[sizeSize:], key)
	if b.width == run.Variable {
		size += binary.PutUvarint(space[size:], uint64(len(text)))
		size += copy(space[size:], text)
	} else {
		binary.LittleEndian.PutUint64(space[size:], word)
		size += int(b.width)
	}
	b.singleBytes += size
	b.free -= size + 2*itemSize
	b.singles++
	b.records++
	return true
}

// singleValue gives the value that follows a single's key, and where it ends.
func (b *buffer) singleValue(it item) (value string, end int) {
	at, size := int(it.at+it.size), int(b.width)
	if b.width == run.Variable {
		textSize, n := binary.Uvarint(b.region[at:])
		size = n + int(textSize)
	}
	return run.View(b.region[at : at+size]), at + size
}

// listSingles fills items with the singles, in the order of their arrival.
func (b *buffer) listSingles(items []item) {
	next := b.singlesStart()
	for i := range items {
		it := b.item(uint32(next+sizeSize), binary.LittleEndian.Uint32(b.region[next:]))
		items[i] = it
		_, next = b.singleValue(it)
	}
}
