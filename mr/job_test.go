package mr

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
)

var roomy = memhost.Plan{SplitSize: 1 << 30, Reducers: 1, SortBuffer: 64 << 20, MergeFactor: 128, Memory: 128 << 20}

func execute[K, V any](job Results[K, V], plan memhost.Plan, input string) memhost.Outcome {
	e := engine.New(definition(job))
	defer e.Close()
	return memhost.Run(e.Run, plan, memhost.File{Name: "in.txt", Text: input})
}

// fields maps lines of "key=value".
func fields[V any](parse func(string) V) Pairs[string, V] {
	return Map(Lines(), func(_ *Task, line string, emit Emit[string, V]) error {
		key, value, _ := strings.Cut(line, "=")
		emit(key, parse(value))
		return nil
	})
}

func asText(s string) string { return s }

func asInt16(s string) int16 {
	n, _ := strconv.Atoi(s)
	return int16(n)
}

// list writes at most limit of each key's values.
func list[V any](pairs Pairs[string, V], limit int) Results[string, string] {
	return Reduce(pairs, func(_ *Task, key string, values iter.Seq[V], emit Emit[string, string]) error {
		var all []V
		for v := range values {
			if all = append(all, v); len(all) == limit {
				break
			}
		}
		emit(key, fmt.Sprint(all))
		return nil
	})
}

func convert[V any](values []string, parse func(string) V) (out []V) {
	for _, v := range values {
		out = append(out, parse(v))
	}
	return out
}

type runner func(memhost.Plan, string) memhost.Outcome

func runnerOf[K, V any](job Results[K, V]) runner {
	return func(plan memhost.Plan, input string) memhost.Outcome { return execute(job, plan, input) }
}

func keepLast(_ *Task, _ string, values iter.Seq[int16], emit func(int16)) error {
	all := slices.Collect(values)
	emit(all[len(all)-1])
	return nil
}

// jobs have a reference, which gives the result for a key from its values in the order of the input.
var jobs = []struct {
	name      string
	run       runner
	reference func(values []string) any
}{
	{"texts in order", runnerOf(list(fields(asText), -1)), func(v []string) any { return v }},
	{"words in total order", runnerOf(list(fields(asInt16).TotalOrder(), -1)), func(v []string) any { return convert(v, asInt16) }},
	{"sorted texts", runnerOf(list(fields(asText).SortValues(), -1)), func(v []string) any { return slices.Sorted(slices.Values(v)) }},
	{"sorted words", runnerOf(list(fields(asInt16).SortValues(), -1)), func(v []string) any { return slices.Sorted(slices.Values(convert(v, asInt16))) }},
	{"first only", runnerOf(list(fields(asText), 1)), func(v []string) any { return v[:1] }},
	{"least only", runnerOf(list(fields(asText).SortValues(), 1)), func(v []string) any { return []string{slices.Min(v)} }},
	{"no values", runnerOf(list(fields(func(string) struct{} { return struct{}{} }), -1)), func(v []string) any { return make([]struct{}, len(v)) }},
	{"fold of texts", runnerOf(Fold(fields(asText), func(a, b string) string { return a + b })), func(v []string) any { return strings.Join(v, "") }},
	{"fold of words", runnerOf(Fold(fields(func(string) int { return 1 }), func(a, b int) int { return a + b })), func(v []string) any { return len(v) }},
	{"fold to the first", runnerOf(Fold(fields(asInt16), func(a, _ int16) int16 { return a })), func(v []string) any { return asInt16(v[0]) }},
	{"combiner", runnerOf(Fold(fields(asInt16).Combine(keepLast), func(_, b int16) int16 { return b })), func(v []string) any { return asInt16(v[len(v)-1]) }},
}

// generate makes keys of many lengths that share prefixes and end in zero bytes, and a few huge records.
func generate(seed uint64, records, keys int) (input string, groups map[string][]string) {
	rng := rand.New(rand.NewPCG(seed, 0))
	groups = map[string][]string{}
	var text strings.Builder
	for range records {
		k := rng.IntN(keys)
		key := strings.Repeat("p", k%5*7) + strings.Repeat(strconv.Itoa(k/15), min(k/15, 1)) + strings.Repeat("\x00", k%3)
		value := strconv.Itoa(rng.IntN(2000) - 1000)
		switch rng.IntN(2000) {
		case 0:
			key += strings.Repeat("k", 20_000)
		case 1:
			value += strings.Repeat("v", 20_000)
		}
		groups[key] = append(groups[key], value)
		text.WriteString(key + "=" + value + "\n")
	}
	return text.String(), groups
}

func check(t rapid.TB, outcome memhost.Outcome, groups map[string][]string, reference func([]string) any, totalOrder bool) {
	t.Helper()
	if outcome.Failure != nil {
		t.Fatalf("%v failed: %+v", outcome.Task, outcome.Failure)
	}
	seen := map[string]bool{}
	var keys []string
	for _, part := range outcome.Parts {
		if !totalOrder {
			keys = nil
		}
		for line := range strings.Lines(part) {
			key, got, _ := strings.Cut(line[:len(line)-1], "\t")
			if seen[key] || groups[key] == nil || got != fmt.Sprint(reference(groups[key])) {
				t.Fatalf("wrong or repeated line %.200q", line)
			}
			seen[key], keys = true, append(keys, key)
		}
		if !slices.IsSorted(keys) {
			t.Fatalf("keys are out of order")
		}
	}
	if len(seen) != len(groups) {
		t.Fatalf("got %d keys, want %d", len(seen), len(groups))
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Fatalf("%d spills were left behind", len(left))
	}
}

