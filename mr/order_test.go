package mr

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
)

type visit struct {
	City string
	Day  int
	Name string
}

// numbered emits the i-th of some pairs for the line i.
func numbered[K, V any](pairs []Pair[K, V]) (Pairs[K, V], string) {
	var input strings.Builder
	for i := range pairs {
		fmt.Fprintln(&input, i)
	}
	return Map(Parsed(func(line string, i *int) error {
		_, err := fmt.Sscan(line, i)
		return err
	}), func(_ *Task, i int, emit Emit[K, V]) error {
		emit(pairs[i].Key, pairs[i].Value)
		return nil
	}), input.String()
}

// listed writes each group's key and values.
func listed[K, V any](pairs Pairs[K, V]) Results[string, struct{}] {
	return Reduce(pairs, func(_ *Task, key K, values iter.Seq[V], emit Emit[string, struct{}]) error {
		emit(fmt.Sprint(key, slices.Collect(values)), struct{}{})
		return nil
	})
}

func succeeded(t rapid.TB, o memhost.Outcome) memhost.Outcome {
	t.Helper()
	if o.Ending != wire.Succeeded {
		t.Fatalf("%v failed: %+v", o.Task, o.Failure)
	}
	return o
}

func linesOf(parts ...string) []string { return slices.Collect(strings.Lines(strings.Join(parts, ""))) }

// caseless brings its own order and hash.
type caseless string

func (c caseless) Compare(other caseless) int {
	return cmp.Compare(strings.ToLower(string(c)), strings.ToLower(string(other)))
}

func (c caseless) Hash() uint64 { return uint64(strings.ToLower(string(c))[0]) }

// falling brings its own order alone.
type falling int8

func (f falling) Compare(other falling) int { return cmp.Compare(other, f) }

func checkListed[K, V any](t *testing.T, choose func(Pairs[K, V]) Pairs[K, V], data []Pair[K, V], want ...string) {
	t.Helper()
	p, input := numbered(data)
	plan := roomy
	plan.SplitSize, plan.Reducers = 4, len(want)
	if got := succeeded(t, execute(listed(choose(p)), plan, input)).Parts; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTypesThatBringTheirOwnOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	type words = Pairs[caseless, int]
	data := []Pair[caseless, int]{{"b", 1}, {"a", 2}, {"B", 3}, {"C", 4}, {"A", 5}}
	checkListed(t, func(p words) words { return p }, data, "B[3 1]\n", "A[5 2]\nC[4]\n")
	checkListed(t, words.Descending, data, "C[4]\nb[1 3]\na[2 5]\n")
	if p, input := numbered(data); execute(Sort(p), roomy, input).Parts[0] != "A\t5\na\t2\nB\t3\nb\t1\nC\t4\n" {
		t.Error("a sort changed keys that compare equal")
	}

	type key struct {
		Word caseless
		Rank int
	}
	ranked := []Pair[key, int]{{key{"a", 3}, 3}, {key{"b", 1}, 1}, {key{"A", 2}, 2}, {key{"a", 1}, 1}}
	p, input := numbered(ranked)
	plan := roomy
	for plan.Reducers = 1; plan.Reducers < 6; plan.Reducers++ {
		for field, want := range map[string]string{"Word": "{a 1} [1 2 3]\n{b 1} [1]\n", "Rank": "{A 2} [2]\n{a 1} [1 1]\n{a 3} [3]\n"} {
			got := linesOf(succeeded(t, execute(listed(p.GroupBy(field)), plan, input)).Parts...)
			if slices.Sort(got); strings.Join(got, "") != want {
				t.Errorf("grouped by %s among %d reducers: %q", field, plan.Reducers, got)
			}
		}
	}
	checkListed(t, func(p Pairs[int, falling]) Pairs[int, falling] { return p.SortValues() },
		[]Pair[int, falling]{{0, 1}, {0, -2}, {0, 3}}, "0 [3 1 -2]\n")
}

// unhashed is equal in any letter case, and does not say how to hash that.
type unhashed string

func (u unhashed) Compare(other unhashed) int { return caseless(u).Compare(caseless(other)) }

