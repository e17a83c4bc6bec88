package mr

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

func executeOn[K, V any](job Results[K, V], plan memhost.Plan, files ...memhost.File) memhost.Outcome {
	e := engine.New(definition(job))
	defer e.Close()
	return memhost.Run(e.Run, plan, files...)
}

func blueprintOf[K, V any](job Results[K, V], params ...wire.Param) wire.Blueprint {
	return engine.New(definition(job)).Run(taskwire.Task{Describe: true, Params: params}, nil).Blueprint
}

func add(a, b int) int { return a + b }

func words(input Input[string]) Pairs[string, int] {
	return Map(input, func(_ *Task, line string, emit Emit[string, int]) error {
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
		return nil
	})
}

// crossed writes each pairing of a key's values, and a key's one side if it has no other.
func crossed[L, R any](left Pairs[string, L], right Pairs[string, R]) Results[string, string] {
	return Join(left, right, func(_ *Task, key string, left iter.Seq[L], right iter.Seq[R], emit Emit[string, string]) error {
		var all []string
		for l := range left {
			for r := range right {
				all = append(all, fmt.Sprint(l, "-", r))
			}
		}
		if all == nil {
			all = []string{fmt.Sprint(slices.Collect(left), slices.Collect(right))}
		}
		emit(key, strings.Join(all, " "))
		return nil
	})
}

func TestStageThatIsReadTwiceRunsOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	counts := Fold(words(Lines()), add).Named("count").AsCSV("word", "count")
	doubled := MapOnly(Map(From(counts), func(_ *Task, p Pair[string, int], emit Emit[string, float64]) error {
		emit(p.Key, 2*float64(p.Value))
		return nil
	}))
	both := Fold(Union(counts.Pairs(), words(Lines().Named("more"))), add).Reducers(3)
	job := crossed(both.Pairs(), doubled.Pairs())

	want := "[{0 count [{ false 0}] false 0 []} {1  [{ true 0} {more false 0}] false 3 []} {2  [{ true 0}] true 0 []} {3  [{ true 1} { true 2}] false 0 []}]"
	if got := fmt.Sprint(blueprintOf(job).Stages); got != want {
		t.Errorf("the stages are %s", got)
	}
	plan := roomy
	plan.SplitSize = 64
	files := []memhost.File{{Name: "a", Text: "a b a\n"}, {Name: "b", Text: "b c\n", Input: "more"}}
	if got := succeeded(t, executeOn(job, plan, files...)).Parts; !slices.Equal(got, []string{"a\t2-4\nb\t2-2\nc\t[1] []\n"}) {
		t.Errorf("got %q", got)
	}
	plan.Format.Compress, plan.MapOnly = wire.Gzip, true
	if got := succeeded(t, executeOn(job.AsBinary(), plan, files...)); got.Suffix != ".gz" {
		t.Errorf("without its reducer the job writes parts in %q", got.Suffix)
	}
}

func TestJobWithoutItsReducerWritesThePairsAsEmitted(t *testing.T) {
	t.Chdir(t.TempDir())
	plan := roomy
	plan.SplitSize, plan.MapOnly = 6, true
	got := succeeded(t, execute(Fold(words(Lines()).TotalOrder(), add).AsCSV("w", "n"), plan, "b a b\nc\n"))
	if !slices.Equal(got.Parts, []string{"b\t1\na\t1\nb\t1\n", "c\t1\n"}) || got.Suffix != "" || got.Counters["mrnode/map-output-records"] != 4 {
		t.Errorf("got %+v", got)
	}
	plan.SplitSize = 100
	if got := succeeded(t, execute(crossed(words(Lines()), fields(asText)), plan, "a=b")).Parts; !slices.Equal(got, []string{"a=b\t1\n", "a\tb\n"}) {
		t.Errorf("a join gives %q", got)
	}
}

func TestJoinOfGroupsLargerThanMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	const many = 20_000
	counting := func(count int) Pairs[string, int] {
		return Map(Lines(), func(_ *Task, line string, emit Emit[string, int]) error {
			for i := range count {
				emit(line, i)
			}
			return nil
		})
	}
	job := Join(counting(many), counting(many), func(_ *Task, key string, left, right iter.Seq[int], emit Emit[string, int]) error {
		for l := range left {
			if l%(many/2) != 7 {
				continue
			}
			for _, side := range []iter.Seq[int]{left, right} {
				next := 0
				for v := range side {
					if v == next {
						next++
					}
				}
				emit(key, next)
			}
		}
		return nil
	})
	plan := roomy
	plan.SortBuffer, plan.Memory = 1<<20, 2<<20
	got := succeeded(t, execute(job, plan, "a\nb\n"))
	if want := strings.Repeat("a\t20000\n", 4) + strings.Repeat("b\t20000\n", 4); got.Parts[0] != want || got.Counters["mrnode/spills"] < 8 {
		t.Errorf("got %q after %d spills", got.Parts, got.Counters["mrnode/spills"])
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}
}

