package mr

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/internal/run"
)

// ordering is a choice of order, groups and partitions, with plain functions that say what it means.
type ordering[K any] struct {
	choose  func(Pairs[K, int]) Pairs[K, int]
	compare func(a, b K) int
	same    func(a, b K) bool
}

type reduced[K any] struct {
	first  K
	values []int
}

// check gives each list of keys to a map, with their places as values, and compares what the reducers kept with a
// stable sort. If the plan skips records, some fail after they have emitted.
func (o ordering[K]) check(t *testing.T, natural func(a, b K) int, plan memhost.Plan, total bool, lists ...[]K) memhost.Outcome {
	t.Helper()
	keys, bad := slices.Concat(lists...), func(place int) bool { return plan.SkipRecords > 0 && place%101 == 2 }
	var files []memhost.File
	var good []int
	place := 0
	for _, list := range lists {
		var text []byte
		for end := place + len(list); place < end; place++ {
			if text = fmt.Appendln(text, place); !bad(place) {
				good = append(good, place)
			}
		}
		files = append(files, memhost.File{Name: fmt.Sprint(len(files)), Text: string(text)})
	}
	pairs := o.choose(Map(Lines(), func(_ *Task, line string, emit Emit[K, int]) error {
		place, _ := strconv.Atoi(line)
		if emit(keys[place], place); bad(place) {
			return errors.New("bad")
		}
		return nil
	}))
	if total {
		pairs = pairs.TotalOrder()
	}
	compare := func(a, b K) int { return cmp.Or(o.compare(a, b), natural(a, b)) }
	var got, want []reduced[K]
	var task string
	busy := 0
	e := engine.New(definition(Reduce(pairs, func(reducer *Task, key K, values iter.Seq[int], _ Emit[string, struct{}]) error {
		if name := reducer.Name(); name != task {
			task, busy = name, busy+1
		} else if compare(got[len(got)-1].first, key) >= 0 {
			t.Errorf("%s got %v out of order", task, key)
		}
		got = append(got, reduced[K]{key, slices.Collect(values)})
		return nil
	})))
	defer e.Close()
	outcome := succeeded(t, memhost.Run(e.Run, plan, files...))

	slices.SortFunc(good, func(a, b int) int { return cmp.Or(compare(keys[a], keys[b]), a-b) })
	for _, place := range good {
		if len(want) == 0 || !o.same(want[len(want)-1].first, keys[place]) {
			want = append(want, reduced[K]{first: keys[place]})
		}
		want[len(want)-1].values = append(want[len(want)-1].values, place)
	}
	if !total {
		slices.SortFunc(got, func(a, b reduced[K]) int { return compare(a.first, b.first) })
	}
	if !slices.EqualFunc(got, want, func(a, b reduced[K]) bool { return natural(a.first, b.first) == 0 && slices.Equal(a.values, b.values) }) {
		t.Fatalf("with %+v, in total order %v: got %.300s, want %.300s", plan, total, fmt.Sprint(got), fmt.Sprint(want))
	}
	for name, count := range map[string]int{"map-output-records": len(good), "reduce-input-records": len(good), "reduce-input-groups": len(want)} {
		if counted := outcome.Counters["mrnode/"+name]; counted != int64(count) {
			t.Errorf("with %+v, %s is %d, and not %d", plan, name, counted, count)
		}
	}
	if len(keys) >= 400 && busy < 2 {
		t.Errorf("with %+v, one reducer got everything", plan)
	}
	return outcome
}

// checkSpilling checks few keys in several maps, whose buffers are tiny.
func (o ordering[K]) checkSpilling(t *testing.T, natural func(a, b K) int, random func(*rand.Rand) K) {
	t.Helper()
	for seed := range 10 {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		keys := make([]K, []int{0, 3, 40, 400, 400}[seed/2])
		for i := range keys {
			keys[i] = random(rng)
		}
		plan := memhost.Plan{SplitSize: 700, Reducers: 3 + rng.IntN(4), SortBuffer: 4 << 10, MergeFactor: 3, Memory: 1 << 24, SkipRecords: seed / 8 * 10}
		o.check(t, natural, plan, seed%2 == 1, keys)
	}
}

// leftUnsorted reports whether a map left its first partition to the reducer to sort.
func leftUnsorted(o memhost.Outcome, mapIndex int) bool {
	_, unsorted := run.Peek(run.Run{Next: func() (run.Block, error) { return run.Block{Data: o.Blocks[mapIndex][0][0]}, nil }})
	return unsorted
}

