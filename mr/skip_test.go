package mr

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// risky emits, counts and writes aside for each word, and only then fails at the words "error" and "panic".
// Its reducer does the same at "Error" and "Panic".
func risky() Results[string, int] {
	aside := NewSide[string, int]("aside")
	act := func(t *Task, word string, n int, emit Emit[string, int], failing ...string) error {
		emit(word, n)
		aside.Emit(t, word, n)
		t.Count("words", word, 1)
		switch word {
		case failing[0]:
			return errors.New("no \"good\"")
		case failing[1]:
			panic("boom")
		}
		return nil
	}
	pairs := Map(Lines(), func(t *Task, line string, emit Emit[string, int]) (err error) {
		for word := range strings.FieldsSeq(line) {
			err = errors.Join(err, act(t, word, 1, emit, "error", "panic"))
		}
		return err
	})
	return Reduce(pairs, func(t *Task, word string, values iter.Seq[int], emit Emit[string, int]) error {
		for range values {
			break
		}
		return act(t, word, 2, emit, "Error", "Panic")
	}).Sides(aside)
}

func skipping(budget int) memhost.Plan {
	plan := roomy
	plan.SkipRecords = budget
	return plan
}

func TestGroupIsSkippedIfItsFoldPanicsInAMap(t *testing.T) {
	t.Chdir(t.TempDir())
	numbers := fields(func(text string) int { return len(text) })
	for _, pairs := range []Pairs[string, int]{numbers, numbers.TotalOrder()} {
		job := Fold(pairs, func(a, b int) int { return a / b }).Reducers(2)
		got := succeeded(t, execute(job, skipping(1), "a=xxxx\nb=x\nb=\nb=x\na=xx\n"))
		if text := strings.Join(got.Parts, ""); text != "a\t2\n" || got.Counters["mrnode/skipped-groups"] != 1 {
			t.Errorf("got %q, with %v", text, got.Counters)
		}
	}
	job := Fold(fields(asText), func(string, string) string { panic("boom") })
	if got := succeeded(t, execute(job, skipping(1), "a=x\nb=x\nb=y\n")); got.Parts[0] != "a\tx\n" {
		t.Errorf("got %q", got.Parts)
	}
}

func TestSkippedRecordsLeaveNoTraceButTheLog(t *testing.T) {
	t.Chdir(t.TempDir())
	const input = "a Error\nlost error \xff\nb Panic Panic\nlost panic\na\n"
	got := succeeded(t, execute(risky(), skipping(4), input))
	for name, want := range map[string]string{
		"_aside/part-map-00000": "a\t1\nError\t1\nb\t1\nPanic\t1\nPanic\t1\na\t1\n",
		"_aside/part-00000":     "a\t2\nb\t2\n",
		"_logs/skip/map-0.jsonl": `{"version":1,"file":"in.txt","offset":8,"cause":"no \"good\"","record":"lost error ` + "\ufffd\"}\n" +
			`{"version":1,"file":"in.txt","offset":35,"cause":"panic: boom","record":"lost panic"}` + "\n",
		"_logs/skip/reduce-0.jsonl": `{"version":1,"key":"Error","cause":"no \"good\""}` + "\n" + `{"version":1,"key":"Panic","cause":"panic: boom"}` + "\n",
	} {
		if got.Extras[name] != want {
			t.Errorf("%s has %q, want %q", name, got.Extras[name], want)
		}
	}
	_, named := got.Counters["words/lost"]
	if c := got.Counters; got.Parts[0] != "a\t2\nb\t2\n" || named || c["words/a"] != 3 || c["words/Panic"] != 2 || c["mrnode/skipped-records"] != 2 || c["mrnode/skipped-groups"] != 2 {
		t.Errorf("got %q and %v", got.Parts, c)
	}

	over := execute(risky(), skipping(1), input)
	if f := over.Failure; over.Ending != wire.Hopeless || f.At != "in.txt, offset 35" || !strings.Contains(f.Message, "skip-records") || !strings.Contains(f.Message, "boom") {
		t.Errorf("over its budget, the job ends with %+v", f)
	}
	if over = execute(risky(), skipping(1), "Error Panic z"); over.Ending != wire.Hopeless || over.Failure.At != `key "Panic"` {
		t.Errorf("over its budget, a reduce ends with %+v", over.Failure)
	}
}

