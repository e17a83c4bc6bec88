package mr

import (
	"encoding/binary"
	"slices"
	"strings"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
)

// keyOptions are what the user has chosen for the keys of pairs. Of each two or three alternatives, the last choice holds.
type keyOptions[K any] struct {
	chosen bool

	orderBy []string
	compare func(a, b K) int

	groupBy   []string
	sameGroup func(a, b K) bool
	apart     bool // even keys that their type finds equal

	partitionBy []string
	partition   func(key K, reducers int) int
	totalOrder  bool
}

// OrderBy sorts keys by fields of a struct, and then by its other fields, rising. A minus before a name makes it
// descend, and a dot reaches into a struct within: OrderBy("City", "-At.Year"). It is as fast as the natural order.
func (p Pairs[K, V]) OrderBy(fields ...string) Pairs[K, V] {
	p.keys.chosen, p.keys.orderBy, p.keys.compare = true, fields, nil
	return p
}

// Descending reverses the natural order of the keys.
func (p Pairs[K, V]) Descending() Pairs[K, V] { return p.OrderBy("-") }

// OrderFunc sorts keys as [slices.SortFunc] would. Keys that differ stay apart even if compare finds them equal,
// and come in their natural order; to make them one group, add [Pairs.GroupFunc].
// With [Pairs.GroupBy] it sorts the keys within each group.
func (p Pairs[K, V]) OrderFunc(compare func(a, b K) int) Pairs[K, V] {
	p.keys.chosen, p.keys.orderBy, p.keys.compare = true, nil, compare
	return p
}

// GroupBy gives all keys that agree in these fields to one call of the reducer, with the first of those keys and
// the values of one key after another. That is a secondary sort by the other fields:
//
//	readings.GroupBy("Station").OrderBy("-Time")
//
// Keys are sorted by these fields first, and partitioned by them unless something else is chosen.
// A combiner still takes one key at a time.
func (p Pairs[K, V]) GroupBy(fields ...string) Pairs[K, V] {
	p.keys.chosen, p.keys.groupBy, p.keys.sameGroup = true, fields, nil
	return p
}

// GroupFunc is like [Pairs.GroupBy] for the keys that same finds to belong together. The order must put them next to
// each other, and a partitioner must send them to one reducer, unless the stage has a total order or one reducer.
func (p Pairs[K, V]) GroupFunc(same func(a, b K) bool) Pairs[K, V] {
	p.keys.chosen, p.keys.groupBy, p.keys.sameGroup = true, nil, same
	return p
}

// PartitionBy spreads keys over the reducers by a hash of these fields alone.
func (p Pairs[K, V]) PartitionBy(fields ...string) Pairs[K, V] {
	p.keys.chosen, p.keys.partitionBy, p.keys.partition, p.keys.totalOrder = true, fields, nil, false
	return p
}

// PartitionFunc sends each key to the reducer that f names, from 0 to reducers-1. Its answer must be the same in
// every process. [Results.Reducers] fixes their number.
func (p Pairs[K, V]) PartitionFunc(f func(key K, reducers int) int) Pairs[K, V] {
	p.keys.chosen, p.keys.partitionBy, p.keys.partition, p.keys.totalOrder = true, nil, f, false
	return p
}

// TotalOrder gives each reducer a range of keys, so that the parts of the output are in order one after another.
// The ranges come from running the map function on a sample of the input, whose counters are dropped. No group is split.
func (p Pairs[K, V]) TotalOrder() Pairs[K, V] {
	p.keys.chosen, p.keys.partitionBy, p.keys.partition, p.keys.totalOrder = true, nil, nil, true
	return p
}

// apply erases the options, and gives the codec that they call for.
func (o keyOptions[K]) apply(s *engine.Shuffle) (*codec.Codec[K], error) {
	natural, err := codec.For[K](codec.KeyRole)
	if err != nil {
		return nil, err
	}
	fields, err := o.fields()
	if err != nil {
		return nil, err
	}
	keys, err := codec.Ordered[K](fields)
	if err != nil {
		return nil, err
	}
	s.DescribeKey, s.TotalOrder = keys.Describe, o.totalOrder
	compare, same := o.compare, o.applyGrouping(s, keys)
	if len(o.groupBy) > 0 {
		if compare == nil && len(o.orderBy) == 0 {
			compare = natural.Compare()
		}
		if compare != nil {
			compare = keys.LeadingFirst(len(o.groupBy), compare)
		}
	}
	if compare == nil {
		compare = keys.Compare()
	}
	if compare != nil {
		s.Order, s.OrderGroups = run.Keys[K]{Decode: keys.KeyInto, DecodeLast: keys.DecodeLast(), Compare: compare, SameGroup: same}.Order(), same != nil
		if count := len(o.groupBy); count > 0 {
			s.StemSize = func(key string) int { return len(keys.Prefix(key, count)) }
		} else if o.sameGroup != nil {
			s.StemSize = keys.BeforeLastField()
		}
	}
	return keys, o.applyPartitioning(s, keys)
}

