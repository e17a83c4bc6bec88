package mr

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// mapOn runs one map over the host's texts, and calls f with each line.
func mapOn(t *testing.T, host *memhost.Host, f func(line string)) taskwire.Result {
	t.Chdir(t.TempDir())
	e := engine.New(definition(Sort(Map(Lines(), func(_ *Task, line string, _ Emit[string, int]) error {
		f(line)
		return nil
	}))))
	defer e.Close()
	task := taskwire.Task{Reducers: 1, SortBuffer: 1 << 20, MergeFactor: 2, Memory: 1 << 24}
	task.Attempt.Task.Kind = wire.MapTask
	for _, text := range host.Texts {
		task.Pieces = append(task.Pieces, taskwire.Piece{Name: "in.txt", FileSize: int64(len(text)), Length: int64(len(text))})
	}
	return e.Run(task, host)
}

func TestCursorIsOnTheRecordBeingMapped(t *testing.T) {
	host := &memhost.Host{Texts: []string{"a\r\nbb\n", "c\nd"}}
	var seen []taskwire.Cursor
	mapOn(t, host, func(string) { seen = append(seen, host.Cursor) })
	want := []taskwire.Cursor{{Piece: 0, Offset: 0}, {Piece: 0, Offset: 3}, {Piece: 1, Offset: 0}, {Piece: 1, Offset: 2}}
	if !slices.Equal(seen, want) || host.Cursor.Piece != -1 {
		t.Errorf("the cursor was at %v, and ended at %v", seen, host.Cursor)
	}
}

func TestSlowRecordsAreProgressButAStuckOneIsNot(t *testing.T) {
	host := &memhost.Host{Texts: []string{"stuck\n" + strings.Repeat("slow\n", 1000)}}
	var first, stuck, slow int64
	mapOn(t, host, func(line string) {
		switch {
		case line == "stuck":
			first = host.Reports.Load()
			time.Sleep(200 * time.Millisecond) // several reports' time
			stuck = host.Reports.Load() - first
		case slow < 2:
			time.Sleep(10 * time.Millisecond)
			slow = host.Reports.Load() - first
		}
	})
	if stuck != 0 || slow < 2 {
		t.Errorf("there were %d reports within one record, and %d over the next ones", stuck, slow)
	}
}

func TestStackBeginsInTheUsersFunction(t *testing.T) {
	for name, f := range map[string]func(string){
		"a panic":      func(string) { panic("boom") },
		"a bad index":  func(line string) { _ = line[9] },
		"an unfit key": func(line string) { map[any]int{}[[]string{line}]++ },
	} {
		result := mapOn(t, &memhost.Host{Texts: []string{"a"}}, f)
		if !strings.HasPrefix(result.Failure.Detail, "mrnode/mr.TestStackBegins") {
			t.Errorf("%s gives\n%s", name, result.Failure.Detail)
		}
	}
}

func TestStatusAndProgressOfTheUser(t *testing.T) {
	t.Chdir(t.TempDir())
	e := engine.New(definition(MapOnly(Map(Lines(), func(t *Task, line string, _ Emit[int, int]) error {
		t.Status("at " + line)
		t.Progress(0.25)
		return nil
	}))))
	host := &memhost.Host{Texts: []string{"one\ntwo\n"}}
	task := taskwire.Task{MapOnly: true, Pieces: []taskwire.Piece{{Name: "in", FileSize: 8, Length: 8}}}
	task.Attempt.Task.Kind = wire.MapTask
	if result := e.Run(task, host); result.Ending != wire.Succeeded || *host.Said.Load() != "at two" || host.Done.Load() != 2 {
		t.Errorf("the task said %q, did %d bytes, and ended with %+v", *host.Said.Load(), host.Done.Load(), result.Failure)
	}
}
