package sorter

import (
	"encoding/binary"

	"mrnode/mr/internal/run"
)

// entry is a key in the buffer.
type entry struct {
	head [headSize]byte // padded with zeros
	word uint64         // the fold of its values, or else their number
	size uint32
	at   uint32 // where the whole key is in the region: at head, or in the arena after the entry's number
}

const (
	entrySize = 32
	entryCost = entrySize + 2*itemSize // with the space to sort it
	idSize    = 4

	// Looking keys up is given up if few of the first trialRecords were repeats. A fold has more to lose.
	trialRecords     = 1 << 16
	fewRepeats       = trialRecords / 64
	fewFoldedRepeats = trialRecords / 1024
)

// buffer holds records in one region, free of pointers:
//
//	entries → singles →   space for sorting   ← items of singles ← arena | index
//
// The index finds a key's entry, so a repeated key is stored and sorted once. Its values are folded
// into the entry, or else go to a log of (entry, value) whose pages come from the arena, as do long keys
// and values of variable width. Once keys prove mostly distinct the index is not used, and each record becomes a single.
//
// When a buffer is full depends on its size and its records alone, never on word size or hashes.
type buffer struct {
	region  []byte
	entries []entry
	arena   int // where it starts
	free    int // what is left after setting aside the space for sorting
	index   []uint32
	indexed bool
	records int64
	// enoughRepeats in the trial keep the index in use.
	enoughRepeats int

	singles, singleBytes int

	width    run.Width
	stride   run.Width // of a value in the log, where a string is its place and size
	fold     func(a, b uint64) uint64
	folding  uint32   // the entry that fold was last called for
	folded   [8]byte  // a fold as it is written
	log      [][]byte // full pages
	page     []byte
	pageSize int
}

func newBuffer(region []byte, c *Config) buffer {
	width := c.Merging.Width
	b := buffer{region: region, width: width, stride: width, fold: c.Fold, pageSize: min(len(region)/64, 64<<10)}
	switch {
	case c.Fold == nil:
		b.enoughRepeats = fewRepeats
	case c.Unsorted != nil:
		b.enoughRepeats = fewFoldedRepeats
	}
	if width == run.Variable {
		b.stride = 8
	}
	b.reset(c.Region.keys)
	return b
}

// reset sizes the index for so many keys at first, which changes nothing but the time that it takes.
func (b *buffer) reset(keys int) {
	b.arena = b.indexStart()
	b.entries = carve[entry](b.region[:b.arena])[:1]
	b.entries[0] = entry{}
	b.index = carve[uint32](b.region[b.arena:])
	b.resizeIndex(keys)
	b.free = b.arena - entryCost - 2*itemSize // the last to align the items
	b.indexed, b.records, b.log, b.page = true, 0, b.log[:0], nil
	b.singles, b.singleBytes = 0, 0
}

func (b *buffer) used() int { return cap(b.entries)*entrySize - b.free }

func (b *buffer) key(e *entry) string { return run.View(b.region[e.at : e.at+e.size]) }

func (b *buffer) keyOf(it item) string { return run.View(b.region[it.at : it.at+it.size]) }

// entryOf is for an item that is no single.
func (b *buffer) entryOf(it item) *entry {
	if it.size > headSize {
		return &b.entries[binary.LittleEndian.Uint32(b.region[it.at-idSize:])]
	}
	return &b.entries[it.at/entrySize]
}

// insert takes records until the buffer is full, and returns how many.
func (b *buffer) insert(records []record) int {
	overhead := entryCost + idSize + int(b.stride) + b.pageSize
	for i := range records {
		r := &records[i]
		if i%lookAhead == 0 && b.indexed {
			b.prefetchLookups(records, i)
		}
		if !b.indexed {
			var head [headSize]byte
			if !b.addSingle(r.wholeKey(&head), r.word, r.wholeText(b.width, new([8]byte))) {
				return i
			}
			continue
		}
		if b.free < overhead+int(r.size)+len(r.text) {
			return i
		}
		id, found := b.intern(r)
		e := &b.entries[id]
		switch {
		case b.fold == nil:
			e.word++
			b.logValue(id, r)
		case found:
			b.folding = id
			e.word = b.fold(e.word, r.word)
		default:
			e.word = r.word
		}
		if b.records++; b.records == trialRecords {
			b.indexed = trialRecords+1-len(b.entries) >= b.enoughRepeats
		}
	}
	return len(records)
}

func (b *buffer) newEntry(r *record) uint32 {
	id := len(b.entries)
	b.entries = b.entries[:id+1]
	b.free -= entryCost
	e := &b.entries[id]
	binary.LittleEndian.PutUint64(e.head[:], r.lo)
	binary.LittleEndian.PutUint64(e.head[8:], r.hi)
	e.word, e.size, e.at = 0, r.size, uint32(id*entrySize)
	if r.size > headSize {
		copy(b.allocate(len(r.key)), r.key)
		e.at = uint32(b.arena)
		binary.LittleEndian.PutUint32(b.allocate(idSize), uint32(id))
	}
	return uint32(id)
}

func (b *buffer) allocate(size int) []byte {
	b.arena -= size
	b.free -= size
	return b.region[b.arena : b.arena+size : b.arena+size]
}

func (b *buffer) logValue(id uint32, r *record) {
	if b.stride == 0 {
		return
	}
	word := r.word
	if r.text != "" {
		copy(b.allocate(len(r.text)), r.text)
		word = placedWord(b.arena, len(r.text))
	}
	if cap(b.page)-len(b.page) < idSize+8 {
		b.log = append(b.log, b.page)
		b.page = b.allocate(b.pageSize)[:0]
	}
	at := len(b.page)
	space := b.page[at : at+idSize+8]
	binary.LittleEndian.PutUint32(space, id)
	binary.LittleEndian.PutUint64(space[idSize:], word)
	b.page = b.page[:at+idSize+int(b.stride)]
	b.free -= int(b.stride)
}
