package wire

import (
	"cmp"
	"slices"
)

// Yield sums up the sizes of a map's partitions in a few numbers, from which the leader tells where each
// reduce's input lies. It does not enter the log.
type Yield struct {
	Even  int64   `msgpack:"even"`            // the mean bytes of the partitions that are not heavy
	Heavy []Heavy `msgpack:"heavy,omitempty"` // largest first
}

// Heavy is a partition that has far more than its part of a map's output.
type Heavy struct {
	Partition int   `msgpack:"partition"`
	Bytes     int64 `msgpack:"bytes"`
}

const maxHeavy = 8

// YieldOf sums up the bytes of each of a map's partitions. It gives nil if there are none.
func YieldOf(sizes []int64) *Yield {
	var total int64
	for _, size := range sizes {
		total += size
	}
	if total == 0 {
		return nil
	}
	var heavy []Heavy
	for partition, size := range sizes {
		if 2*size > 3*total/int64(len(sizes)) && len(sizes) > 1 {
			heavy = append(heavy, Heavy{partition, size})
		}
	}
	slices.SortStableFunc(heavy, func(a, b Heavy) int { return cmp.Compare(b.Bytes, a.Bytes) })
	heavy = heavy[:min(len(heavy), maxHeavy)]
	for _, h := range heavy {
		total -= h.Bytes
	}
	return &Yield{Even: total / int64(max(1, len(sizes)-len(heavy))), Heavy: heavy}
}