func TestSetupAndCleanup(t *testing.T) {
	t.Chdir(t.TempDir())
	var log []string
	note := func(what string) func(*Task) error {
		return func(t *Task) error {
			log = append(log, what+" "+t.Name())
			return nil
		}
	}
	last := func(t *Task, emit Emit[string, int]) error {
		emit("end of "+t.Name(), 1)
		return nil
	}
	job := Fold(words(Lines()).Setup(note("set up")).Setup(Once(note("once"))).Cleanup(last), add).Setup(note("set up")).Cleanup(last)
	plan := roomy
	plan.SplitSize = 2
	got := succeeded(t, execute(job, plan, "a\na\n"))
	if want := "a\t2\nend of map-0\t1\nend of map-1\t1\nend of reduce-0\t1\n"; got.Parts[0] != want {
		t.Errorf("got %q", got.Parts)
	}
	if want := []string{"once map-0", "set up map-0", "set up map-1", "set up reduce-0"}; !slices.Equal(log, want) {
		t.Errorf("the calls were %q", log)
	}

	plan.SkipRecords = 10
	for at, failing := range map[string]Results[string, int]{
		"set-up":   job.Setup(func(*Task) error { return errors.New("no") }),
		"clean-up": Fold(words(Lines()).Cleanup(func(*Task, Emit[string, int]) error { panic("no") }), add),
	} {
		if got := execute(failing, plan, "a\n"); got.Ending != wire.Failed || got.Failure.At != at {
			t.Errorf("a failed %s gives %+v", at, got.Failure)
		}
	}
}

func TestSideOutputs(t *testing.T) {
	t.Chdir(t.TempDir())
	seen, unused := NewSide[string, int]("seen").AsCSV("word", "count"), NewSide[int, int]("unused")
	noting := func(p Pairs[string, int]) Results[string, int] {
		return Reduce(p.TotalOrder().Cleanup(func(t *Task, _ Emit[string, int]) error {
			seen.Emit(t, "map", 0)
			return nil
		}), func(t *Task, word string, values iter.Seq[int], emit Emit[string, int]) error {
			seen.Emit(t, word, len(slices.Collect(values)))
			emit("all", 1)
			return nil
		}).Sides(seen, unused)
	}
	got := succeeded(t, execute(noting(noting(words(Lines())).Named("first").Reducers(2).Pairs()), roomy, "a b"))
	want := map[string]string{
		"_seen/part-first-map-00000.csv": "map,0", "_seen/part-first-reduce-00000.csv": "a,1", "_seen/part-first-reduce-00001.csv": "b,1",
		"_seen/part-map-00000.csv": "map,0", "_seen/part-map-00001.csv": "map,0", "_seen/part-00000.csv": "all,2",
	}
	if !maps.EqualFunc(got.Extras, want, func(got, row string) bool { return got == "word,count\n"+row+"\n" }) || got.Counters["mrnode/side-output-records"] != 6 {
		t.Errorf("got %q and %v", got.Extras, got.Counters)
	}
}

