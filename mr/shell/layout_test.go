package shell

import (
	"bytes"
	"cmp"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var numerals = rapid.StringMatching(`[-+]?([019]{1,22}(\.[019]{0,5})?|\.[019]{1,5})([eE][-+]?[0-9]{1,3})?`)

func exactly(t *rapid.T, text string) (number, *big.Rat) {
	n, ok := parseNumber(text)
	value, valid := new(big.Rat).SetString(text)
	if !ok || !valid {
		t.Fatalf("%q is no number", text)
	}
	return n, value
}

func TestNumbersAreOrderedByValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(numerals, 10, 10).Draw(t, "numbers")
		for _, first := range texts {
			for _, second := range texts {
				a, x := exactly(t, first)
				b, y := exactly(t, second)
				if key := a.appendOrdered(nil); bytes.Compare(key, b.appendOrdered(nil)) != x.Cmp(y) || bytes.IndexByte(key, 0) >= 0 {
					t.Fatalf("%s and %s are misordered", first, second)
				}
			}
		}
	})
}

func TestSumsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var total sum
		want := new(big.Rat)
		for _, text := range rapid.SliceOf(rapid.OneOf(numerals, rapid.StringMatching(`9{18}`))).Draw(t, "terms") {
			n, value := exactly(t, text)
			total.add(n)
			want.Add(want, value)
		}
		if _, got := exactly(t, total.String()); got.Cmp(want) != 0 {
			t.Fatalf("got %s, want %s", &total, want.FloatString(total.places))
		}
	})
}

func TestKeysKeepTheirLinesAndOrder(t *testing.T) {
	line := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte("\x00\x01\x08\t\t\x0ba\xff")), 0, 5), func(b []byte) string { return string(b) })
	nth := func(line string, n int) string { return append(strings.Split(line, "\t"), "")[n] }
	for l, compareGroups := range map[layout]func(a, b string) int{
		&tabLayout{}: func(a, b string) int { return cmp.Compare(nth(a, 0), nth(b, 0)) },
		newFieldLayout("\t", []field{{from: 2, to: 2, reverse: true}, {from: 1, to: 1}}, nil): func(a, b string) int {
			return cmp.Or(cmp.Compare(nth(b, 1), nth(a, 1)), cmp.Compare(nth(a, 0), nth(b, 0)))
		},
	} {
		rapid.Check(t, func(t *rapid.T) {
			lines := rapid.SliceOfN(line, 10, 10).Draw(t, "lines")
			for _, a := range lines {
				for _, b := range lines {
					x := strings.Clone(l.key(a))
					y, groups := l.key(b), compareGroups(a, b)
					if string(l.appendLine(nil, x)) != a || cmp.Compare(x, y) != cmp.Or(groups, cmp.Compare(a, b)) || (l.group(x) == l.group(y)) != (groups == 0) {
						t.Fatalf("%q and %q have the keys %q and %q", a, b, x, y)
					}
				}
			}
		})
	}
}
