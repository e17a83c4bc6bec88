package jsonl

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"
)

type reading struct {
	Site   string  `json:"site,omitempty"`
	Level  float64 `json:"water-level,omitempty"`
	Short  float32 `json:"f,omitempty"`
	Count  int64   `json:"n,omitempty"`
	Tiny   int8    `json:"i,omitempty"`
	Port   uint16  `json:"u,omitempty"`
	OK     bool    `json:",omitempty"`
	Unused int     `json:"-"`
}

// checkFlat reports whether the line was taken, which it may be only if the standard library reads it the same.
func checkFlat(t rapid.TB, f *flat, line string) bool {
	var got, want reading
	taken := f.decode(line, unsafe.Pointer(&got))
	if err := json.Unmarshal([]byte(line), &want); taken && (err != nil || got != want) {
		t.Fatalf("%q gives %+v, and not %+v or %v", line, got, want, err)
	}
	return taken
}

const usualLine = `{"site":"é x", "WATER-level" : -1.25e2,"f":0.1,"n":-123456789012,"i":-128,"u":65535,"ok":true,"Unused":1,` +
	`"other":[{"a":null,"b":[]},{},"\u00e9\n\"é",false,0.5E-3]}`

func TestFlatRecordsAreThoseOfTheStandardLibrary(t *testing.T) {
	learnt := flatOf(reflect.TypeFor[reading]())
	for _, line := range []string{usualLine, usualLine, ` {"n":null,"site":""} `} { // the second in a layout that is known
		if !checkFlat(t, learnt, line) {
			t.Fatalf("%s was left to the library", line)
		}
	}
	for at := range len(usualLine) {
		checkFlat(t, learnt, usualLine[:at])
		for put := range strings.SplitSeq("||\"|\\|,|:|{|}|[|]|0|9|-|.|e|n| |\t|\x00|\xff|\\u|ſ|1e999", "|") {
			for _, line := range []string{usualLine[:at] + put + usualLine[at:], usualLine[:at] + put + usualLine[at+1:]} {
				checkFlat(t, learnt, line)
				checkFlat(t, &flat{byLength: learnt.byLength}, line)
			}
		}
	}
}

func FuzzFlatRecords(f *testing.F) {
	f.Add(usualLine)
	learnt := flatOf(reflect.TypeFor[reading]())
	checkFlat(f, learnt, usualLine)
	f.Fuzz(func(t *testing.T, line string) { checkFlat(t, learnt, line) })
}

func TestTypesWithRulesOfTheirOwnAreNotFlat(t *testing.T) {
	for _, v := range []any{
		0, struct{ reading }{}, struct{ At time.Time }{}, struct{ N json.Number }{}, struct{ N *int }{}, struct{ Name, NAME string }{},
		struct{ Größe int }{}, struct {
			N int `json:",string"`
		}{},
	} {
		if flatOf(reflect.TypeOf(v)) != nil {
			t.Errorf("%T is taken to be flat", v)
		}
	}
}

func TestAFlatRecordRequiresItsFields(t *testing.T) {
	type visit struct {
		Page string
		Secs int
	}
	for _, line := range []string{`{"page":"a"}`, `{"page":"a","secs":null}`} {
		got, outcome := read[visit](`{"page":"\t","secs":0}`+"\n"+line, 100)
		if f := outcome.Failure; f == nil || !strings.Contains(f.Message, `no value for "Secs"`) || got[0] != (visit{"\t", 0}) {
			t.Errorf("%s gives %+v and %+v", line, got, f)
		}
	}
}
