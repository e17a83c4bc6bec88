package mr

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"mrnode/mr/internal/memhost"
)

type vector struct{ X, Y, Z float64 }

// passing sends a pair for each line through a combiner and a reducer that allocate nothing themselves.
func passing[K, V any](pair func(line string) (K, V), choose func(Pairs[K, V]) Pairs[K, V]) runner {
	pairs := choose(Map(Lines(), func(t *Task, line string, emit Emit[K, V]) error {
		t.Count("lines", "read", 1)
		emit(pair(line))
		return nil
	}))
	var last V
	keep := func(v V) bool {
		last = v
		return true
	}
	return runnerOf(Reduce(pairs.Combine(func(_ *Task, _ K, values iter.Seq[V], emit func(V)) error {
		values(keep)
		emit(last)
		return nil
	}), func(_ *Task, key K, values iter.Seq[V], emit Emit[K, V]) error {
		values(keep)
		emit(key, last)
		return nil
	}))
}

func plain[K, V any](p Pairs[K, V]) Pairs[K, V] { return p }

func TestEngineAllocatesNothingPerRecord(t *testing.T) {
	t.Chdir(t.TempDir())
	const records = 20_000
	var input strings.Builder
	for i := range records {
		fmt.Fprintf(&input, "%05d of the records in this file\n", i)
	}
	number := func(line string) int { return int(asInt16(line[:5])) }
	texts := func(line string) (string, string) { return line, line[:5] }
	points := func(line string) (vector, vector) { return vector{X: float64(number(line))}, vector{Z: 1} }
	visits := func(line string) (visit, int) { return visit{line[:5], 1, line[5:]}, 1 }
	counted := Map(Lines(), func(_ *Task, line string, emit Emit[string, int]) error {
		emit(line, 1)
		return nil
	})
	for name, run := range map[string]runner{
		"strings": passing(texts, plain),
		"numbers": passing(func(line string) (int, float64) { return number(line), 0.5 }, Pairs[int, float64].Descending),
		"structs": passing(points, func(p Pairs[vector, vector]) Pairs[vector, vector] { return p.SortValues() }),
		"groups":  passing(visits, func(p Pairs[visit, int]) Pairs[visit, int] { return p.GroupBy("City").OrderBy("-Day") }),
		"functions": passing(visits, func(p Pairs[visit, int]) Pairs[visit, int] {
			return p.OrderFunc(func(a, b visit) int { return strings.Compare(b.City, a.City) }).
				GroupFunc(func(a, b visit) bool { return a.City == b.City }).PartitionBy("City")
		}),
		"a fold":     runnerOf(Fold(counted, add)),
		"a pipeline": runnerOf(Fold(Fold(counted, add).Pairs(), add)),
	} {
		for _, budget := range []int{0, 1} {
			plan := memhost.Plan{SplitSize: 1 << 30, Reducers: 2, SortBuffer: 8 << 20, MergeFactor: 8, Memory: 64 << 20, SkipRecords: budget}
			// Tasks and blocks take some.
			if allocs := testing.AllocsPerRun(1, func() { succeeded(t, run(plan, input.String())) }); allocs > records/10 {
				t.Errorf("%s, with a budget of %d: %v allocations for %d records", name, budget, allocs, records)
			}
		}
	}
}
