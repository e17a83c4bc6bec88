package table

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// notation is how a file writes numbers.
type notation struct {
	decimal   byte
	thousands string // the name of the mark between groups of digits, if there is one
}

func notationOf(f wire.Format) notation {
	if f.DecimalComma {
		return notation{',', f.Thousands}
	}
	return notation{'.', f.Thousands}
}

func (n notation) decimalName() string {
	if n.decimal == ',' {
		return "comma"
	}
	return "point"
}

var errNotANumber = errors.New("not a number")

// thousandsMarks gives, for each value of the setting, the characters that stand for it.
var thousandsMarks = map[string][]string{
	"comma": {","}, "point": {"."}, "space": {" ", "\u00a0", "\u202f"}, "apostrophe": {"'", "\u2019"},
}

func (n notation) float(text string) (float64, error) {
	if x, ok := ShortFloat(text, n.decimal); ok {
		return x, nil
	}
	text, ok := n.plain(text)
	if !ok {
		return 0, errNotANumber
	}
	return strconv.ParseFloat(text, 64)
}

func (n notation) int(text string) (int64, error) {
	if x, ok := ShortInt(text); ok {
		return x, nil
	}
	text, ok := n.plain(text)
	if !ok {
		return 0, errNotANumber
	}
	// A spreadsheet saves a whole number with as many decimals as it shows.
	if whole, fraction, _ := strings.Cut(text, "."); strings.Trim(fraction, "0") == "" && (len(fraction) != 3 || n.thousands != "") {
		text = whole
	}
	return strconv.ParseInt(text, 10, 64)
}

// ShortInt reads the usual whole number, of up to 18 digits.
func ShortInt(text string) (n int64, ok bool) {
	digits, sign := cutSign(text)
	if digits == "" || len(digits) > 18 {
		return 0, false
	}
	for ; len(digits) >= 8; digits = digits[8:] {
		word := binary.LittleEndian.Uint64([]byte(digits[:8])) ^ '0'*eachByte
		if (word|(word+(0x80-10)*eachByte))&topBits != 0 {
			return 0, false
		}
		// Neighbouring digits make pairs, those make fours, and those the eight.
		word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
		word = (word*100 + word>>16) & 0x0000ffff0000ffff
		n = n*1e8 + int64(uint32(word*10000+word>>32))
	}
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return sign * n, true
}

func cutSign(text string) (digits string, sign int64) {
	if text != "" && text[0] == '-' {
		return text[1:], -1
	}
	return text, 1
}

// ShortFloat reads the usual case, of up to 15 digits. They and their power of ten are exact in a float64,
// so the quotient is rounded correctly.
func ShortFloat(text string, decimal byte) (float64, bool) {
	digits, sign := cutSign(text)
	if digits == "" || len(digits) > 15 {
		return 0, false
	}
	var value, scale int64
	for i := range len(digits) {
		switch c := digits[i]; {
		case '0' <= c && c <= '9':
			value, scale = value*10+int64(c-'0'), scale*10
		case c == decimal && scale == 0 && len(digits) > 1:
			scale = 1
		default:
			return 0, false
		}
	}
	return float64(value) / float64(sign*max(scale, 1)), true
}

// plain rewrites a number as strconv reads it, and refuses what only strconv takes for one, such as NaN and 0x1p4.
func (n notation) plain(text string) (string, bool) {
	text = strings.Replace(strings.TrimSpace(text), "\u2212", "-", 1)
	whole, fraction, hasFraction := strings.Cut(text, string(rune(n.decimal)))
	for _, mark := range thousandsMarks[n.thousands] {
		if groups := strings.Split(whole, mark); len(groups) > 1 && wellGrouped(groups) {
			whole = strings.Join(groups, "")
		}
	}
	if strings.Trim(whole+fraction, "0123456789+-eE") != "" {
		return "", false
	}
	if hasFraction {
		return whole + "." + fraction, true
	}
	return whole, true
}

// wellGrouped accepts 1,234,567 and India's 12,34,567, but nothing that may be a decimal, such as 1,5 or 0,125.
func wellGrouped(groups []string) bool {
	first, last := strings.TrimLeft(groups[0], "+-"), len(groups)-1
	for _, group := range groups[1:last] {
		if len(group) != 2 && len(group) != 3 {
			return false
		}
	}
	return first != "" && first[0] != '0' && len(first) <= 3 && len(groups[last]) == 3
}

var errAmbiguous = errors.New("ambiguous")

// mayBeGrouped reports whether a number with a decimal point would also read as one with a point between thousands.
// Spreadsheets separate fields with semicolons just where they write numbers in that way.
func mayBeGrouped(text string, f *wire.Format) bool {
	if f.DecimalPoint || f.DecimalComma || f.Thousands != "" {
		return false
	}
	whole, fraction, _ := strings.Cut(strings.Replace(strings.TrimSpace(text), "\u2212", "-", 1), ".")
	return wellGrouped([]string{whole, fraction}) && !strings.ContainsAny(fraction, "eE")
}

// remedy names the settings under which text is a number, and what it then means.
func (n notation) remedy(text string) string {
	var ways []string
	seen := map[float64]bool{}
	if x, err := n.float(text); err == nil {
		seen[x] = true
	}
	for _, other := range []notation{
		{'.', ""}, {',', ""}, {'.', "comma"}, {',', "point"}, {'.', "space"}, {',', "space"}, {'.', "apostrophe"}, {',', "apostrophe"},
	} {
		x, err := other.float(text)
		if err != nil || seen[x] {
			continue
		}
		seen[x] = true
		ways = append(ways, n.flagsFor(other)+" to read it as "+strconv.FormatFloat(x, 'f', -1, 64))
	}
	if ways == nil {
		return "Correct the value, or have the program handle the error."
	}
	return "Add " + strings.Join(ways, ", or ") + "."
}

func (n notation) flagsFor(other notation) string {
	var flags []string
	if other.decimal != n.decimal {
		flags = append(flags, "--set decimal="+other.decimalName())
	}
	switch {
	case other.thousands != "":
		flags = append(flags, "--set thousands="+other.thousands)
	case n.thousands != "":
		flags = append(flags, "--set thousands=none")
	}
	return strings.Join(flags, " ")
}
