package sorter

import (
	"github.com/zeebo/xxh3"

	"mrnode/mr/internal/prefetch"
)

const (
	// A slot of the index is an entry's number under some bits of its hash. Entry 0 is unused, so 0 is an empty slot.
	idBits = 24
	idMask = 1<<idBits - 1

	slotSize    = 4
	fewestSlots = 1 << 10
	lookAhead   = 16 // records
)

func home(hash uint64, slots int) int { return int(hash >> 32 * uint64(slots) >> 32) }

func tag(hash uint64) uint32 { return uint32(hash) << idBits }

// prefetchLookups is called before every lookAhead records from the first. It asks for the entries of the next
// so many and for the slots of those after them, so that memory works on both while these are inserted.
func (b *buffer) prefetchLookups(records []record, at int) {
	if at == 0 {
		b.prefetchSlots(stretch(records, 0))
		b.prefetchSlots(stretch(records, lookAhead))
		b.prefetchEntries(stretch(records, 0))
	}
	b.prefetchEntries(stretch(records, at+lookAhead))
	b.prefetchSlots(stretch(records, at+2*lookAhead))
	if records[at].size > headSize && records[len(records)-1].size > headSize {
		b.prefetchLongKeys(stretch(records, at))
	}
}

func stretch(records []record, from int) []record {
	return records[min(from, len(records)):min(from+lookAhead, len(records))]
}

func (b *buffer) prefetchSlots(records []record) {
	var offsets [lookAhead]uint32
	slots := len(b.index)
	for i := range records {
		offsets[i%lookAhead] = uint32(slotSize * home(records[i].hash, slots))
	}
	prefetch.Each(b.region[b.indexStart():], offsets[:len(records)])
}

func (b *buffer) prefetchEntries(records []record) {
	var offsets [lookAhead]uint32
	index := b.index
	for i := range records {
		offsets[i%lookAhead] = likelyEntry(index, records[i].hash) * entrySize
	}
	prefetch.Each(b.region, offsets[:len(records)])
}

func (b *buffer) prefetchLongKeys(records []record) {
	var offsets [3 * lookAhead]uint32
	for i := range records {
		e := &b.entries[likelyEntry(b.index, records[i].hash)]
		offsets[3*i], offsets[3*i+1], offsets[3*i+2] = e.at, e.at+e.size/2, e.at+e.size
	}
	prefetch.Each(b.region, offsets[:3*len(records)])
}

// likelyEntry gives the entry in a hash's own slot if its tag matches, and else 0.
func likelyEntry(index []uint32, hash uint64) uint32 {
	id := index[home(hash, len(index))] ^ tag(hash)
	return id & uint32(int64(uint64(id)-(idMask+1))>>63)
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
	if 2*len(b.entries) > len(b.index) && len(b.index) < cap(b.index) {
		b.resizeIndex(2 * len(b.entries))
	}
	return id, false
}

// indexStart leaves a tenth of the region, which has nearly two slots for each entry that the rest can hold.
func (b *buffer) indexStart() int { return (len(b.region) - len(b.region)/10) &^ 63 }

// resizeIndex builds the index anew, in place, for so many keys.
func (b *buffer) resizeIndex(keys int) {
	index := b.index[:min(max(4*keys, fewestSlots), cap(b.index))]
	clear(index)
	b.index = index
	var batch [lookAhead]record
	for first := 1; first < len(b.entries); first += lookAhead {
		records := batch[:min(lookAhead, len(b.entries)-first)]
		for i := range records {
			records[i].hash = b.hashOf(&b.entries[first+i])
		}
		b.prefetchSlots(records)
		for n := range records {
			i := home(records[n].hash, len(index))
			for index[i] != 0 {
				if i++; i == len(index) {
					i = 0
				}
			}
			index[i] = tag(records[n].hash) | uint32(first+n)
		}
	}
}

func (b *buffer) hashOf(e *entry) uint64 {
	if e.size > headSize {
		return xxh3.HashString(b.key(e))
	}
	lo, hi := headWords(&e.head)
	return hashShort(lo, hi, e.size)
}
