package run

import "strings"

// Order is an order of keys other than that of their bytes, for which nil stands.
// One that contradicts itself gives keys in no useful order, but loses none. It is not safe for concurrent use.
type Order interface {
	// Compare orders two keys, which it decodes. It gives 0 only for equal bytes.
	Compare(a, b string) int
	// NewTable makes room for so many decoded keys.
	NewTable(slots int) Table
}

// Table holds decoded keys, so that comparing them again and again decodes nothing. It does not break ties.
type Table interface {
	// Set decodes a key, whose bytes must never change.
	Set(slot int, key string)
	// SetVariants, if it can, sets the first slots to a key with each of words, big-endian, in place of its last 8 bytes.
	SetVariants(key string, words []uint64) bool
	// Compare orders the keys in two slots.
	Compare(a, b int) int
	// Sort lists the first n slots in order, stably. The list is valid until the next call.
	Sort(n int) []int32
	// StartGroup makes the key in a slot the first of a group.
	StartGroup(slot int)
	// InGroup reports whether the key in a slot belongs to that group.
	InGroup(slot int) bool
}

// Keys are the functions of a key's type that make an [Order].
type Keys[K any] struct {
	// Decode overwrites a key, which may then point into encoded.
	Decode  func(key *K, encoded string)
	Compare func(a, b K) int
	// DecodeLast, which may be nil, changes each key as if the last 8 bytes of its encoding were the word at its index.
	DecodeLast func(keys []K, words []uint64)
	// SameGroup is needed only for [Table.InGroup].
	SameGroup func(a, b K) bool
}

// Order orders keys as Compare does once they are decoded, and by their bytes where it finds them equal.
func (k Keys[K]) Order() Order { return &order[K]{Keys: k} }

type order[K any] struct {
	Keys[K]
	a, b K
}

func (o *order[K]) Compare(a, b string) int {
	if a == b {
		return 0
	}
	o.Decode(&o.a, a)
	o.Decode(&o.b, b)
	if c := o.Keys.Compare(o.a, o.b); c != 0 {
		return c
	}
	return strings.Compare(a, b)
}

func (o *order[K]) NewTable(slots int) Table {
	return &table[K]{decode: o.Decode, decodeLast: o.DecodeLast, compare: o.Keys.Compare, sameGroup: o.SameGroup, keys: make([]K, slots)}
}

type table[K any] struct {
	decode     func(*K, string)
	decodeLast func([]K, []uint64)
	compare    func(a, b K) int
	sameGroup  func(a, b K) bool
	keys       []K
	first      K // of the group

	list, scratch []int32
	ends          []int // of the sorted stretches of list
}

func (t *table[K]) Set(slot int, key string) { t.decode(&t.keys[slot], key) }

func (t *table[K]) SetVariants(key string, words []uint64) bool {
	if t.decodeLast == nil {
		return false
	}
	keys := t.keys[:len(words)]
	t.decode(&keys[0], key)
	for done := 1; done < len(keys); done *= 2 {
		copy(keys[done:], keys[:done])
	}
	t.decodeLast(keys, words)
	return true
}

func (t *table[K]) Compare(a, b int) int { return t.compare(t.keys[a], t.keys[b]) }

func (t *table[K]) StartGroup(slot int) { t.first = t.keys[slot] }

func (t *table[K]) InGroup(slot int) bool { return t.sameGroup(t.first, t.keys[slot]) }
