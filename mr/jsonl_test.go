package mr

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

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

func TestJSONLinesOutputRefusesWhatJSONCannotHold(t *testing.T) {
	for key, value := range map[string]float64{"\xff": 1, "nan": math.NaN(), "infinite": math.Inf(-1)} {
		got := execute(emitting(func(emit Emit[string, float64]) { emit(key, value) }).AsJSONLines("k", "v"), tablePlan(9), "x")
		if got.Ending != wire.Hopeless || !strings.Contains(got.Failure.Message, "JSON cannot hold") {
			t.Errorf("%q gives %q and %+v", key, got.Parts, got.Failure)
		}
	}
}
