package jsonl

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(`{"name":"a\u00e9\n","tags":[1,-2],"other":{"x":null}}`)
	f.Fuzz(func(t *testing.T, line string) {
		got, outcome := read[event](line, 1<<20)
		if outcome.Failure != nil && outcome.Failure.Detail != "" {
			t.Fatalf("%+v", outcome.Failure)
		}
		var want event
		if outcome.Failure != nil || strings.ContainsAny(line, "\r\n") || json.Unmarshal([]byte(line), &want) != nil {
			return
		}
		if len(got) != 1 || !reflect.DeepEqual(got[0], want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	})
}
