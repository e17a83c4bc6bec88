package table

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFloatsAreThoseOfStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{0,10}\.?[0-9]{0,10}(e-?[0-9])?`).Draw(t, "text")
		want, wantErr := strconv.ParseFloat(text, 64)
		for _, n := range []notation{{decimal: '.'}, {decimal: ','}} {
			if got, err := n.float(strings.Replace(text, ".", string(rune(n.decimal)), 1)); got != want || (err == nil) != (wantErr == nil) {
				t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
			}
		}
	})
}

func TestWholeNumbers(t *testing.T) {
	plain, german := notation{decimal: '.'}, notation{',', "point"}
	for _, c := range []struct {
		notation
		text string
		want int64 // 0 for an error
	}{
		{plain, " -12 ", -12}, {plain, "12.00", 12}, {german, "1.234.567", 1234567}, {german, "1.000,0", 1000},
		{plain, "1.000", 0}, {plain, "1.5", 0}, {plain, "1,000", 0}, {plain, "", 0}, {plain, "0x10", 0}, {plain, "9223372036854775808", 0},
		{german, "1.5", 0}, {german, "0.125", 0}, {german, "1234.567", 0},
	} {
		if got, err := c.int(c.text); (err == nil) != (c.want != 0) || err == nil && got != c.want {
			t.Errorf("%q gives %d, %v", c.text, got, err)
		}
	}
}

func TestSplittingALineAllocatesNothing(t *testing.T) {
	r := record{dialect: dialect{',', true}}
	if n := testing.AllocsPerRun(10, func() { _ = r.start(`1,"a, b",,c`) }); n != 0 || len(r.fields) != 4 {
		t.Errorf("%v allocations for %q", n, r.fields)
	}
}
