package mr_test

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mrnode/mr"
	"mrnode/mr/mrtest"
)

// show runs a job, with one reducer unless it has chosen a number, and prints its output.
func show[K, V any](job mr.Results[K, V], setup mrtest.Setup) *mrtest.Output {
	setup.Reducers = 1
	out, err := mrtest.Try(job, setup)
	if err != nil {
		panic(err)
	}
	fmt.Println(strings.Join(out.Lines(), "\n"))
	return out
}

func words() mr.Pairs[string, int] {
	return mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int]) error {
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
		return nil
	})
}

func add(a, b int) int { return a + b }

type reading struct {
	City string
	Day  time.Time
}

func readings() mr.Pairs[reading, float64] {
	return mr.Map(mr.CSV("city", "day", "celsius"), func(_ *mr.Task, row mr.Row, emit mr.Emit[reading, float64]) error {
		day, dayErr := time.Parse(time.DateOnly, row.Text("day"))
		celsius, err := row.Float("celsius")
		emit(reading{row.Text("city"), day}, celsius)
		return cmp.Or(dayErr, err)
	})
}

const weather = `city,day,celsius
Oslo,2026-01-02,-4
Lima,2026-01-01,24
Oslo,2026-01-01,-1
Oslo,2026-01-01,-3
`

func ExampleReduce() {
	means := mr.Reduce(readings(), func(_ *mr.Task, key reading, values iter.Seq[float64], emit mr.Emit[reading, float64]) error {
		var sum, count float64
		for celsius := range values {
			sum, count = sum+celsius, count+1
		}
		emit(key, sum/count)
		return nil
	})
	show(means, mrtest.Setup{Input: weather})
	// Output:
	// Lima	2026-01-01T00:00:00Z	24
	// Oslo	2026-01-01T00:00:00Z	-2
	// Oslo	2026-01-02T00:00:00Z	-4
}

func ExamplePairs_GroupBy() {
	newestFirst := readings().GroupBy("City").OrderBy("-Day")
	latest := mr.Reduce(newestFirst, func(_ *mr.Task, first reading, values iter.Seq[float64], emit mr.Emit[string, float64]) error {
		for celsius := range values {
			emit(first.City+first.Day.Format(" on Jan 2"), celsius)
			break
		}
		return nil
	})
	show(latest, mrtest.Setup{Input: weather})
	// Output:
	// Lima on Jan 1	24
	// Oslo on Jan 2	-4
}

func ExamplePairs_PartitionFunc() {
	halves := words().PartitionFunc(func(word string, _ int) int {
		if strings.ToUpper(word) < "L" {
			return 0
		}
		return 1
	})
	out, _ := mrtest.Try(mr.Fold(halves, add).Reducers(2), mrtest.Setup{Input: "lime kiwi apple"})
	fmt.Printf("%q %q\n", out.Part(0), out.Part(1))
	// Output: ["apple\t1" "kiwi\t1"] ["lime\t1"]
}

// tag is one key in any letter case.
type tag string

func (t tag) Compare(other tag) int { return cmp.Compare(t.folded(), other.folded()) }
func (t tag) Hash() uint64          { return uint64(crc32.ChecksumIEEE([]byte(t.folded()))) }
func (t tag) folded() string        { return strings.ToLower(string(t)) }

func Example_ownOrder() {
	tags := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[tag, int]) error {
		emit(tag(line), 1)
		return nil
	})
	show(mr.Fold(tags, add), mrtest.Setup{Input: "go\nZig\nGo\n"})
	// Output:
	// Go	2
	// Zig	1
}

