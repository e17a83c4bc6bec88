package mr

import (
	"errors"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// onBad calls f for the line "bad".
func onBad(f func(*Task, Emit[string, int]) error) runner {
	return runnerOf(Sort(Map(Lines(), func(t *Task, line string, emit Emit[string, int]) error {
		if line == "bad" {
			return f(t, emit)
		}
		return nil
	})))
}

func reducing(f func(iter.Seq[string]) error) runner {
	return runnerOf(Reduce(fields(asText), func(_ *Task, _ string, values iter.Seq[string], _ Emit[int, int]) error { return f(values) }))
}

func TestFailuresNameTheirCause(t *testing.T) {
	t.Chdir(t.TempDir())
	const record = "in.txt, offset 5"
	for _, c := range []struct {
		run         runner
		ending      wire.Ending
		message, at string
		stack       bool
	}{
		{onBad(func(*Task, Emit[string, int]) error { return errors.New("no\ngood") }), wire.Failed, "no; good", record, false},
		{onBad(func(*Task, Emit[string, int]) error { panic("boom") }), wire.Failed, "panic: boom", record, true},
		{onBad(func(_ *Task, emit Emit[string, int]) error {
			emit(strings.Repeat("x", taskwire.MaxRecord+1), 0)
			return nil
		}), wire.Failed, "the limit is 64 MiB", record, false},
		{onBad(func(t *Task, _ Emit[string, int]) error {
			for i := range wire.MaxCounters {
				t.Count("g", strconv.Itoa(i), 1)
			}
			return nil
		}), wire.Failed, "one more than the 224", record, true},
		{reducing(func(iter.Seq[string]) error { return errors.New("no") }), wire.Failed, "no", `key "bad"`, false},
		{reducing(func(v iter.Seq[string]) error {
			_, _ = slices.Collect(v), slices.Collect(v)
			return nil
		}), wire.Failed, "twice", `key "bad"`, true},
		{runnerOf(Fold(fields(asInt16), func(a, b int16) int16 { return a / b })), wire.Failed, "divide by zero", `key "good"`, true},
		{runnerOf(Fold(fields(asText), func(string, string) string { panic("boom") })), wire.Failed, "boom", `key "good"`, true},
		{runnerOf(Sort(fields(func(string) chan int { return nil }))), wire.Hopeless, "chan int cannot be a job's value", "", false},
	} {
		plan := roomy
		plan.Reducers = 2
		if c.at == `key "bad"` {
			plan.Reducers = 1
		}
		got := c.run(plan, "good\nbad\ngood\n")
		f := got.Failure
		if got.Ending != c.ending || !strings.Contains(f.Message, c.message) || f.At != c.at || strings.Contains(f.Detail, "task_test.go") != c.stack {
			t.Errorf("want %q at %q, got ending %d and %+v", c.message, c.at, got.Ending, f)
		}
		if (got.Task.Kind == wire.PlanTask) != (c.ending == wire.Hopeless) && c.message != "the limit is 64 MiB" {
			t.Errorf("%q came from %v", c.message, got.Task)
		}
	}
}

func TestBadSpillsAreTheNodesFault(t *testing.T) {
	plan := roomy
	plan.SortBuffer = 64 << 10
	for name, damage := range map[string]func([]byte) []byte{
		"flipped": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"emptied": func([]byte) []byte { return nil },
	} {
		t.Chdir(t.TempDir())
		outcome := onBad(func(_ *Task, emit Emit[string, int]) error {
			for i := range 5000 {
				emit(strconv.Itoa(i), i)
			}
			spills, _ := os.ReadDir(".")
			data, _ := os.ReadFile(spills[0].Name())
			return os.WriteFile(spills[0].Name(), damage(data), 0o600)
		})(plan, "bad")
		if outcome.Ending != wire.Faulted {
			t.Errorf("%s: got ending %d and %+v", name, outcome.Ending, outcome.Failure)
		}
	}
}

func TestTaskGivesPositionAndCounts(t *testing.T) {
	t.Chdir(t.TempDir())
	job := Sort(Map(Lines(), func(t *Task, line string, emit Emit[int64, string]) error {
		file, offset := t.Position()
		t.Count("lines", line, 2)
		emit(offset, file+" "+t.Name()+" "+t.Node())
		return nil
	}))
	got := execute(job, memhost.Plan{SplitSize: 4, Reducers: 2, SortBuffer: 1 << 20, MergeFactor: 2, Memory: 1 << 24}, "a\r\nb\na")
	if text := strings.Join(got.Parts, ""); text != "0\tin.txt map-0 local\n3\tin.txt map-0 local\n5\tin.txt map-1 local\n" {
		t.Errorf("got %q", text)
	}
	for name, want := range map[string]int64{"lines/a": 4, "mrnode/map-input-records": 3, "mrnode/map-output-records": 3, "mrnode/reduce-output-records": 3} {
		if got.Counters[name] != want {
			t.Errorf("%s is %d, want %d", name, got.Counters[name], want)
		}
	}
}