func TestEqualPartsWithNoHashStayOneGroup(t *testing.T) {
	t.Chdir(t.TempDir())
	type key struct {
		Word caseless
		Tag  unhashed
	}
	p, input := numbered([]Pair[key, int]{{key{"a", "xy"}, 1}, {key{"A", "XY"}, 2}, {key{"a", "Xy"}, 3}, {key{"a", "xY"}, 4}})
	plan := roomy
	for plan.Reducers = 1; plan.Reducers < 6; plan.Reducers++ {
		for _, pairs := range []Pairs[key, int]{p, p.GroupBy("Tag"), p.GroupBy("Word", "Tag")} {
			if got := linesOf(succeeded(t, execute(listed(pairs), plan, input)).Parts...); len(got) != 1 {
				t.Errorf("grouped by %q among %d reducers: %q", pairs.keys.groupBy, plan.Reducers, got)
			}
		}
	}
}

func TestValuesSortByFieldsInMemoryAndOnDisk(t *testing.T) {
	t.Chdir(t.TempDir())
	type value struct {
		Name caseless
		Day  int
	}
	var data []Pair[int, value]
	for i := range 600 {
		data = append(data, Pair[int, value]{0, value{caseless("aBc"[i%3:][:1]), i * 7 % 601}})
	}
	p, input := numbered(data)
	for _, sortBuffer := range []int64{4 << 10, 1 << 20} {
		for fields, compare := range map[string]func(a, b value) int{
			"-Day":      func(a, b value) int { return b.Day - a.Day },
			"Name -Day": func(a, b value) int { return cmp.Or(a.Name.Compare(b.Name), b.Day-a.Day) },
		} {
			var want []value
			for _, pair := range data {
				want = append(want, pair.Value)
			}
			slices.SortFunc(want, compare)
			plan := roomy
			plan.SortBuffer = sortBuffer
			if got := succeeded(t, execute(listed(p.SortValues(strings.Fields(fields)...)), plan, input)); got.Parts[0] != fmt.Sprintln(0, want) {
				t.Errorf("%s with a buffer of %d gives %.200s", fields, sortBuffer, got.Parts[0])
			}
		}
	}
}

func TestAComparatorSeesEachLastField(t *testing.T) {
	t.Chdir(t.TempDir())
	var data []Pair[vector, int]
	for i, z := range []float64{1, -2, 1.5, 3, -2, 0} {
		data = append(data, Pair[vector, int]{vector{X: float64(i % 2), Z: z}, i}, Pair[vector, int]{vector{X: 2, Z: 64 + z}, i})
	}
	p, input := numbered(data)
	p = p.OrderFunc(func(a, b vector) int { return cmp.Or(cmp.Compare(b.X, a.X), cmp.Compare(b.Z*b.Z, a.Z*a.Z)) }).
		GroupFunc(func(a, b vector) bool { return a.X == b.X }).PartitionFunc(func(vector, int) int { return 0 })
	const want = "{2 0 67} [3 2 0 5 1 4]\n{1 0 3} [3 1 5]\n{0 0 -2} [4 2 0]\n"
	if got := succeeded(t, execute(listed(p), roomy, input)).Parts[0]; got != want {
		t.Errorf("got %q", got)
	}
}

func TestPartitionsOfStructsNeverChange(t *testing.T) {
	t.Chdir(t.TempDir())
	p, input := numbered(slices.Repeat([]Pair[visit, int]{{visit{"Oslo", -2, "Ann"}, 1}}, 20))
	plan := roomy
	plan.SplitSize, plan.Reducers = 16, 37
	const day = "\x7f\xff\xff\xff\xff\xff\xff\xfe"
	for hashed, pairs := range map[string]Pairs[visit, int]{
		"Oslo\x00" + day + "Ann\x00": p,
		"Oslo\x00":                   p.GroupBy("City"),
		"Ann\x00":                    p.GroupBy("Name").OrderFunc(func(a, b visit) int { return b.Day - a.Day }),
		day:                          p.PartitionBy("Day"),
	} {
		parts := succeeded(t, execute(listed(pairs), plan, input)).Parts
		if len(linesOf(parts...)) != 1 || parts[sorter.Hash(hashed, plan.Reducers)] == "" {
			t.Errorf("hashing %q gives %q", hashed, parts)
		}
	}
}

