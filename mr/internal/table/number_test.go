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

func TestWholeNumbersAreThoseOfStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{0,12}[/:é]?[0-9]{0,9}`).Draw(t, "text")
		want, wantErr := strconv.ParseInt(text, 10, 64)
		if got, err := (notation{decimal: '.'}).int(text); got != want && err == nil || (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
		}
	})
}

func TestPlainRowsSplitAtEverySeparator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SliceOfN(rapid.StringMatching(`[-+a¬¢\x00]{0,30}`), 1, 12).Draw(t, "fields")
		line, ends := strings.Join(fields, ","), make([]int, len(fields)+1)
		quoteAt := rapid.IntRange(0, len(line)).Draw(t, "quote")
		if splitPlain(line, ',', ends) || splitPlain(line, ',', ends[2:]) || splitPlain(line[:quoteAt]+`"`+line[quoteAt:], ',', ends[1:]) {
			t.Fatal("a row of another width, or with a quote, was taken")
		}
		if taken := splitPlain(line, ',', ends[1:]); taken != (len(line) >= 8) {
			t.Fatalf("taken: %v", taken)
		}
		ends[0] = -1
		for i := 0; i < len(fields) && len(line) >= 8; i++ {
			if line[ends[i]+1:ends[i+1]] != fields[i] {
				t.Fatalf("the fields end at %v", ends[1:])
			}
		}
	})
}
