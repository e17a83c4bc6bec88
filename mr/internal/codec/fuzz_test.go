package codec

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

type fuzzed struct {
	Name  string
	Count int32
	When  time.Time
	Tags  map[string][]float64
	Next  *fuzzed
	Fixed [2]bool
}

// A binary file brings its own types, by which "mrnode cat" prints it.
func FuzzLayout(f *testing.F) {
	c := must(For[fuzzed]("value"))
	value := fuzzed{Name: "a\x00b", Count: -1, When: time.Unix(1, 1).UTC(), Tags: map[string][]float64{"k": {1.5}}, Next: &fuzzed{}}
	f.Add(string(c.Layout().Type()), strings.Clone(c.Encode(value)))
	f.Add(string(must(For[[]string]("value")).Layout().Type()), "\x00")
	f.Add(string(must(For[int16]("value")).Layout().Type()), "\x80\x01")
	f.Fuzz(func(t *testing.T, stored, data string) {
		layout, ok := Type(stored).Layout()
		if !ok {
			return
		}
		if again, ok := layout.Type().Layout(); !ok || again.String() != layout.String() {
			t.Errorf("the type %v does not read back", layout)
		}
		if !layout.Fits(data) {
			return
		}
		if size := layout.Size(); size >= 0 && size != len(data) {
			t.Errorf("%d bytes fit %v, which has %d", len(data), layout, size)
		}
		layout.Append(nil, data)
	})
}

func FuzzKeyOrder(f *testing.F) {
	type key struct {
		Text   string
		Number int64
	}
	f.Add("a", int64(-1), "a\x00", int64(1))
	f.Fuzz(func(t *testing.T, text1 string, number1 int64, text2 string, number2 int64) {
		c := must(For[key](KeyRole))
		a, b := key{text1, number1}, key{text2, number2}
		first, second := strings.Clone(c.Key(a)), strings.Clone(c.Key(b))
		if c.FromKey(first) != a || cmp.Compare(first, second) != cmp.Or(cmp.Compare(text1, text2), cmp.Compare(number1, number2)) {
			t.Errorf("%+v is %x and %+v is %x", a, first, b, second)
		}
	})
}
