package sorter

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"mrnode/mr/internal/run"
)

// entry is a key in the buffer.
type entry struct {
	head [headSize]byte // padded with zeros
	word uint64         // the fold of its values, or else their number
	size uint32
	at   uint32 // where the whole key is in the region: at head, or in the arena after the entry's number
}

// record is a key and value on their way into the buffer.
type record struct {
	lo, hi uint64 // the key's head
	hash   uint64
	word   uint64 // a value of fixed width
	size   uint32 // of the key
	key    string // set only if it is longer than its head
	text   string // a value of variable width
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

const (
	entrySize = 32
	entryCost = entrySize + 2*itemSize // with the space to sort it
	idSize    = 4

	// A slot of the index is an entry's number under some bits of its hash. Entry 0 is unused, so 0 is an empty slot.
	idBits     = 24
	idMask     = 1<<idBits - 1
	firstSlots = 1 << 10

	// Looking keys up is given up if fewer than one in rareRepeats of the first trialRecords was a repeat.
	trialRecords = 1 << 16
	rareRepeats  = 64
)

// buffer holds records in one region, free of pointers:
//
//	entries → singles →   space for sorting   ← arena | index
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

	singles, singleBytes int

	width    run.Width
	stride   run.Width // of a value in the log, where a string is its place and size
	fold     func(a, b uint64) uint64
	folding  uint32   // the entry that fold was last called for
	log      [][]byte // full pages
	page     []byte
	pageSize int

	touched uint64 // keeps the compiler from dropping loads whose purpose is to fill the cache
}

func newBuffer(region []byte, width run.Width, fold func(a, b uint64) uint64) buffer {
	b := buffer{region: region, width: width, stride: width, fold: fold, pageSize: min(len(region)/64, 64<<10)}
	if width == run.Variable {
		b.stride = 8
	}
	b.reset()
	return b
}

func (b *buffer) reset() {
	// A tenth of the region has nearly two slots for each entry that the rest can hold.
	b.arena = (len(b.region) - len(b.region)/10) &^ 63
	b.entries = carve[entry](b.region[:b.arena])[:1]
	b.index = carve[uint32](b.region[b.arena:])
	b.resizeIndex(firstSlots)
	b.free = b.arena - entryCost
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

func home(hash uint64, slots int) int { return int(hash >> 32 * uint64(slots) >> 32) }

func tag(hash uint64) uint32 { return uint32(hash) << idBits }

// insert takes records until the buffer is full, and returns how many.
func (b *buffer) insert(records []record) int {
	if b.indexed {
		b.prefetch(records)
	}
	overhead := entryCost + idSize + int(b.stride) + b.pageSize
	for i := range records {
		r := &records[i]
		if !b.indexed {
			var head [headSize]byte
			if !b.addSingle(r.wholeKey(&head), r.word, r.text) {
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
		if b.records++; b.records == trialRecords && b.fold == nil {
			b.indexed = trialRecords-len(b.entries) >= trialRecords/rareRepeats
		}
	}
	return len(records)
}

// prefetch loads what looking up records will need. The loads of one loop do not depend on each other,
// so their cache misses overlap.
func (b *buffer) prefetch(records []record) {
	index, entries := b.index, b.entries
	var slots [batchSize]uint32
	for i := range records {
		slots[i] = index[home(records[i].hash, len(index))]
	}
	var sum uint32
	for i := range records {
		id := slots[i] ^ tag(records[i].hash)
		matches := uint32(int64(uint64(id)-(idMask+1)) >> 63)
		sum += entries[id&matches].size
	}
	b.touched += uint64(sum)
}

// intern finds or makes the entry for a record's key.
func (b *buffer) intern(r *record) (id uint32, found bool) {
	i := home(r.hash, len(b.index))
	for slot := b.index[i]; slot != 0; slot = b.index[i] {
		if id := slot ^ tag(r.hash); id <= idMask {
			e := &b.entries[id]
			if lo, hi := headWords(&e.head); lo == r.lo && hi == r.hi && e.size == r.size && (r.size <= headSize || b.key(e) == r.key) {
				return id, true
			}
		}
		if i++; i == len(b.index) {
			i = 0
		}
	}
	id = b.newEntry(r)
	b.index[i] = tag(r.hash) | id
	if 3*len(b.entries) > len(b.index) && len(b.index) < cap(b.index) {
		b.resizeIndex(4 * len(b.index))
	}
	return id, false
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

// resizeIndex builds the index anew, in place.
func (b *buffer) resizeIndex(slots int) {
	index := b.index[:min(slots, cap(b.index))]
	clear(index)
	for id := 1; id < len(b.entries); id++ {
		e := &b.entries[id]
		lo, hi := headWords(&e.head)
		hash := hashShort(lo, hi, e.size)
		if e.size > headSize {
			hash = xxh3.HashString(b.key(e))
		}
		i := home(hash, len(index))
		for index[i] != 0 {
			if i++; i == len(index) {
				i = 0
			}
		}
		index[i] = tag(hash) | uint32(id)
	}
	b.index = index
}

func (b *buffer) logValue(id uint32, r *record) {
	if b.stride == 0 {
		return
	}
	word := r.word
	if b.width == run.Variable {
		copy(b.allocate(len(r.text)), r.text)
		word = uint64(b.arena)<<32 | uint64(len(r.text))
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
