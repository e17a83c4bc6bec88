package sorter

import (
	"encoding/binary"
	"slices"

	"mrnode/mr/internal/prefetch"
	"mrnode/mr/internal/run"
)

const cacheLine = 64

// logged reports whether entries have their values in the log.
func (b *buffer) logged() bool { return b.fold == nil && b.stride > 0 }

// layOut copies the log to values so that each entry's lie together, in the order of their arrival.
// The upper half of each entry's word then says where they end. It uses up the index.
func (b *buffer) layOut(values []byte, pulse func()) {
	entries, stride := b.entries, b.stride
	next := b.index[:len(entries)] // where each entry's next value goes; denser than the entries, so more of it stays in the cache
	var end uint64
	for id := 1; id < len(entries); id++ {
		next[id] = uint32(end)
		end += entries[id].word * uint64(stride)
		entries[id].word |= end << 32
	}
	step := idSize + int(stride)
	var places, ahead [2 * lookAhead]uint32
	for _, page := range append(b.log, b.page) {
		for len(page) > 0 {
			batch := places[:min(len(places), len(page)/step)]
			for i := range batch {
				place := &next[binary.LittleEndian.Uint32(page[i*step:])]
				batch[i] = *place
				*place += uint32(stride)
			}
			prefetch.Each(values, batch)
			rest := page[len(batch)*step:]
			following := ahead[:min(len(ahead), len(rest)/step)]
			for i := range following {
				following[i] = slotSize * binary.LittleEndian.Uint32(rest[i*step:])
			}
			prefetch.Each(b.region[b.indexStart():], following)
			for i, place := range batch {
				stride.Store(values[place:], binary.LittleEndian.Uint64(page[i*step+idSize:i*step+idSize+8]))
			}
			page = rest
		}
		pulse()
	}
}

// write gives w the groups of some sorted items.
func (b *buffer) write(w *run.Writer, items []item, values []byte) {
	for _, it := range items {
		if b.isSingle(it) {
			w.Put(b.keyOf(it), b.singleValues(it))
			continue
		}
		e := b.entryOf(it)
		if b.fold != nil {
			binary.LittleEndian.PutUint64(b.folded[:], e.word)
			w.Put(b.key(e), run.Values{Count: 1, Data: run.View(b.folded[:b.width])})
			continue
		}
		if b.stride == 0 {
			w.Put(b.key(e), run.Values{Count: int64(e.word)})
			continue
		}
		count, end := uint32(e.word), uint32(e.word>>32)
		group := values[end-count*uint32(b.stride) : end]
		if b.width != run.Variable {
			w.Put(b.key(e), run.Values{Count: int64(count), Data: run.View(group)})
			continue
		}
		w.Begin(b.key(e))
		b.writeTexts(w, group)
		w.End()
	}
}

// writeTexts gives w the values that some words stand for. Those that are not short lie all over the arena.
func (b *buffer) writeTexts(w *run.Writer, words []byte) {
	var places [2 * lookAhead]uint32
	for batch := range slices.Chunk(words, 8*len(places)) {
		n := 0
		for i := 0; i < len(batch); i += 8 {
			if word := binary.LittleEndian.Uint64(batch[i:]); word&isPlaced != 0 {
				places[n], _ = placeOf(word)
				n++
			}
		}
		prefetch.Each(b.region, places[:n])
		for ; len(batch) > 0; batch = batch[8:] {
			if word := binary.LittleEndian.Uint64(batch); word&isPlaced != 0 {
				at, size := placeOf(word)
				w.Add(0, run.View(b.region[at:at+size]))
			} else {
				w.AddShort(word)
			}
		}
	}
}

// prefetchKeys asks for the start of each key, its middle and what follows it.
func (b *buffer) prefetchKeys(items []item) {
	var places [3 * lookAhead]uint32
	for batch := range slices.Chunk(items, lookAhead) {
		n := 0
		for _, it := range batch {
			places[n], places[n+1], places[n+2] = it.at-idSize, it.at+it.size+1, it.at+it.size/2
			if n += 2; it.size > cacheLine {
				n++
			}
		}
		prefetch.Each(b.region, places[:n])
	}
}

// prefetchValues takes at most lookAhead items, whose keys are in the cache.
func (b *buffer) prefetchValues(items []item, values []byte) {
	if b.singles > 0 && b.width != run.Variable {
		return // they follow their keys
	}
	var places [2 * lookAhead]uint32
	n, base := 0, uint32(cap(b.region)-cap(values))
	for _, it := range items {
		switch {
		case b.isSingle(it):
			size := uint32(len(b.singleValues(it).Data))
			places[n], places[n+1] = it.at+it.size+size/2, it.at+it.size+size
			n += 2
		case it.size > headSize:
			places[n] = entrySize * binary.LittleEndian.Uint32(b.region[it.at-idSize:])
			n++
		case b.logged():
			places[n] = base + uint32(b.entryOf(it).word>>32) - 1
			n++
		}
	}
	prefetch.Each(b.region, places[:n])
}
