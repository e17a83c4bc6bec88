package jsonl

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mrnode/mr"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
)

type event struct {
	Name string `json:"name,omitempty"`
	Tags []int  `json:"tags,omitempty"`
}

func read[T any](text string, splitSize int) (events []T, outcome memhost.Outcome) {
	e := engine.New(engine.Definition[int, int](mr.Fold(mr.Map(Input[T](), func(_ *mr.Task, e T, _ mr.Emit[int, int]) error {
		events = append(events, e)
		return nil
	}), func(a, _ int) int { return a })))
	defer e.Close()
	plan := memhost.Plan{SplitSize: int64(splitSize), Reducers: 1, SortBuffer: 64 << 10, MergeFactor: 128, Memory: 64 << 20}
	outcome = memhost.Run(e.Run, plan, memhost.File{Name: "in.jsonl", Text: text})
	return events, outcome
}

func TestAnySplitSizeGivesTheSameRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "\xef\xbb\xbf", "\n"}).Draw(t, "start")
		var want []event
		for range rapid.IntRange(0, 6).Draw(t, "count") {
			e := event{Name: rapid.String().Draw(t, "name")}
			e.Tags = append(e.Tags, rapid.SliceOfN(rapid.Int(), 0, 2).Draw(t, "tags")...)
			line, _ := json.Marshal(e)
			want = append(want, e)
			text += rapid.SampledFrom([]string{"\n", "\r\n", "\n \n"}).Draw(t, "break") + string(line)
		}
		if got, outcome := read[event](text, rapid.IntRange(1, 60).Draw(t, "split")); !reflect.DeepEqual(got, want) || outcome.Failure != nil {
			t.Fatalf("%q gives %+v and %+v", text, got, outcome.Failure)
		}
	})
}

func TestBadLinesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{}\n\n{\"name\":\n":    `line 3: "{\"name\":" is not JSON`,
		"{}\n{} {}\n":           `line 2: "{} {}" is not JSON`,
		"{}\n{\"other\":[,]}":   "line 2",
		"{}\n{\"name\":1}\n":    "line 2: \"{\\\"name\\\":1}\" does not fit",
		"[{},{}]":               "line 1: the file seems to be a JSON array",
		"[\n{},\n{}\n]\n":       "line 1: the file seems to be a JSON array",
		"{\n\"name\":\"\"\n}\n": "indented object",
	} {
		for _, size := range []int{2, 100} {
			if _, got := read[event](text, size); got.Ending != wire.Hopeless || !strings.Contains(got.Failure.Message, want) {
				t.Errorf("%q gives ending %d and %+v", text, got.Ending, got.Failure)
			}
		}
	}
}

// Malmö and Malmå in Latin-1 would otherwise be one key.
func TestBytesThatAreNotUTF8AreRefusedOnlyWhereTheyAreRead(t *testing.T) {
	const text = "{\"name\":\"Malm\ufffd\",\"other\":\"Malm\xe5\"}\n{\"name\":\"Malm\xf6\"}\n"
	_, general := read[event](text, 100)
	_, quick := read[struct{ Name string }](text, 100)
	for _, got := range []memhost.Outcome{general, quick} {
		if f := got.Failure; got.Ending != wire.Hopeless || !strings.HasPrefix(f.Message, "line 2") || !strings.Contains(f.Message, "not UTF-8") {
			t.Errorf("got ending %d and %+v", got.Ending, f)
		}
	}
}

func TestAFieldIsRequiredUnlessItSaysOtherwise(t *testing.T) {
	type origin struct {
		Host string `json:"host"`
		Paid string `json:"paid"` // hidden
	}
	type sale struct {
		origin
		Paid   bool                `json:"paid"`
		Count  uint8               `json:"count"`
		Tags   []string            `json:"tags"`
		At     time.Time           `json:"at"`
		Buyer  struct{ Age int64 } `json:"buyer"`
		Note   string              `json:"note,omitempty"`
		Rebate *float64            `json:"rebate"`
		Unused int                 `json:"-"`
	}
	const whole = `{"HOST":"","paid":false,"count":165,"tags":null,"at":"0001-01-01T00:00:00Z","buyer":{"age":0}}`
	if got, outcome := read[sale](whole, 1000); outcome.Failure != nil || !reflect.DeepEqual(got, []sale{{Count: 165}}) {
		t.Errorf("got %+v and %+v", got, outcome.Failure)
	}
	for _, c := range []struct{ old, new, want string }{
		{`"HOST"`, `"hots"`, `no value for "host" The line's nearest name is "hots"`},
		{`"paid":false,`, ``, `no value for "paid"`},
		{`165`, `null`, `no value for "count" If it may be`},
		{`"tags"`, `"tag"`, `no value for "tags"`},
		{`"at"`, `"time"`, `no value for "at"`},
		{`{"age":0}`, `{"ago":0},"age":0`, `no value for "buyer.Age" The line's nearest name is "ago"`},
	} {
		_, got := read[sale](whole+"\n"+strings.Replace(whole, c.old, c.new, 1), 1000)
		if f := got.Failure; got.Ending != wire.Hopeless || !strings.HasPrefix(f.Message, "line 2") || !strings.Contains(f.Message+" "+f.Remedy, c.want) {
			t.Errorf("without %s: %+v", c.old, f)
		}
	}
}
