package sorter

import "mrnode/mr/internal/run"

// A single is a group that is stored whole, as in a block, with no entry. So it takes little room and one cache miss,
// and a block becomes singles by one copy. It has one value as a rule.

// singlesStart is where the singles lie in the region, after the entries.
func (b *buffer) singlesStart() int { return len(b.entries) * entrySize }

func (b *buffer) singlesEnd() int { return b.singlesStart() + b.singleBytes }

func (b *buffer) isSingle(it item) bool {
	return uint(int(it.at)-b.singlesStart()) <= uint(b.singleBytes)
}

// singleItems are made as the singles arrive, while their keys are in the cache. They grow down from the arena,
// which stands still once there are singles.
func (b *buffer) singleItems(count int) []item {
	end := b.arena &^ (itemSize - 1)
	return carve[item](b.region[end-count*itemSize : end])
}

func (b *buffer) fitsSingles(count, size int) bool { return size+2*count*itemSize <= b.free }

func (b *buffer) addedSingles(count, size int) {
	b.singleBytes += size
	b.free -= size + 2*count*itemSize
	b.singles += count
	b.records += int64(count)
}

// addSingle stores a record if there is room.
func (b *buffer) addSingle(key string, word uint64, text string) bool {
	if !b.fitsSingles(1, len(key)+len(text)+run.MaxFraming) {
		return false
	}
	at := b.singlesEnd()
	b.singleItems(b.singles + 1)[0] = singleItem(at, key)
	b.addedSingles(1, len(b.width.AppendRecord(b.region[at:at], key, word, text)))
	return true
}

// singleItem is for the single that starts at a place.
func singleItem(at int, key string) item {
	return item{run.PrefixOf(key), uint32(at + run.UvarintSize(len(key))), uint32(len(key))}
}

// addGroups stores the groups of a block if there is room, and they are sound. From then on the index is not used.
func (b *buffer) addGroups(groups string) bool {
	if !b.fitsSingles(0, len(groups)) {
		return false
	}
	start, count := b.singlesEnd(), 0
	end, room := start+copy(b.region[start:], groups), (b.free-len(groups))/(2*itemSize)
	items := b.singleItems(b.singles + room)[:room]
	for ; groups != ""; count++ {
		key, _, rest, ok := b.width.CutGroup(groups)
		if !ok || count == room {
			return false
		}
		items[room-1-count], groups = singleItem(end-len(groups), key), rest
	}
	b.indexed = false
	b.addedSingles(count, end-start)
	return true
}

// singleValues gives what follows a single's key.
func (b *buffer) singleValues(it item) run.Values {
	values, _, _ := b.width.CutValues(run.View(b.region[it.at+it.size:]))
	return values
}

// listSingles fills items with the singles, in the order of their arrival.
func (b *buffer) listSingles(items []item) {
	for i, it := range b.singleItems(b.singles) {
		items[len(items)-1-i] = it
	}
}
