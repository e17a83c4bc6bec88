package mr

import (
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/stem"
)

// emitCut is like [shuffle.emitTo] for a secondary sort by a comparator. The user's partitioner may be nil.
func emitCut[K, V any](a *engine.Attempt, s *shuffle[K, V], own func(key K, reducers int) int, out *stem.Cutter) Emit[K, V] {
	keys, values, reducers := s.emitKeys, s.emitValues, out.Partitioner.Count
	asEmitted := own != nil && keys.Lossless()
	partition := func(k K, key string) int {
		defer a.FailOnPanic()
		if asEmitted {
			return inRange(own(k, reducers), reducers, key, &s.Shuffle)
		}
		return out.Partition(key)
	}
	return func(k K, v V) {
		if key := keys.Key(k); values.Width == run.Variable {
			out.Add(partition(k, key), key, 0, values.Text(v))
		} else {
			out.Add(partition(k, key), key, values.Word(v), "")
		}
	}
}
