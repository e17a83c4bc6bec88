package sorter

import (
	"math/bits"
	"sort"

	"github.com/zeebo/xxh3"

	"mrnode/mr/internal/run"
)

// Partitioner gives each key to one of Count partitions.
type Partitioner struct {
	Count int
	// Cuts, if there are any, are the least key of each partition but the first. Otherwise keys are hashed.
	Cuts [][]byte
}

func (p Partitioner) hashes() bool { return p.Count > 1 && len(p.Cuts) == 0 }

// Of gives a key's partition. It is the same on every machine.
func (p Partitioner) Of(key string) int {
	if p.hashes() {
		partition, _ := bits.Mul64(xxh3.HashString(key), uint64(p.Count))
		return int(partition)
	}
	return sort.Search(len(p.Cuts), func(i int) bool { return key < run.View(p.Cuts[i]) })
}
