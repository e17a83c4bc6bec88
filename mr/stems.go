package mr

import (
	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/stem"
)

// emitCut is like [shuffle.emitTo] for a secondary sort by a comparator. The user's partitioner may be nil.
func emitCut[K, V any](a *engine.Attempt, s *shuffle[K, V], own func(key K, reducers int) int, out *stem.Cutter) Emit[K, V] {
	keys, values, reducers := s.emitKeys, s.emitValues, out.Partitioner.Count
	asEmitted := own != nil && keys.Lossless()
	partition := func(k K) int {
		if !asEmitted {
			key := keys.Key(k) // a key that cannot be encoded is the record's fault
			defer a.FailOnPanic()
			return out.Partition(key)
		}
		defer a.FailOnPanic()
		partition := own(k, reducers)
		if partition < 0 || partition >= reducers {
			panic(outOfRange(partition, reducers, s.DescribeKey(keys.Key(k))))
		}
		return partition
	}
	flip, isInt := values.IsInt64()
	return func(k K, v V) {
		switch label := keys.AppendKey(out.Label(partition(k)), &k); {
		case isInt:
			out.Add(label, codec.Bits(v)^flip, "")
		case values.Width == run.Variable:
			out.Add(label, 0, values.Text(v))
		default:
			out.Add(label, values.Word(v), "")
		}
	}
}
