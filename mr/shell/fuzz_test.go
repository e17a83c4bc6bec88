package shell

import (
	"bytes"
	"math/big"
	"strings"
	"testing"
)

func FuzzFields(f *testing.F) {
	f.Add("1,3-4,2nr", "tab", "a\tb\tc")
	f.Add("2-", "blank", "  a  b c ")
	f.Fuzz(func(t *testing.T, list, separator, line string) {
		fields, fieldsErr := parseFields("--key", list)
		d, err := parseDelimiter(separator)
		if fieldsErr != nil || err != nil {
			return
		}
		for _, field := range fields {
			if text := d.text(line, field); !strings.Contains(line, text) && d != blanks {
				t.Errorf("%+v of %q is %q", field, line, text)
			}
		}
	})
}

func FuzzNumbersAgreeWithExactArithmetic(f *testing.F) {
	f.Add("-1.50e2", ".5")
	f.Add("99999999999999999999", "+0001.")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, aOK := parseNumber(first)
		b, bOK := parseNumber(second)
		if !aOK || !bOK {
			return
		}
		exact := func(text string) *big.Rat {
			value, ok := new(big.Rat).SetString(strings.TrimSpace(text))
			if !ok {
				t.Fatalf("%q is not a number", text)
			}
			return value
		}
		x, y := exact(first), exact(second)
		if order := bytes.Compare(a.appendOrdered(nil), b.appendOrdered(nil)); order != x.Cmp(y) {
			t.Errorf("%q and %q compare as %d", first, second, order)
		}
		var total sum
		total.add(a)
		total.add(b)
		if text := total.String(); exact(text).Cmp(x.Add(x, y)) != 0 {
			t.Errorf("%q and %q add up to %s", first, second, text)
		}
	})
}
