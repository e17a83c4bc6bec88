package stream

import (
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func TestDoublesAreWrittenAsInJava(t *testing.T) {
	for want, x := range map[string]float64{
		"0.0": 0, "-0.0": math.Copysign(0, -1), "5.0": 5, "0.001": 1e-3, "9.99E-4": 9.99e-4, "1.0E-4": 1e-4,
		"9999999.5": 9999999.5, "1.0E7": 1e7, "-1.2345678E7": -12345678, "1.0E100": 1e100, "4.9E-324": math.SmallestNonzeroFloat64,
		"NaN": math.NaN(), "-Infinity": math.Inf(-1),
	} {
		if got := formatDouble(x); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDoublesAreReadAsInJava(t *testing.T) {
	for text, want := range map[string]float64{"\t1.5\t": 1.5, "2d": 2, "+.5F": .5, "1e999": math.Inf(1), "-Infinity": math.Inf(-1), "0x1p4": 16} {
		if got, ok := parseDouble(text); !ok || got != want {
			t.Errorf("%q is %v (%v), want %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "d", "inf", "nan", "1_000", "1,5", "0x10"} {
		if got, ok := parseDouble(text); ok {
			t.Errorf("%q was taken for %v", text, got)
		}
	}
}

func TestBrokenTextIsReplacedAsInJava(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfe": "??", "a\xe2\x82b": "a?b", "\xf0\x9f\x98": "?", "\xed\xa0\x80": "?", "\xed\xa0z": "?z", "\xe0\x80\x80": "???", "\xf4\x90": "??",
	} {
		if got := strings.ReplaceAll(asString(text), "\uFFFD", "?"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestStringsGoByUTF16(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("a\u00e9\ud7ff\ue000\uffff\U00010000\U0010ffff")))
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		units := utf16.Encode([]rune(a))
		if got, want := compareStrings(a, b), slices.Compare(units, utf16.Encode([]rune(b))); got != want {
			t.Fatalf("compared as %d, want %d", got, want)
		}
		var want int32
		for _, unit := range units {
			want = 31*want + int32(unit)
		}
		if got := hashString(a); got != want {
			t.Fatalf("hashed to %d, want %d", got, want)
		}
	})
}
