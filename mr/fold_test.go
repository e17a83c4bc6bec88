package mr

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// span is the first and last of some numbers, and how many there are.
type span struct{ First, Last, Count int }

func TestStructsFoldInTheOrderOfTheInput(t *testing.T) {
	t.Chdir(t.TempDir())
	const records = 3_000
	pairs := fields(func(s string) span { return span{int(asInt16(s)), int(asInt16(s)), 1} })
	job := Fold(pairs, func(a, b span) span {
		if b.Last < 0 {
			panic("boom")
		}
		return span{a.First, b.Last, a.Count + b.Count}
	})
	for name, keyOf := range map[string]func(i int) int{
		"few keys": func(i int) int { return i % 7 }, "in bursts": func(i int) int { return i / 5 % 200 }, "scattered": func(i int) int { return i % 500 },
	} {
		var input strings.Builder
		spans := map[string]span{}
		for i := range records {
			key := strings.Repeat("k", keyOf(i)%20) + fmt.Sprint(keyOf(i))
			fmt.Fprintf(&input, "%s=%d\n", key, i)
			if spans[key].Count == 0 {
				spans[key] = span{First: i}
			}
			spans[key] = span{spans[key].First, i, spans[key].Count + 1}
		}
		var want []string
		for key, s := range spans {
			want = append(want, fmt.Sprintf("%s\t%d\t%d\t%d\n", key, s.First, s.Last, s.Count))
		}
		slices.Sort(want)
		plan := roomy
		plan.SortBuffer = 16 << 10
		got := succeeded(t, execute(job, plan, input.String()))
		if !slices.Equal(linesOf(got.Parts...), want) || got.Counters["mrnode/map-output-records"] != records {
			t.Errorf("%s: got %.200q and %v", name, got.Parts, got.Counters)
		}
	}
	if f := execute(job, roomy, "a=1\na=-1\n").Failure; f == nil || f.Message != "panic: boom" || f.At != `key "a"` {
		t.Errorf("a panic gives %+v", f)
	}
	skipping := roomy
	skipping.SkipRecords = 1
	got := succeeded(t, execute(job, skipping, "b=1\na=1\na=-1\nb=2\n"))
	if got.Parts[0] != "b\t1\t2\t2\n" || got.Counters["mrnode/skipped-groups"] != 1 || got.Counters["mrnode/map-output-records"] != 4 {
		t.Errorf("with skipping, a panic gives %q and %v", got.Parts, got.Counters)
	}
}