func ExampleJoin() {
	countries := mr.Map(mr.KeyValues("=").Named("countries"), func(_ *mr.Task, p mr.Pair[string, string], emit mr.Emit[string, string]) error {
		emit(p.Key, p.Value)
		return nil
	})
	visits := mr.Map(mr.CSV("city", "nights").Named("visits"), func(_ *mr.Task, row mr.Row, emit mr.Emit[string, int64]) error {
		nights, err := row.Int("nights")
		emit(row.Text("city"), nights)
		return err
	})
	joined := mr.Join(countries, visits, func(_ *mr.Task, _ string, countries iter.Seq[string], visits iter.Seq[int64], emit mr.Emit[string, int64]) error {
		for country := range countries {
			for nights := range visits {
				emit(country, nights)
			}
		}
		return nil
	})
	show(joined, mrtest.Setup{Inputs: map[string]string{"countries": "Lima=Peru\nOslo=Norway", "visits": "city,nights\nOslo,2\nRome,1\nOslo,5"}})
	// Output:
	// Norway	2
	// Norway	5
}

func ExampleFrom() {
	counts := mr.Fold(words(), add).Named("count")
	byCount := mr.Map(mr.From(counts), func(_ *mr.Task, p mr.Pair[string, int], emit mr.Emit[int, string]) error {
		emit(p.Value, p.Key)
		return nil
	})
	show(mr.Sort(byCount.Descending().SortValues()), mrtest.Setup{Input: "b a c b"})
	// Output:
	// 2	b
	// 1	a
	// 1	c
}

func ExampleSide() {
	rejects := mr.NewSide[string, struct{}]("rejects")
	numbers := mr.Map(mr.Lines(), func(t *mr.Task, line string, emit mr.Emit[string, int]) error {
		if n, err := strconv.Atoi(line); err == nil {
			emit("sum", n)
		} else {
			rejects.Emit(t, line, struct{}{})
			t.Count("lines", "rejected", 1)
		}
		return nil
	})
	out := show(mr.Fold(numbers, add).Sides(rejects), mrtest.Setup{Input: "1\ntwo\n3\n"})
	fmt.Println(out.Side("rejects"), out.Counter("lines", "rejected"))
	// Output:
	// sum	4
	// [two] 1
}

func ExampleWithParams() {
	job := mr.WithParams(func(p *mr.Params) mr.Results[string, struct{}] {
		pattern := mr.Param(p, "pattern", regexp.MustCompile("."), "what a line must match", regexp.Compile)
		return mr.MapOnly(mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, struct{}]) error {
			if pattern.MatchString(line) {
				emit(line, struct{}{})
			}
			return nil
		}))
	})
	show(job, mrtest.Setup{Input: "ok\nerror 7\n", Set: []string{`pattern=\d`}})
	// Output: error 7
}

func ExampleOnce() {
	var stop []string
	load := func(*mr.Task) error {
		text, err := os.ReadFile("stop.txt") // mrnode run --file stop.txt
		stop = strings.Fields(string(text))
		return err
	}
	kept := mr.Map(mr.Lines(), func(_ *mr.Task, word string, emit mr.Emit[string, int]) error {
		if !slices.Contains(stop, word) {
			emit(word, 1)
		}
		return nil
	}).Setup(mr.Once(load))
	show(mr.Fold(kept, add), mrtest.Setup{Input: "the\nend\n", Cache: map[string]string{"stop.txt": "a the"}})
	// Output: end	1
}

func Example_badRecords() {
	numbers := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int]) error {
		n, err := strconv.Atoi(line)
		emit("sum", 12/n)
		return err
	})
	out := show(mr.Fold(numbers, add), mrtest.Setup{Input: "3\n0\n4\n", Set: []string{"skip-records=10"}})
	fmt.Println(out.Skipped()[0])
	// Output:
	// sum	7
	// {"version":1,"file":"input","offset":2,"cause":"panic: runtime error: integer divide by zero","record":"0"}
}

func Example_checkCombiners() {
	meanOfMeans := mr.Fold(readings().GroupBy("City"), func(a, b float64) float64 { return (a + b) / 2 })
	fmt.Println(mrtest.CheckCombiners(meanOfMeans, mrtest.Setup{Input: weather + "Oslo,2026-01-02,0\n"}))
	// Output: a combiner changes the answer: without it the output has "Oslo\t2026-01-01T00:00:00Z\t-1.5", and with it applied to its own output too, "Oslo\t2026-01-01T00:00:00Z\t-2"
}
