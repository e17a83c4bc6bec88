package stream

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// keySpec is a range of a key, as -kF[.C][nr][,F[.C][nr]] gives it. Fields and bytes count from 1.
type keySpec struct {
	Field    int  `msgpack:"field"`
	Char     int  `msgpack:"char"`
	EndField int  `msgpack:"end_field"` // 0 for the end of the key
	EndChar  int  `msgpack:"end_char"`  // 0 for the end of the field
	Numeric  bool `msgpack:"numeric"`
	Reverse  bool `msgpack:"reverse"`
}

var keySpecSyntax = regexp.MustCompile(`^(\d{1,9})(?:\.(0*[1-9]\d{0,8}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$`)

// parseKeySpecs reads the options of Hadoop's key-field classes. It also gives the words that they pass over.
func parseKeySpecs(options string) (specs []keySpec, ignored []string, err error) {
	if options == "" {
		return nil, nil, nil
	}
	whole := keySpec{Field: 1, Char: 1}
	for words := strings.Fields(options); len(words) > 0; words = words[1:] {
		text, isSpec := strings.CutPrefix(words[0], "-k")
		if isSpec && text == "" && len(words) > 1 {
			words = words[1:]
			text = words[0]
		}
		switch {
		case isSpec && text != "":
			spec, err := parseKeySpec(text)
			if err != nil {
				return nil, nil, err
			}
			specs = append(specs, spec)
		case text == "-n" || text == "-r" || text == "-nr":
			whole.addLetters(text)
		default:
			ignored = append(ignored, words[0])
		}
	}
	if len(specs) == 0 {
		return []keySpec{whole}, ignored, nil
	}
	for i, spec := range specs {
		if !spec.Numeric && !spec.Reverse {
			specs[i].Numeric, specs[i].Reverse = whole.Numeric, whole.Reverse
		}
	}
	return specs, ignored, nil
}

func parseKeySpec(text string) (keySpec, error) {
	parts := keySpecSyntax.FindStringSubmatch(text)
	if parts == nil {
		return keySpec{}, wire.Errorf(wire.Invalid, "%.100q is not a key spec", "-k"+text).
			Fix("Write it as -kFIELD[.CHAR][nr][,FIELD[.CHAR][nr]], counting from 1, such as -k2,2nr.")
	}
	number := func(part int) int {
		n, _ := strconv.Atoi(parts[part]) // 0 if it is left out
		return n
	}
	spec := keySpec{Field: number(1), Char: max(number(2), 1), EndField: number(4), EndChar: number(5)}
	spec.addLetters(parts[3] + parts[6])
	return spec, nil
}

func (s *keySpec) addLetters(letters string) {
	s.Numeric = s.Numeric || strings.Contains(letters, "n")
	s.Reverse = s.Reverse || strings.Contains(letters, "r")
}

// find gives the spec's bytes, unless they would start beyond the key.
func (s keySpec) find(key, separator string) (text string, found bool) {
	start, _, found := findField(key, separator, s.Field)
	if start += s.Char - 1; !found || start >= len(key) {
		return "", false
	}
	end := len(key)
	if s.EndField > 0 {
		if at, length, found := findField(key, separator, s.EndField); found && s.EndChar > 0 {
			end = at + s.EndChar
		} else if found {
			end = at + length
		}
	}
	return key[start:max(start, min(end, len(key)))], true
}

// findField places a field as Hadoop does. It steps only one byte past each separator but counts all of it,
// so with a longer separator it misplaces the fields after the first. Jobs' partitions depend on that.
func findField(key, separator string, field int) (start, length int, found bool) {
	for ; ; field-- {
		length = strings.Index(key, separator)
		switch {
		case field <= 1 && length < 0:
			return start, len(key), true
		case field <= 1:
			return start, length, true
		case length < 0:
			return 0, 0, false
		}
		start, key = start+length+len(separator), key[length+1:]
	}
}

// An encoded field begins with its class.
const (
	missingField = iota
	negativeField
	zeroField
	positiveField
	textField
)

// appendEncoded appends bytes whose order is that which the spec gives to keys. No encoding begins with
// another, so those of several specs can follow each other, and inverting the bytes reverses the order.
func (s keySpec) appendEncoded(dst []byte, key, separator string) []byte {
	start := len(dst)
	switch text, found := s.find(key, separator); {
	case !found:
		dst = append(dst, missingField)
	case s.Numeric:
		dst = appendNumber(dst, text)
	default:
		dst = append(append(dst, textField), strings.ReplaceAll(text, "\x00", "\x00\xff")...)
		dst = append(dst, 0, 0)
	}
	if s.Reverse {
		invert(dst[start:])
	}
	return dst
}

// appendNumber encodes the decimal number, of any length, with which text begins. Text with none is zero.
func appendNumber(dst []byte, text string) []byte {
	text, negative := strings.CutPrefix(text, "-")
	whole, fraction := leadingDigits(text), ""
	if rest, ok := strings.CutPrefix(text[len(whole):], "."); ok {
		fraction = strings.TrimRight(leadingDigits(rest), "0")
	}
	if whole = strings.TrimLeft(whole, "0"); whole == "" && fraction == "" {
		return append(dst, zeroField)
	}
	start := len(dst)
	dst = append(dst, positiveField, byte(min(len(whole), 0xFF)))
	if len(whole) >= 0xFF {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(whole)))
	}
	dst = append(append(append(dst, whole...), fraction...), 0)
	if negative {
		dst[start] = negativeField
		invert(dst[start+1:])
	}
	return dst
}

func leadingDigits(text string) string {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n]
}

func invert(bytes []byte) {
	for i := range bytes {
		bytes[i] ^= 0xFF
	}
}
