package run

import "strings"

// Order is an order of keys other than that of their bytes, for which nil stands.
// One that contradicts itself gives keys in no useful order, but loses none.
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
	// Compare orders the keys in two slots.
	Compare(a, b int) int
	// Sort lists the first n slots in order, stably. The list is valid until the next call.
	Sort(n int) []int32
}

// OrderOf orders keys as compare does once they are decoded, and by their bytes where it finds them equal.
// What decode returns may point into its argument.
func OrderOf[K any](decode func(string) K, compare func(a, b K) int) Order {
	return order[K]{decode, compare}
}

type order[K any] struct {
	decode  func(string) K
	compare func(a, b K) int
}

func (o order[K]) Compare(a, b string) int {
	if a == b {
		return 0
	}
	if c := o.compare(o.decode(a), o.decode(b)); c != 0 {
		return c
	}
	return strings.Compare(a, b)
}

func (o order[K]) NewTable(slots int) Table {
	return &table[K]{decode: o.decode, compare: o.compare, keys: make([]K, slots)}
}

type table[K any] struct {
	decode  func(string) K
	compare func(a, b K) int
	keys    []K

	list, scratch []int32
	ends          []int // of the sorted stretches of list
}

func (t *table[K]) Set(slot int, key string) { t.keys[slot] = t.decode(key) }

func (t *table[K]) Compare(a, b int) int { return t.compare(t.keys[a], t.keys[b]) }