func TestOrdersGroupsAndPartitionsAgreeWithAStableSort(t *testing.T) {
	t.Chdir(t.TempDir())
	natural := func(a, b visit) int {
		return cmp.Or(cmp.Compare(a.City, b.City), a.Day-b.Day, cmp.Compare(a.Name, b.Name))
	}
	reversed := func(a, b visit) int { return natural(b, a) }
	lateFirst := func(a, b visit) int { return cmp.Or(cmp.Compare(a.City, b.City), b.Day-a.Day) }
	byLength := func(a, b visit) int { return cmp.Or(len(b.City)-len(a.City), lateFirst(a, b)) }
	byDay := func(a, b visit) int { return b.Day - a.Day }
	byName := func(a, b visit) int { return cmp.Compare(b.Name, a.Name) }
	equal := func(a, b visit) bool { return a == b }
	sameCity := func(a, b visit) bool { return a.City == b.City }
	sameDay := func(a, b visit) bool { return a.Day == b.Day }
	sameName := func(a, b visit) bool { return a.Name == b.Name }
	var kept [][2]string // what the job's functions were given, and a copy
	keep := func(v visit) visit {
		kept = append(kept, [2]string{v.City, strings.Clone(v.City)})
		return v
	}
	type pairs = Pairs[visit, int]
	orderings := map[string]ordering[visit]{
		"descending":        {pairs.Descending, reversed, equal},
		"by a field":        {func(p pairs) pairs { return p.OrderBy("-Day") }, byDay, equal},
		"grouped":           {func(p pairs) pairs { return p.GroupBy("City").OrderBy("-Day") }, lateFirst, sameCity},
		"falling groups":    {func(p pairs) pairs { return p.OrderBy("-Day").GroupBy("Day") }, byDay, sameDay},
		"all falling":       {func(p pairs) pairs { return p.GroupBy("City").Descending() }, reversed, sameCity},
		"by another field":  {func(p pairs) pairs { return p.PartitionBy("Name") }, natural, equal},
		"by a function":     {func(p pairs) pairs { return p.OrderFunc(byDay) }, byDay, equal},
		"function, fields":  {func(p pairs) pairs { return p.OrderFunc(byDay).GroupBy("City") }, lateFirst, sameCity},
		"grouping function": {func(p pairs) pairs { return p.GroupFunc(sameCity).PartitionBy("City") }, natural, sameCity},
		"functions, hashed": {func(p pairs) pairs { return p.OrderFunc(byDay).GroupFunc(sameDay).PartitionBy("Day") }, byDay, sameDay},
		"by the last field": {func(p pairs) pairs { return p.OrderFunc(byName).GroupFunc(sameName).PartitionBy("Name") }, byName, sameName},
		"all functions": {func(p pairs) pairs {
			return p.OrderFunc(func(a, b visit) int { return byLength(keep(a), keep(b)) }).
				GroupFunc(func(a, b visit) bool { return sameCity(keep(a), keep(b)) }).
				PartitionFunc(func(v visit, n int) int { return len(keep(v).City) % n })
		}, byLength, sameCity},
	}
	words := []string{"", "a", "a\x00", "ab", "b", "\xff", "a rather long name for a city"}
	random := func(rng *rand.Rand) visit {
		return visit{words[rng.IntN(len(words))], rng.IntN(9) - 4, words[rng.IntN(len(words))]}
	}
	for name, o := range orderings {
		t.Run(name, func(t *testing.T) { o.checkSpilling(t, natural, random) })
	}
	if slices.ContainsFunc(kept, func(k [2]string) bool { return k[0] != k[1] }) {
		t.Error("a key changed after a function was given it")
	}

	rng := rand.New(rand.NewPCG(1, 0))
	distinct, repeated := make([]visit, 67_000), make([]visit, 500)
	for i := range distinct {
		distinct[i] = random(rng)
		distinct[i].Day = i * 7919 % len(distinct)
	}
	for i := range repeated {
		repeated[i] = distinct[rng.IntN(100)*670]
	}
	for name, total := range map[string]bool{"grouped": true, "by a function": false} {
		t.Run(name+", sorted late", func(t *testing.T) {
			plan := roomy
			plan.Reducers, plan.SkipRecords = 3, 1000
			if got := orderings[name].check(t, natural, plan, total, repeated, distinct, repeated); leftUnsorted(got, 0) || !leftUnsorted(got, 1) {
				t.Error("the maps did not each choose by their own keys")
			}
		})
	}
}

func TestZerosAndNaNsAreOneKeyEachInASecondarySort(t *testing.T) {
	t.Chdir(t.TempDir())
	natural := func(a, b vector) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Z, b.Z)) }
	bySize := func(a, b vector) int { return cmp.Or(cmp.Compare(b.X, a.X), cmp.Compare(math.Abs(a.Z), math.Abs(b.Z))) }
	numbers := []float64{math.NaN(), -math.NaN(), 0, math.Copysign(0, -1), math.Inf(-1), -1.5, 1.5, 2}
	for _, same := range []func(a, b vector) bool{
		func(a, b vector) bool { return cmp.Compare(a.X, b.X) == 0 },
		func(a, b vector) bool { return bySize(a, b) == 0 },
	} {
		choose := func(p Pairs[vector, int]) Pairs[vector, int] {
			return p.OrderFunc(bySize).GroupFunc(same).PartitionFunc(func(v vector, _ int) int { return int(math.Float64bits(v.X) >> 63) })
		}
		ordering[vector]{choose, bySize, same}.checkSpilling(t, natural, func(rng *rand.Rand) vector {
			return vector{X: numbers[rng.IntN(len(numbers))], Z: numbers[rng.IntN(len(numbers))]}
		})
	}
}