func TestPartitionerOfTheUser(t *testing.T) {
	t.Chdir(t.TempDir())
	halves := func(word string, _ int) int { return int(word[0]-'A') / 11 }
	job := list(fields(asText).PartitionFunc(halves), 1).Reducers(2)
	if got := succeeded(t, execute(job, roomy, "L=1\nK=2\nA=3\n")).Parts; !slices.Equal(got, []string{"A\t[3]\nK\t[2]\n", "L\t[1]\n"}) {
		t.Errorf("got %q", got)
	}
	plan := roomy
	plan.SkipRecords = 10 // no record is to blame
	if f := execute(job, plan, "A=1\nZ=2\n").Failure; f == nil || f.Message != `the partitioner sent the key "Z" to reducer 2, but there are 2` {
		t.Errorf("got %+v", f)
	}
}

func TestFaultsInASecondarySortAreNotBadRecords(t *testing.T) {
	t.Chdir(t.TempDir())
	plan := roomy
	plan.SkipRecords = 10
	p, input := numbered([]Pair[visit, int]{{visit{"a", 1, "x"}, 1}, {visit{"a", 1, "y"}, 2}})
	p = p.OrderFunc(func(_, _ visit) int { return 0 }).GroupFunc(func(_, _ visit) bool { return true })
	for want, pairs := range map[string]Pairs[visit, int]{
		`the partitioner sent the key {"a" 1 "x"} to reducer 7, but there are 1`: p.PartitionFunc(func(visit, int) int { return 7 }),
		"panic: order": p.OrderFunc(func(_, _ visit) int { panic("order") }),
		"panic: group": p.GroupFunc(func(_, _ visit) bool { panic("group") }),
	} {
		if f := execute(listed(pairs).Reducers(1), plan, input).Failure; f == nil || f.Message != want {
			t.Errorf("got %+v, want %s", f, want)
		}
	}
}

func TestPanicOfAComparatorIsNotABadRecord(t *testing.T) {
	t.Chdir(t.TempDir())
	plan := roomy
	plan.SkipRecords = 10
	job := list(fields(asText).OrderFunc(func(a, b string) int {
		if a == "c" || b == "c" {
			panic("boom")
		}
		return strings.Compare(a, b)
	}), 9)
	for _, plan.SplitSize = range []int64{4, 1 << 20} { // in a reduce, and in a map
		if f := execute(job, plan, "a=1\nb=1\nc=1\n").Failure; f == nil || f.Message != "panic: boom" || !strings.Contains(f.Detail, "order_test.go") {
			t.Errorf("got %+v", f)
		}
	}
}

func TestAuditShowsBrokenRules(t *testing.T) {
	t.Chdir(t.TempDir())
	plan := roomy
	plan.SplitSize, plan.Reducers = 8, 2
	audited := func(job Results[string, string], audit *engine.Audit) string {
		e := engine.New(definition(job))
		defer e.Close()
		e.Audit = audit
		return strings.Join(succeeded(t, memhost.Run(e.Run, plan, memhost.File{Name: "in", Text: "a=1\na=2\na=3\nA=4\n"})).Parts, "")
	}
	wrapped := fields(asText).PartitionFunc(func(string, int) int { return 0 }).
		Combine(func(_ *Task, _ string, values iter.Seq[string], emit func(string)) error {
			emit("(" + strings.Join(slices.Collect(values), " ") + ")")
			return nil
		})
	for combining, want := range map[engine.Combining]string{
		engine.CombineNever: "a\t[1 2 3]\n", engine.CombineInMaps: "a\t[(1 2) (3)]\n", engine.CombineAgain: "a\t[(((1 2)) ((3)))]\n",
	} {
		if got := audited(list(wrapped, 9), &engine.Audit{Combining: combining}); !strings.HasSuffix(got, want) {
			t.Errorf("combining %d gives %q, want %q", combining, got, want)
		}
	}
	for mask, splits := range map[byte]bool{'a' - 'A': true, 0: false} {
		var audit engine.Audit
		audited(list(fields(asText).GroupFunc(strings.EqualFold).PartitionFunc(func(k string, _ int) int { return int(min(k[0]&mask, 1)) }), 9), &audit)
		if err := audit.SplitGroup(); (err != nil) != splits {
			t.Errorf("the mask %d gives %v", mask, err)
		}
	}
}
