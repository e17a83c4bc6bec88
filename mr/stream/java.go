package stream

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// hashBytes goes on with Java's usual hash from h. Java's bytes are signed.
func hashBytes(h int32, text string) int32 {
	for i := range len(text) {
		h = 31*h + int32(int8(text[i]))
	}
	return h
}

// hashString is Java's String.hashCode, which takes UTF-16 units.
func hashString(text string) (h int32) {
	for _, r := range text {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			h = 31*h + high
		}
		h = 31*h + r
	}
	return h
}

// compareStrings is Java's String.compareTo, by whose UTF-16 units U+10000 comes before U+E000.
func compareStrings(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch x, y := a[i], b[i]; {
		case x == y:
		case min(x, y) >= 0xEE && (x >= 0xF0) != (y >= 0xF0):
			return cmp.Compare(y, x)
		default:
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// asString gives what is left of bytes once Java has made a String of them: U+FFFD for each broken sequence.
// [strings.ToValidUTF8] would put one for a whole run of them.
func asString(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			size = brokenLength(text)
		}
		valid.WriteRune(r)
		text = text[size:]
	}
	return valid.String()
}

// brokenLength gives how many bytes at the start of text Java takes for one broken sequence:
// as many as could begin a character, or a surrogate.
func brokenLength(text string) int {
	head := []byte(text[:min(len(text), 3)])
	if head[0] == 0xED {
		head[0] = 0xEC // which any two continuation bytes may follow
		if _, size := utf8.DecodeRune(head); size == 3 {
			return size
		}
	}
	size := 1
	for size < len(head) && !utf8.FullRune(head[:size+1]) {
		size++
	}
	return size
}

// formatDouble is Java's Double.toString.
func formatDouble(x float64) string {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		text := strconv.FormatFloat(x, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text
	}
	text := strconv.FormatFloat(x, 'E', -1, 64)
	if !strings.Contains(text, ".") {
		text = strconv.FormatFloat(x, 'E', 1, 64)
	}
	digits, exponent, _ := strings.Cut(text, "E")
	power, _ := strconv.Atoi(exponent) // to drop its plus sign and leading zero
	return digits + "E" + strconv.Itoa(power)
}

// parseDouble is Java's Double.parseDouble.
func parseDouble(text string) (x float64, ok bool) {
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	switch text {
	case "NaN", "+NaN", "-NaN":
		return math.NaN(), true
	case "Infinity", "+Infinity":
		return math.Inf(1), true
	case "-Infinity":
		return math.Inf(-1), true
	}
	if strings.ContainsAny(text, "_nN") { // Go would take 1_000, inf and nan
		return 0, false
	}
	if last := len(text) - 1; last > 0 && strings.ContainsAny(text[last:], "dDfF") {
		text = text[:last]
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil || errors.Is(err, strconv.ErrRange)
}