func TestAnyPlanGivesTheReference(t *testing.T) {
	t.Chdir(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		job := jobs[rapid.Uint64().Draw(t, "job")%uint64(len(jobs))]
		input, groups := generate(rapid.Uint64().Draw(t, "seed"), 3000-rapid.IntRange(0, 3000).Draw(t, "fewer"), rapid.IntRange(1, 5000).Draw(t, "keys"))
		plan := memhost.Plan{
			SplitSize:   int64(len(input)/rapid.IntRange(1, 20).Draw(t, "maps") + 1),
			Reducers:    rapid.IntRange(1, 7).Draw(t, "reducers"),
			SortBuffer:  rapid.Int64Range(8<<10, 1<<20).Draw(t, "buffer"),
			MergeFactor: rapid.IntRange(2, 16).Draw(t, "factor"),
			Memory:      rapid.Int64Range(64<<10, 64<<20).Draw(t, "memory"),
		}
		outcome := job.run(plan, input)
		check(t, outcome, groups, job.reference, strings.Contains(job.name, "total order"))
	})
}

func TestLargeInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	plan := memhost.Plan{SplitSize: 1 << 30, Reducers: 2, SortBuffer: 10 << 20, MergeFactor: 2, Memory: 4 << 20}
	for _, shape := range []struct {
		name          string
		records, keys int
		jobs          []int
	}{
		{"groups that span blocks and outgrow the heap", 150_000, 1, []int{0, 1, 2, 3, 5}},
		{"keys too distinct to look up", 110_000, 10_000_000, []int{0}},
	} {
		input, groups := generate(1, shape.records, shape.keys)
		for _, i := range shape.jobs {
			t.Run(shape.name+"/"+jobs[i].name, func(t *testing.T) { check(t, jobs[i].run(plan, input), groups, jobs[i].reference, false) })
		}
	}
}

func TestSameTasksGiveSameBytesInAUsedEngine(t *testing.T) {
	t.Chdir(t.TempDir())
	job := Fold(fields(func(s string) float64 { return float64(asInt16(s)) / 7 }), func(a, b float64) float64 { return a + b })
	plan := memhost.Plan{SplitSize: 200_000, Reducers: 3, SortBuffer: 64 << 10, MergeFactor: 2, Memory: 1 << 20}
	input, _ := generate(1, 20_000, 3000)
	other, _ := generate(2, 20_000, 100_000)
	used := engine.New(definition(job))
	defer used.Close()
	maps := plan
	maps.Reducers = 0 // no reduce, which would free the buffer
	memhost.Run(used.Run, maps, memhost.File{Text: other})
	fresh := execute(job, plan, input)
	if fresh.Counters["mrnode/spills"] == 0 || !reflect.DeepEqual(fresh, memhost.Run(used.Run, plan, memhost.File{Text: input})) {
		t.Error("the job did not spill, or its two runs differ")
	}
}

func TestRangesAreBalanced(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, key := range map[string]func(i int) int{
		"presorted": func(i int) int { return i },
		"skewed":    func(i int) int { return 1e9 / (1 + i*7919%100_000) },
	} {
		var input strings.Builder
		for i := range 100_000 {
			fmt.Fprintf(&input, "a/long/shared/prefix/%010d\n", key(i))
		}
		plan := roomy
		plan.Reducers, plan.SplitSize = 8, 700_000
		for i, part := range execute(Sort(fields(asText)), plan, input.String()).Parts {
			if share := float64(len(part)*8) / float64(input.Len()); share < 0.85 || share > 1.2 {
				t.Errorf("%s: part %d has %.2f of its share", name, i, share)
			}
		}
	}
}

// Each pair of types that a test here uses is compiled anew, so package codec tests the other types of key.
func TestKeysSortNaturally(t *testing.T) {
	minusZero, inf := math.Copysign(0, -1), math.Inf(1)
	counted := Map(Lines(), func(_ *Task, _ string, emit Emit[float64, int]) error {
		for _, key := range []float64{inf, 1e6, 0, math.NaN(), minusZero, -math.NaN(), -1.5, -inf} {
			emit(key, 1)
		}
		return nil
	})
	const want = "NaN\t2\n-Inf\t1\n-1.5\t1\n0\t2\n1000000\t1\n+Inf\t1\n"
	if got := execute(Fold(counted, add), roomy, "x").Parts; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q", got)
	}
}

func BenchmarkJobs(b *testing.B) {
	b.Chdir(b.TempDir())
	input, _ := generate(1, 1_000_000, 100_000)
	count := func(_ *Task, key string, values iter.Seq[int16], emit Emit[string, int]) error {
		n := 0
		for range values {
			n++
		}
		emit(key, n)
		return nil
	}
	for _, job := range []struct {
		name string
		run  runner
	}{
		{"fold", runnerOf(Fold(fields(asInt16), func(a, b int16) int16 { return a + b }))},
		{"sort", runnerOf(Sort(fields(asText)))},
		{"sorted values", runnerOf(Reduce(fields(asInt16).SortValues(), count))},
	} {
		b.Run(job.name, func(b *testing.B) {
			b.SetBytes(int64(len(input)))
			b.ReportAllocs()
			for b.Loop() {
				if f := job.run(roomy, input).Failure; f != nil {
					b.Fatal(f)
				}
			}
		})
	}
}

func definition[K, V any](job Results[K, V]) engine.Definition[K, V] {
	return engine.Definition[K, V](job)
}
