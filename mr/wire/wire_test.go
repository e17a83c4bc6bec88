package wire

import (
	"fmt"
	"testing"
	"time"
)

func TestTaskIDsParseOnlyAsTheyPrint(t *testing.T) {
	for _, id := range []TaskID{{PlanTask, 0}, {MapTask, 0}, {ReduceTask, 12}, {CleanupTask, 0}} {
		if got, err := ParseTaskID(id.String()); err != nil || got != id {
			t.Errorf("%s parsed as %v, %v", id, got, err)
		}
	}
	for _, text := range []string{"", "map", "map-", "map--1", "map-x", "plan-1", "mop-1"} {
		if _, err := ParseTaskID(text); !HasCode(err, Invalid) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestAsErrorKeepsContextCodeAndRemedy(t *testing.T) {
	got := AsError(fmt.Errorf("job 3: %w", Errorf(Denied, "no").Fix("Ask.")))
	if want := (Error{Denied, "job 3: no", "Ask."}); *got != want {
		t.Errorf("got %+v, want %+v", *got, want)
	}
}

func TestSettings(t *testing.T) {
	got := DefaultSettings()
	for name, value := range map[string]string{"sort-buffer": "2MiB", "tolerate-maps": "5%", "speculate": "false", "keep": "0"} {
		if err := got.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	want := Settings{SortBuffer: 2 << 20, MergeFactor: 128, Attempts: 4, Timeout: 10 * time.Minute, TolerateMaps: 5, Await: 10 * time.Minute}
	want.Format.MaxRecord = 64 << 20
	for name, value := range map[string]string{"attempts": "0", "timeout": "10", "tolerate-maps": "101", "sort-buffer": "1", "atempts": "1"} {
		if err := got.Set(name, value); err == nil || AsError(err).Remedy == "" {
			t.Errorf("%s=%s: got %v, want an error with a remedy", name, value, err)
		}
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRetentionKeepsWhatItHasNotHeardOf(t *testing.T) {
	r := Retention{Next: 5, Working: []JobID{3}, Uncollected: []JobID{2}, Datasets: []JobID{4}}
	for owner, want := range map[Owner]bool{
		{1, ForOutput, 0}: false, {2, ForOutput, 0}: true, {2, ForInput, 0}: false, {3, ForControl, 0}: true,
		{4, ForInput, 0}: false, {4, ForOutput, 9}: true, {5, ForInput, 0}: true,
	} {
		if r.KeepsChunks(owner) != want || !(Retention{}).KeepsChunks(owner) {
			t.Errorf("%+v: want kept %t, and always by the zero value", owner, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a/b", "/a"}: true, {"/a", "/a/"}: true, {"/a", "/"}: true, {"/ab", "/a"}: false, {"/a/../b", "/a"}: false,
	} {
		if Within(pair[0], pair[1]) != want {
			t.Errorf("Within(%q, %q) is not %t", pair[0], pair[1], want)
		}
	}
}