// fields gives those that lead a key's encoding: the group's, and then the rest of the order's.
func (o keyOptions[K]) fields() ([]codec.Field, error) {
	order := parseFields(o.orderBy)
	within := slices.IndexFunc(order, func(f codec.Field) bool { return !slices.Contains(o.groupBy, f.Name) })
	if within < 0 {
		within = len(order)
	}
	fields := slices.Clone(order[:within])
	for _, name := range o.groupBy {
		named := func(f codec.Field) bool { return f.Name == name }
		switch {
		case slices.ContainsFunc(order[within:], named):
			return nil, wire.Errorf(wire.Invalid, "keys that are ordered by %s before %s cannot be grouped by %[2]s", order[within].Name, name).
				Fix("Put the fields of GroupBy first in OrderBy.")
		case !slices.ContainsFunc(fields, named):
			// Where the whole key descends, so do its groups.
			fields = append(fields, codec.Field{Name: name, Descending: slices.Contains(o.orderBy, "-")})
		}
	}
	return append(fields, order[within:]...), nil
}

func parseFields(names []string) (fields []codec.Field) {
	for _, name := range names {
		name, descending := strings.CutPrefix(name, "-")
		fields = append(fields, codec.Field{Name: name, Descending: descending})
	}
	return fields
}

// applyGrouping gives the function that groups keys, unless their bytes do.
func (o keyOptions[K]) applyGrouping(s *engine.Shuffle, keys *codec.Codec[K]) (same func(a, b K) bool) {
	count := len(o.groupBy)
	own := keys.LeadingCompare(count)
	if count == 0 && o.compare == nil && !o.apart && keys.Hash() != nil {
		own = keys.Compare() // a type that brings both its order and its hash says which of its values are one key
	}
	switch {
	case o.sameGroup != nil:
		same = o.sameGroup
	case own != nil:
		same = func(a, b K) bool { return own(a, b) == 0 }
	case count > 0:
		s.GroupPrefix = func(key string) string { return keys.Prefix(key, count) }
	}
	if same != nil {
		s.SameGroup = onDecoded(keys, same)
	}
	return same
}

// onDecoded decodes a once for all the keys that it is compared with in a row.
func onDecoded[K any](keys *codec.Codec[K], same func(a, b K) bool) func(a, b string) bool {
	var encoded string
	var first, other K
	return func(a, b string) bool {
		if a != encoded || a == "" {
			encoded, first = a, keys.FromKey(a)
		}
		keys.KeyInto(&other, b)
		return same(first, other)
	}
}

func (o keyOptions[K]) applyPartitioning(s *engine.Shuffle, keys *codec.Codec[K]) (err error) {
	switch hash := keys.Hash(); {
	case o.partition != nil:
		var decoded K
		s.Partition = func(key string, reducers int) int {
			keys.KeyInto(&decoded, key)
			partition := o.partition(decoded, reducers)
			if partition < 0 || partition >= reducers {
				panic(outOfRange(partition, reducers, keys.Describe(key)))
			}
			return partition
		}
	case len(o.partitionBy) > 0:
		for _, name := range o.partitionBy {
			if len(o.groupBy) > 0 && !slices.ContainsFunc(o.groupBy, func(g string) bool { return strings.HasPrefix(name+".", g+".") }) {
				return wire.Errorf(wire.Invalid, "partitioning by %s would split the groups, which are by %s", name, strings.Join(o.groupBy, ", ")).
					Fix("Partition by some of the fields of GroupBy, or leave PartitionBy out.")
			}
		}
		s.Partition, err = byFields(keys, o.partitionBy)
	case len(o.groupBy) > 0:
		if s.GroupPrefix == nil {
			s.Partition, err = byFields(keys, o.groupBy)
		}
	case hash != nil:
		s.Partition = func(key string, reducers int) int { return byHash(hash(keys.FromKey(key)), reducers) }
	}
	return err
}

func outOfRange(partition, reducers int, key string) *wire.Error {
	return wire.Errorf(wire.Invalid, "the partitioner sent the key %s to reducer %d, but there are %d", key, partition, reducers).
		Fix("Make it return a number from 0 to %d, or fix the number of reducers with the method Reducers.", reducers-1)
}

// byFields hashes some fields of keys, which need not be those that lead their encoding.
func byFields[K any](keys *codec.Codec[K], names []string) (func(string, int) int, error) {
	chosen, err := codec.Ordered[K](parseFields(names))
	if err != nil {
		return nil, err
	}
	if hash := chosen.LeadingHash(len(names)); hash != nil {
		return func(key string, reducers int) int { return byHash(hash(keys.FromKey(key)), reducers) }, nil
	}
	return func(key string, reducers int) int {
		return sorter.Hash(chosen.Prefix(chosen.Key(keys.FromKey(key)), len(names)), reducers)
	}, nil
}

// byHash goes by the remainder, as a weak hash may vary only in its low bits.
func byHash(hash uint64, reducers int) int { return int(hash % uint64(reducers)) }

// apply erases the options that concern the order of values, and gives the codec that they call for.
func (o valueOptions[K, V]) apply(s *engine.Shuffle) (*codec.Codec[V], error) {
	values, err := codec.For[V]("value")
	if err == nil && o.sortBy != nil {
		values, err = codec.Ordered[V](parseFields(o.sortBy))
	}
	if err != nil {
		return nil, err
	}
	s.Width, s.SortValues = values.Width, o.sortBy != nil
	if own := values.Compare(); own != nil && s.SortValues {
		decode := func(v *V, text string) { *v = values.FromText(text) }
		if values.Width != run.Variable {
			decode = func(v *V, word string) { *v = values.FromWord(binary.BigEndian.Uint64([]byte(word))) }
		}
		s.ValueOrder = run.Keys[V]{Decode: decode, Compare: own}.Order()
	}
	return values, nil
}
