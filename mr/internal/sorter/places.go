package sorter

import "github.com/zeebo/xxh3"

// Places numbers distinct keys as they come. Unlike a Go map it finds a short key with one read of memory.
// The zero value is empty.
type Places struct {
	// Keys has a copy of each, at its place.
	Keys   []string
	slots  []placeSlot // a power of two, at most half of them used
	lender lender
}

type placeSlot struct {
	lo, hi uint64 // the head of a short key, or the hash of a long one
	size   uint32
	next   uint32 // one more than the place, so that 0 is an empty slot
}

// Find gives a key's place, which is a new one unless found.
func (p *Places) Find(key string) (place int, found bool) {
	if 2*len(p.Keys) >= len(p.slots) {
		p.grow()
	}
	var lo, hi uint64
	switch {
	case len(key) > headSize:
		lo = xxh3.HashString(key)
	case withinPage(key):
		head, mask := overread(key), &headMasks[len(key)]
		lo, hi = headWords(&head)
		lo, hi = lo&mask[0], hi&mask[1]
	default:
		var head [headSize]byte
		copy(head[:], key)
		lo, hi = headWords(&head)
	}
	size := uint32(len(key))
	for i := hashShort(lo, hi, size); ; i++ {
		switch s := &p.slots[i&uint64(len(p.slots)-1)]; {
		case s.next == 0:
			p.Keys = append(p.Keys, p.lender.lend(key))
			*s = placeSlot{lo, hi, size, uint32(len(p.Keys))}
			return len(p.Keys) - 1, false
		case s.lo == lo && s.hi == hi && s.size == size && (size <= headSize || p.Keys[s.next-1] == key):
			return int(s.next - 1), true
		}
	}
}

func (p *Places) grow() {
	old := p.slots
	p.slots = make([]placeSlot, max(4*len(old), 64))
	mask := uint64(len(p.slots) - 1)
	for _, s := range old {
		if s.next == 0 {
			continue
		}
		i := hashShort(s.lo, s.hi, s.size)
		for p.slots[i&mask].next != 0 {
			i++
		}
		p.slots[i&mask] = s
	}
}

// Clear forgets all keys.
func (p *Places) Clear() {
	clear(p.slots)
	clear(p.Keys)
	p.Keys = p.Keys[:0]
}
