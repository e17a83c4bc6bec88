package stream

import (
	"slices"
	"strings"
	"testing"
)

func fold(key string, final bool, values []string) (out []string, err error) {
	aggregate, err := aggregatorOf(key)
	if err != nil {
		return nil, err
	}
	err = aggregate(slices.Values(values), final, func(value string) { out = append(out, value) })
	return out, err
}

func TestAggregatesAreTheSameHoweverTheyAreCombined(t *testing.T) {
	for _, c := range []struct{ key, values, want string }{
		{"longvalueSUM:", "+2,-5,007", "4"},
		{"LongValueSum:wraps", "9223372036854775807,1", "-9223372036854775808"},
		{"LongValueMax:x", "-3,-2,-9", "-2"},
		{"LongValueMin:x", "3,2,9", "2"},
		{"StringValueMax:x", "😀,Ａ,z", "Ａ"},
		{"StringValueMin:x", "b,,a", ""},
		{"DoubleValueSum:x", "1e7,0.5,2d", "1.00000025E7"},
		{"UniqValueCount:x", "a,,a,\xfe,\xff", "3"},
		{"ValueHistogram:x", "a\tb\t2,c,a\tb\t2,d\t7", "3\t1\t4\t7\t4.0\t2.449489742783178"},
	} {
		values := strings.Split(c.values, ",")
		for n := range len(values) + 1 {
			var combined []string
			if n > 0 {
				combined, _ = fold(c.key, false, values[:n])
			}
			if got, err := fold(c.key, true, append(combined, values[n:]...)); err != nil || !slices.Equal(got, []string{c.want}) {
				t.Errorf("%s with %d combined gives %q (%v), want %q", c.key, n, got, err, c.want)
			}
		}
	}
}

func TestAggregateNamesWhatItCannotRead(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"LongValueSum", "1", `"LongValueSum" is none`},
		{"Median:x", "1", `"Median:x" is none`},
		{"LongValueSum:x", "1 ", `"1 "`},
		{"DoubleValueSum:x", "1,5", `"1,5"`},
		{"ValueHistogram:x", "a\tb", `"b"`},
	} {
		if _, err := fold(c.key, true, []string{c.value}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %s", c.key, c.value, err, c.want)
		}
	}
}