func TestEachSideOutputHasItsOwnFormat(t *testing.T) {
	t.Chdir(t.TempDir())
	side := NewSide[string, int]
	lines := side("lines").AsJSONLines("word", "count")
	chosen := side("chosen").As(func(r Results[string, int]) Results[string, int] { return r.AsCSV("w", "n") })
	job := Reduce(words(Lines()), func(t *Task, word string, _ iter.Seq[int], _ Emit[string, int]) error {
		lines.Emit(t, word, 1)
		chosen.Emit(t, word, 2)
		return nil
	}).Sides(lines, chosen).Reducers(1)
	want := map[string]string{"_lines/part-00000.jsonl": `{"word":"a","count":1}` + "\n", "_chosen/part-00000.csv": "w,n\na,2\n"}
	if got := succeeded(t, execute(job, roomy, "a")).Extras; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestParameters(t *testing.T) {
	t.Chdir(t.TempDir())
	job := WithParams(func(p *Params) Results[string, int] {
		p.Require("rounds")
		rounds, scale := p.Int("rounds", 0, "how often to double"), p.Float("scale", 1, "a factor")
		p.Check(rounds >= 0, "rounds must not be negative")
		p.Check(p.Duration("window", time.Hour, "how far to look back") >= time.Minute, "window is too short")
		counts := Fold(words(Lines()), func(a, b int) int { return int(scale) * (a + b) })
		for range rounds {
			counts = Fold(Union(counts.Pairs(), counts.Pairs()), add)
		}
		return counts
	}).AsCSV("word", "count")
	for given, want := range map[string]string{
		"rounds=0":            "word,count\na,2\n",
		"rounds=29":           "word,count\na,1073741824\n",
		"rounds=1 scale=1e1":  "word,count\na,40\n",
		"":                    "the program needs the parameter rounds. Add --set rounds=VALUE.",
		"rounds=1.5":          `rounds cannot be "1.5": it must be a whole number. It is how often to double.`,
		"rounds=-1":           "rounds must not be negative",
		"rounds=1 scale=NaN":  "it must be a number",
		"rounds=0 window=59s": "window is too short",
		"rounds=0 window=60":  "it must be a duration",
		"rounds=64":           "the program has 65 stages",
		"runds=1 scale=wrong": "Did you mean rounds?",
	} {
		plan := roomy
		plan.SortBuffer = 64 << 10
		for param := range strings.FieldsSeq(given) {
			name, value, _ := strings.Cut(param, "=")
			plan.Params = append(plan.Params, wire.Param{Name: name, Value: value})
		}
		outcome := execute(job, plan, "a a")
		got := strings.Join(outcome.Parts, "")
		if f := outcome.Failure; f != nil {
			got = f.Message + ". " + f.Remedy
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}

func TestJobsThatCannotWorkAreRefusedBeforeTheyStart(t *testing.T) {
	t.Chdir(t.TempDir())
	visits, _ := numbered([]Pair[visit, int]{})
	text, counts := words(Lines()), Fold(words(Lines()), add)
	side := NewSide[int, int]
	for want, run := range map[string]runner{
		"the job is empty":             runnerOf(Results[int, int]{}),
		"a stage has no input":         runnerOf(Sort(Union[int, int]())),
		"an input is empty":            runnerOf(Sort(words(Input[string]{}))),
		`no field "Town"`:              runnerOf(Sort(visits.OrderBy("Town"))),
		"cannot be grouped by City":    runnerOf(listed(visits.OrderBy("Day", "City").GroupBy("City"))),
		"would split the groups":       runnerOf(listed(visits.GroupBy("City").PartitionBy("Day"))),
		"would split a group":          runnerOf(listed(text.GroupFunc(strings.EqualFold))),
		"cannot group keys":            runnerOf(Sort(visits.GroupBy("City"))),
		"a member of a union":          runnerOf(Sort(Union(text, text.Descending()))),
		"a join cannot combine":        runnerOf(crossed(text.SortValues(), text)),
		"a map-only stage cannot":      runnerOf(MapOnly(text.Descending())),
		"a map-only stage has no":      runnerOf(MapOnly(text).Reducers(1)),
		"cannot have 0 reducers":       runnerOf(counts.Reducers(0)),
		`two stages are named "a"`:     runnerOf(Sort(counts.Named("a").Pairs()).Named("a")),
		`"../a" cannot be the name`:    runnerOf(counts.Sides(side("../a"))),
		`"logs" of a side output is`:   runnerOf(counts.Sides(side("logs"))),
		"two side outputs":             runnerOf(counts.Sides(side("a"), side("A"))),
		"chan int cannot be":           runnerOf(counts.Sides(NewSide[int, chan int]("a"))),
		"func() cannot be":             runnerOf(crossed(text, fields(func(string) func() { return nil }))),
		"map[int]int cannot be":        runnerOf(Sort(Map(Lines(), func(*Task, string, Emit[map[int]int, int]) error { return nil }))),
		"the program does not read -i": runnerOf(Sort(words(Lines().Named("a")))),
		"the name of a setting":        runnerOf(WithParams(func(p *Params) Results[string, int] { return counts.Reducers(p.Int("timeout", 1, "")) })),
	} {
		got := run(roomy, "a")
		if got.Ending != wire.Hopeless || got.Task.Kind != wire.PlanTask || !strings.Contains(got.Failure.Message, want) || got.Failure.Remedy == "" {
			t.Errorf("want %q, got %+v from %v", want, got.Failure, got.Task)
		}
	}
}

func TestBuiltinCounters(t *testing.T) {
	t.Chdir(t.TempDir())
	plan := roomy
	plan.SplitSize = 8
	folded := Fold(words(Lines()), add)
	first := Reduce(words(Lines()).Combine(func(_ *Task, _ string, _ iter.Seq[int], emit func(int)) error {
		emit(1)
		return nil
	}), func(_ *Task, word string, _ iter.Seq[int], emit Emit[string, int]) error {
		emit(word, 1)
		return nil
	})
	for _, job := range []Results[string, int]{folded, first} {
		got := succeeded(t, execute(job, plan, "a a b a\na\n")).Counters
		for name, want := range map[string]int64{
			"map-input-records": 2, "map-input-bytes": 10, "map-output-records": 5, "combine-input-records": 5, "combine-output-records": 3,
			"reduce-input-records": 3, "reduce-input-groups": 2, "reduce-input-bytes": got["mrnode/map-output-bytes"],
			"reduce-output-records": 2, "reduce-output-bytes": 8,
		} {
			if got["mrnode/"+name] != want {
				t.Errorf("%s is %d, want %d", name, got["mrnode/"+name], want)
			}
		}
	}
}
