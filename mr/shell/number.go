package shell

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// maxExponentDigits bounds what a short field can make an exact sum hold.
const maxExponentDigits = 3

// number is a decimal as it was written: whole.fraction times ten to the exponent.
type number struct {
	negative        bool
	whole, fraction string
	exponent        int
}

// scanNumber reads the number that a text begins with, after any blanks. With none, it gives zero.
func scanNumber(text string) (n number, rest string, found bool) {
	n.negative, rest = cutSign(trimBlanks(text))
	if n.whole, rest = cutDigits(rest); strings.HasPrefix(rest, ".") {
		n.fraction, rest = cutDigits(rest[1:])
	}
	if n.whole == "" && n.fraction == "" {
		return number{}, text, false
	}
	if rest != "" && rest[0]|0x20 == 'e' {
		negative, after := cutSign(rest[1:])
		if digits, after := cutDigits(after); digits != "" && len(digits) <= maxExponentDigits {
			if n.exponent, _ = strconv.Atoi(digits); negative {
				n.exponent = -n.exponent
			}
			rest = after
		}
	}
	return n, rest, true
}

// parseNumber reads a text that is a number and no more.
func parseNumber(text string) (number, bool) {
	n, rest, found := scanNumber(text)
	return n, found && (rest == "" || strings.Trim(rest, " \t\r") == "")
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	size := 0
	for size < len(text) && text[size]-'0' <= 9 {
		size++
	}
	return text[:size], text[size:]
}

// appendOrdered appends bytes that are in the order of the numbers, and none of which is 0.
func (n number) appendOrdered(dst []byte) []byte {
	const negative, zero, positive = 1, 2, 3
	whole, fraction := strings.TrimLeft(n.whole, "0"), strings.TrimRight(n.fraction, "0")
	magnitude := n.exponent + len(whole) // the place of the first digit
	if whole == "" {
		digits := strings.TrimLeft(fraction, "0")
		magnitude, fraction = magnitude-(len(fraction)-len(digits)), digits
	} else if fraction == "" {
		whole = strings.TrimRight(whole, "0")
	}
	if whole == "" && fraction == "" {
		return append(dst, zero)
	}
	start := len(dst)
	dst = append(append(appendMagnitude(append(dst, positive), magnitude), whole...), fraction...)
	if !n.negative {
		return dst
	}
	dst[start] = negative
	for i := start + 1; i < len(dst); i++ {
		dst[i] = -dst[i]
	}
	return append(dst, math.MaxUint8) // so -1.5 comes before -1
}

// appendMagnitude takes one byte for those of everyday numbers.
func appendMagnitude(dst []byte, magnitude int) []byte {
	const tiny, middle, huge = 1, 128, 255
	switch {
	case magnitude <= tiny-middle:
		dst = append(dst, tiny)
	case magnitude >= huge-middle:
		dst = append(dst, huge)
	default:
		return append(dst, byte(middle+magnitude))
	}
	for shift, biased := 28, uint32(magnitude)^1<<31; shift >= 0; shift -= 7 {
		dst = append(dst, 0x80|byte(biased>>shift))
	}
	return dst
}

// sum adds decimals exactly. It has as many places as the term with the most.
type sum struct {
	small  int64    // in units of the last place
	large  *big.Int // nil, or more of those
	places int
}

// smallDigits is how many digits always fit in half of an int64.
const smallDigits = 18

func (s *sum) add(n number) {
	places := len(n.fraction) - n.exponent
	if places > s.places {
		if s.small != 0 || s.large != nil {
			s.spill()
			s.large.Mul(s.large, powerOfTen(places-s.places))
		}
		s.places = places
	}
	if padding := s.places - places; len(n.whole)+len(n.fraction)+padding > smallDigits {
		term, _ := new(big.Int).SetString(n.whole+n.fraction, 10)
		if term.Mul(term, powerOfTen(padding)); n.negative {
			term.Neg(term)
		}
		s.spill()
		s.large.Add(s.large, term)
	} else {
		term := withDigits(withDigits(0, n.whole), n.fraction)
		for range padding {
			term *= 10
		}
		if n.negative {
			term = -term
		}
		if s.small += term; s.small > math.MaxInt64/2 || s.small < math.MinInt64/2 {
			s.spill()
		}
	}
}

func withDigits(n int64, digits string) int64 {
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// spill moves small into large.
func (s *sum) spill() {
	s.large = cmp.Or(s.large, new(big.Int))
	s.large.Add(s.large, big.NewInt(s.small))
	s.small = 0
}

func (s *sum) String() string {
	digits := strconv.FormatInt(s.small, 10)
	if s.large != nil {
		s.spill()
		digits = s.large.String()
	}
	if s.places == 0 {
		return digits
	}
	digits, negative := strings.CutPrefix(digits, "-")
	digits = strings.Repeat("0", max(s.places+1-len(digits), 0)) + digits
	if negative {
		digits = "-" + digits
	}
	point := len(digits) - s.places
	return digits[:point] + "." + digits[point:]
}
