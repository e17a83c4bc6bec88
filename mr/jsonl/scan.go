package jsonl

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// The functions here take a place in a line, and give the place after what they have checked and passed.

// invalid is a place past the end of any line, at which nothing is found.
const invalid = math.MaxInt / 2

const deepest = 64 // nesting that is skipped

func byteAt(line string, at int) byte {
	if uint(at) < uint(len(line)) {
		return line[at]
	}
	return 0
}

func skipSpace(line string, at int) int {
	for uint(at) < uint(len(line)) && line[at] <= ' ' && (line[at] == ' ' || line[at] == '\t') {
		at++
	}
	return at
}

// plainEnd finds the first quote, backslash, control character or byte beyond ASCII.
func plainEnd(line string, at int) int {
	const each = 0x0101010101010101
	for ; at+8 <= len(line); at += 8 {
		word := binary.LittleEndian.Uint64([]byte(line[at : at+8]))
		if found := (word | (word - ' '*each) | ((word ^ '"'*each) - each) | ((word ^ '\\'*each) - each)) & (0x80 * each); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(line) && line[at]-' ' < 0x80-' ' && line[at] != '"' && line[at] != '\\' {
		at++
	}
	return at
}

func skipValue(line string, at, depth int) int {
	switch byteAt(line, at) {
	case '"':
		return skipString(line, at)
	case 't':
		return skipWord(line, at, "true")
	case 'f':
		return skipWord(line, at, "false")
	case 'n':
		return skipWord(line, at, "null")
	case '{':
		return skipMembers(line, at, '}', depth+1)
	case '[':
		return skipMembers(line, at, ']', depth+1)
	}
	return skipNumber(line, at)
}

// hasAt spares most texts a call, by comparing their first and last bytes as words.
func hasAt(line string, at int, text string) bool {
	n := len(text)
	if n > len(line)-at {
		return false
	}
	four := func(s string, at int) uint32 { return binary.LittleEndian.Uint32([]byte(s[at : at+4])) }
	eight := func(s string, at int) uint64 { return binary.LittleEndian.Uint64([]byte(s[at : at+8])) }
	switch line = line[at:][:n]; {
	case 4 <= n && n <= 8:
		return four(line, 0) == four(text, 0) && four(line, n-4) == four(text, n-4)
	case 8 < n && n <= 16:
		return eight(line, 0) == eight(text, 0) && eight(line, n-8) == eight(text, n-8)
	}
	return line == text
}

func skipWord(line string, at int, word string) int {
	if !hasAt(line, at, word) {
		return invalid
	}
	return at + len(word)
}

// skipString starts at a quote.
func skipString(line string, at int) int {
	for {
		at = plainEnd(line, at+1)
		switch c := byteAt(line, at); {
		case c == '"':
			return at + 1
		case c >= 0x80:
			for byteAt(line, at+1) >= 0x80 {
				at++
			}
		case c != '\\':
			return invalid
		case strings.IndexByte(`"\/bfnrt`, byteAt(line, at+1)) >= 0:
			at++
		case byteAt(line, at+1) == 'u' && at+6 <= len(line) && strings.Trim(line[at+2:at+6], "0123456789abcdefABCDEF") == "":
			at += 5
		default:
			return invalid
		}
	}
}

func skipNumber(line string, at int) int {
	if byteAt(line, at) == '-' {
		at++
	}
	if byteAt(line, at) == '0' {
		at++
	} else {
		at = skipDigits(line, at)
	}
	if byteAt(line, at) == '.' {
		at = skipDigits(line, at+1)
	}
	if byteAt(line, at)|0x20 == 'e' {
		if at++; byteAt(line, at) == '+' || byteAt(line, at) == '-' {
			at++
		}
		at = skipDigits(line, at)
	}
	return at
}

// skipDigits needs at least one.
func skipDigits(line string, start int) int {
	at := start
	for uint(at) < uint(len(line)) && line[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return invalid
	}
	return at
}

// skipMembers starts at the bracket that opens an object or array.
func skipMembers(line string, at int, closing byte, depth int) int {
	if at = skipSpace(line, at+1); byteAt(line, at) == closing {
		return at + 1
	}
	for ; depth <= deepest; at = skipSpace(line, at+1) {
		if closing == '}' {
			if byteAt(line, at) != '"' {
				break
			}
			at = skipSpace(line, skipWord(line, skipSpace(line, skipString(line, at)), ":"))
		}
		if at = skipSpace(line, skipValue(line, at, depth)); byteAt(line, at) == closing {
			return at + 1
		}
		if byteAt(line, at) != ',' {
			break
		}
	}
	return invalid
}
