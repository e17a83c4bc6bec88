package mr

import (
	"cmp"
	"fmt"
	"iter"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"mrnode/mr/internal/memhost"
)

type vector struct{ X, Y, Z float64 }

// passing sends a pair for each line to a reducer that allocates nothing itself, and through such a combiner if asked.
func passing[K, V any](pair func(line string) (K, V), choose func(Pairs[K, V]) Pairs[K, V], combined bool) runner {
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
	if combined {
		pairs = pairs.Combine(func(_ *Task, _ K, values iter.Seq[V], emit func(V)) error {
			values(keep)
			emit(last)
			return nil
		})
	}
	return runnerOf(Reduce(pairs, func(_ *Task, key K, values iter.Seq[V], emit Emit[K, V]) error {
		values(keep)
		emit(key, last)
		return nil
	}))
}

func plain[K, V any](p Pairs[K, V]) Pairs[K, V] { return p }

// Tasks allocate, so the test is of what more records add. That is only blocks and pages of keys, which many share.
func TestEngineAllocatesNothingPerRecord(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		lineSize = len("000000 of the records\n")
		more     = 10_000
		sampled  = 50_000 // records, beyond which a sample grows no more
		late     = 66_000 // distinct keys, after which a map stops sorting
	)
	var input strings.Builder
	for i := range late + more {
		fmt.Fprintf(&input, "%06d of the records\n", i)
	}
	number := func(line string) int {
		n, _ := strconv.Atoi(line[:6])
		return n
	}
	texts := func(line string) (string, string) { return line, line[:6] }
	numbers := func(line string) (int, float64) { return number(line), 0.5 }
	points := func(line string) (vector, vector) { return vector{X: float64(number(line))}, vector{Z: 1} }
	visits := func(line string) (visit, int) { return visit{line[:5], number(line) / 2, line[5:]}, 1 }
	type visited = Pairs[visit, int]
	byCity := func(a, b visit) int { return cmp.Compare(b.City, a.City) }
	byName := func(a, b visit) int { return cmp.Or(byCity(a, b), cmp.Compare(a.Name, b.Name)) }
	oddFirst := func(a, b visit) int { return cmp.Or(byCity(a, b), int(b.Name[0]%2)-int(a.Name[0]%2)) }
	cities := func(compare func(a, b visit) int) func(visited) visited {
		return func(p visited) visited {
			return p.OrderFunc(compare).GroupFunc(func(a, b visit) bool { return a.City == b.City }).PartitionBy("City")
		}
	}
	counted := Map(Lines(), func(_ *Task, line string, emit Emit[string, int]) error {
		emit(line, 1)
		return nil
	})
	spans := Map(Lines(), func(_ *Task, line string, emit Emit[string, span]) error {
		emit(line[:5], span{Count: 1})
		return nil
	})
	for name, c := range map[string]struct {
		run     runner
		records int
	}{
		"strings":   {passing(texts, plain, true), more},
		"numbers":   {passing(numbers, Pairs[int, float64].Descending, true), more},
		"structs":   {passing(points, func(p Pairs[vector, vector]) Pairs[vector, vector] { return p.SortValues() }, true), more},
		"groups":    {passing(visits, func(p visited) visited { return p.GroupBy("City").OrderBy("-Day") }, true), more},
		"functions": {passing(visits, cities(byCity), true), more},

		"stems":             {passing(visits, cities(byCity), false), more},
		"overlapping stems": {passing(visits, cities(oddFirst), false), more},
		"stems by fields":   {passing(visits, func(p visited) visited { return p.GroupBy("City").OrderFunc(byName) }, false), more},
		"stems in ranges":   {passing(visits, func(p visited) visited { return cities(byCity)(p).TotalOrder() }, false), sampled},

		"strings sorted late": {passing(texts, plain, false), late},
		"structs sorted late": {passing(visits, func(p visited) visited { return p.OrderFunc(byName) }, false), late},
		"a fold sorted late":  {runnerOf(Fold(counted, add)), late},
		"a fold of structs":   {runnerOf(Fold(spans, func(a, _ span) span { return a })), more},
		"a pipeline":          {runnerOf(Fold(Fold(counted, add).Pairs(), add)), more},
	} {
		for _, budget := range []int{0, 1} {
			plan := memhost.Plan{SplitSize: 1 << 30, Reducers: 2, SortBuffer: 16 << 20, MergeFactor: 8, Memory: 64 << 20, SkipRecords: budget}
			allocations := func(records int) int64 {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				outcome := succeeded(t, c.run(plan, input.String()[:records*lineSize]))
				runtime.ReadMemStats(&after)
				if unsorted := leftUnsorted(outcome, 0); unsorted != (c.records == late) {
					t.Errorf("%s: the map left its output unsorted: %v", name, unsorted)
				}
				return int64(after.Mallocs - before.Mallocs)
			}
			if added := allocations(c.records+more) - allocations(c.records); added > more/25 {
				t.Errorf("%s, with a budget of %d: %d allocations for %d more records", name, budget, added, more)
			}
		}
	}
}
