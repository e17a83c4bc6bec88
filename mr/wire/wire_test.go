package wire

import (
	"fmt"
	"strings"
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
	want := DefaultSettings()
	want.SortBuffer, want.TolerateMaps, want.Speculate, want.Keep = 2<<20, 5, false, 0
	for name, value := range map[string]string{"attempts": "0", "timeout": "10", "tolerate-maps": "101", "sort-buffer": "1", "atempts": "1", "priority": "9", "pool": "a b", "max-slots": "0"} {
		if err := got.Set(name, value); err == nil || AsError(err).Remedy == "" {
			t.Errorf("%s=%s: got %v, want an error with a remedy", name, value, err)
		}
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyLiveSettingsChange(t *testing.T) {
	s := DefaultSettings()
	if err := s.Change("timeout", "1h"); err != nil || s.Timeout != time.Hour {
		t.Errorf("timeout is %v after %v", s.Timeout, err)
	}
	if err := s.Change("merge-factor", "2"); err == nil || s.MergeFactor == 2 {
		t.Errorf("merge-factor is %v after %v", s.MergeFactor, err)
	}
}

func TestBlueprintRefusesWhatWasMistyped(t *testing.T) {
	join := Blueprint{Params: []string{"threshold"}, Stages: []Stage{{Sources: []Source{{Input: "sites"}, {}}, Sides: []string{"odd"}}}}
	sites, rest, out := Location{Name: "sites", Path: "s"}, Location{Path: "r"}, Location{Path: "out"}
	for want, spec := range map[string]JobSpec{
		"":                          {Inputs: []Location{rest, sites, rest}, Output: out, Params: []Param{{Name: "threshold"}}},
		"Did you mean threshold?":   {Inputs: []Location{sites, rest}, Output: out, Params: []Param{{Name: "treshold"}}},
		"Did you mean sort-buffer?": {Inputs: []Location{sites, rest}, Output: out, Params: []Param{{Name: "Sort_Buffer"}}},
		"needs -i sites=PATH":       {Inputs: []Location{rest}, Output: out},
		"does not read -i site=s":   {Inputs: []Location{{Name: "site", Path: "s"}, rest}, Output: out},
		"cannot go to standard":     {Inputs: []Location{sites, rest}},
	} {
		err := join.Check(&spec)
		if (err == nil) != (want == "") || err != nil && (err.Code != Misused || !strings.Contains(err.Message+err.Remedy, want)) {
			t.Errorf("got %#v, want %q", err, want)
		}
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

func TestASettingIsSuggestedOnlyIfItIsNear(t *testing.T) {
	for name, want := range map[string]bool{"timout": true, "priorty": true, "missing": false, "reducers": false} {
		if remedy := unknownSetting(name, nil).Remedy; strings.Contains(remedy, "Did you mean") != want {
			t.Errorf("for %s: %s", name, remedy)
		}
	}
}

func TestEveryNodeHasItsNameAsALabel(t *testing.T) {
	site, name := Label{"site", "north"}, Label{"name", "a"}
	if label, lacks := Lacks("a", []Label{site}, []Label{name, site}); lacks {
		t.Errorf("a lacks %s", label)
	}
	if label, _ := Lacks("b", []Label{site}, []Label{site, name}); label != name {
		t.Errorf("b lacks %q", label)
	}
}