func TestStagedPairsAreCopiesAndMayExceedMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	const many = 30_000
	job := MapOnly(Map(Lines(), func(_ *Task, line string, emit Emit[string, []byte]) error {
		var buffer []byte
		for i := range many {
			buffer = strconv.AppendInt(append(buffer[:0], line[0]), int64(i), 10)
			emit(unsafe.String(&buffer[0], len(buffer)), buffer)
		}
		if len(line) > 1 {
			return errors.New("long")
		}
		return nil
	}))
	plan := skipping(1)
	plan.SortBuffer, plan.Memory = 1<<20, 2<<20
	got := succeeded(t, execute(job, plan, "a\n"+strings.Repeat("x", 1<<20)+"\nb\n"))
	if want := succeeded(t, execute(job, roomy, "a\nb\n")); got.Parts[0] != want.Parts[0] || got.Counters["mrnode/spills"] == 0 {
		t.Errorf("got %d bytes after %d spills, want %d", len(got.Parts[0]), got.Counters["mrnode/spills"], len(want.Parts[0]))
	}
	var logged struct{ Truncated bool }
	if err := json.Unmarshal([]byte(got.Extras["_logs/skip/map-0.jsonl"]), &logged); err != nil || !logged.Truncated {
		t.Errorf("the log of a long record gives %+v, %v", logged, err)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}
}

func TestMisuseIsNotSkipped(t *testing.T) {
	t.Chdir(t.TempDir())
	side := NewSide[int, int]("aside")
	for want, run := range map[string]runner{
		"does not list the side output": onBad(func(t *Task, _ Emit[string, int]) error {
			side.Emit(t, 1, 1)
			return nil
		}),
		"a combiner emitted": runnerOf(Sort(words(Lines()).Combine(func(t *Task, _ string, _ iter.Seq[int], _ func(int)) error {
			side.Emit(t, 1, 1)
			return nil
		})).Sides(side)),
	} {
		if f := run(skipping(10), "bad").Failure; f == nil || !strings.Contains(f.Message, want) {
			t.Errorf("want %q, got %+v", want, f)
		}
	}
}

func TestTrialsAndKnownCulprits(t *testing.T) {
	t.Chdir(t.TempDir())
	const input = "a\nb\nc\nd\ne\n"
	var tried string
	e := engine.New(definition(Reduce(Map(Lines(), func(_ *Task, line string, emit Emit[string, int]) error {
		tried += line
		emit(line, 1)
		return nil
	}), func(_ *Task, key string, _ iter.Seq[int], _ Emit[string, int]) error {
		tried += key
		return nil
	})))
	defer e.Close()
	blocks := succeeded(t, memhost.Run(e.Run, roomy, memhost.File{Name: "in", Text: input})).Blocks[0][0]
	known := []taskwire.Culprit{{Ordinal: 1, Cause: "signal 9"}, {Ordinal: 4, Cause: "exit 3"}}
	for _, kind := range []wire.TaskKind{wire.MapTask, wire.ReduceTask} {
		for _, c := range []struct {
			trial   *taskwire.Range
			tried   string
			taken   int64
			skipped int
		}{{nil, "acd", 5, 2}, {&taskwire.Range{From: 1, To: 3}, "c", 3, 0}, {&taskwire.Range{From: 3, To: 99}, "d", 5, 0}} {
			task := taskwire.Task{Reducers: 1, SortBuffer: 1 << 20, Memory: 1 << 24, Skipping: taskwire.Skipping{Budget: 2, Known: known, Trial: c.trial}}
			task.Attempt.Task.Kind, tried = kind, ""
			host := &memhost.Host{Texts: []string{input}, Blocks: [][][]byte{nil}}
			if kind == wire.MapTask {
				task.Pieces = []taskwire.Piece{{Name: "in", FileSize: int64(len(input)), Length: int64(len(input))}}
			} else {
				task.Runs, host.Blocks[0] = []taskwire.Run{{Blocks: 1, Bytes: int64(len(blocks[0]))}}, blocks
			}
			result := e.Run(task, host)
			var log string
			for _, text := range host.Extras {
				log += text.String()
			}
			if result.Ending != wire.Succeeded || tried != c.tried || host.Cursor.Taken != c.taken || strings.Count(log, "\n") != c.skipped ||
				c.skipped > 0 && !strings.Contains(log, "signal 9") {
				t.Errorf("%v with %v tried %q, took %d, logged %q and ended with %+v", kind, c.trial, tried, host.Cursor.Taken, log, result.Failure)
			}
		}
	}
}

func TestUnreadableRecordsAreSkippedAtAnySplitSize(t *testing.T) {
	t.Chdir(t.TempDir())
	const input = "k,n\na,1\na,x\na,2,3\n\"a\",4\n"
	job := Fold(Map(CSV("k", "n"), func(_ *Task, row Row, emit Emit[string, int]) error {
		n, err := row.Int("n")
		emit(row.Text("k"), int(n)+10)
		return err
	}), add)
	plan := skipping(2)
	for plan.SplitSize = 1; plan.SplitSize <= int64(len(input)); plan.SplitSize++ {
		got := succeeded(t, execute(job, plan, input))
		log := fmt.Sprint(got.Extras)
		if got.Parts[0] != "a\t25\n" || !strings.Contains(log, `"record":"a,x"`) || !strings.Contains(log, `"record":"a,2,3"`) || !strings.Contains(log, `"offset":12,`) {
			t.Fatalf("splits of %d give %q and %s", plan.SplitSize, got.Parts, log)
		}
	}
}
