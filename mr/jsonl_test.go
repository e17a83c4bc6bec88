package mr

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mrnode/mr/format"
	"mrnode/mr/wire"
)

func TestJSONLinesOutputReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, value := rapid.String().Draw(t, "key"), rapid.Float64().Draw(t, "value")
		got := execute(emitting(func(emit Emit[string, float64]) { emit(key, value) }).AsJSONLines("k", "v"), tablePlan(9), "x")
		var read struct {
			K string
			V float64
		}
		part := strings.Join(got.Parts, "")
		if err := json.Unmarshal([]byte(part), &read); err != nil || read.K != key || read.V != value || strings.Count(part, "\n") != 1 {
			t.Fatalf("%q reads back as %+v: %v", part, read, err)
		}
	})
}

func TestCompoundTypesInEachOutput(t *testing.T) {
	type key struct {
		city string
		day  time.Time
	}
	type value struct {
		tags  map[string][]float64
		price *float64 //nolint:unused // only the codec sees it
	}
	job := emitting(func(emit Emit[key, value]) {
		emit(key{"a,b", time.Unix(0, 0).In(time.FixedZone("", 3600))}, value{tags: map[string][]float64{"y": {1.5, 2}, "x": nil}})
	})
	const text = "a,b\t1970-01-01T00:00:00Z\t{\"x\":[],\"y\":[1.5,2]}\t\n"
	for _, c := range []struct {
		job  Results[key, value]
		want string
	}{
		{job, text},
		{job.AsBinary(), text},
		{job.AsCSV("c", "d", "t", "p"), "c,d,t,p\n" + `"a,b",1970-01-01T00:00:00Z,"{""x"":[],""y"":[1.5,2]}",` + "\n"},
		{job.AsJSONLines("c", "d", "t", "p"), `{"c":"a,b","d":"1970-01-01T00:00:00Z","t":{"x":[],"y":[1.5,2]},"p":null}` + "\n"},
	} {
		var got strings.Builder
		part := strings.Join(execute(c.job, tablePlan(9), "x").Parts, "")
		if err := format.CopyAsText(&got, "part", strings.NewReader(part)); err != nil || got.String() != c.want {
			t.Errorf("got %q and %v, want %q", got.String(), err, c.want)
		}
	}
	nested := emitting(func(emit Emit[int, []float64]) { emit(1, []float64{math.NaN()}) })
	expectRefusal(t, execute(nested.AsJSONLines("k", "v"), tablePlan(9), "x"), "JSON cannot hold")
}

func TestJSONLinesOutputRefusesWhatJSONCannotHold(t *testing.T) {
	for key, value := range map[string]float64{"\xff": 1, "nan": math.NaN(), "infinite": math.Inf(-1)} {
		got := execute(emitting(func(emit Emit[string, float64]) { emit(key, value) }).AsJSONLines("k", "v"), tablePlan(9), "x")
		if got.Ending != wire.Hopeless || !strings.Contains(got.Failure.Message, "JSON cannot hold") {
			t.Errorf("%q gives %q and %+v", key, got.Parts, got.Failure)
		}
	}
}
