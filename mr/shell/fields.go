package shell

import (
	"regexp"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// field is a range of a line's fields, and how it is ordered.
type field struct {
	from, to         int // counted from 1; a range to the end of the line has 0 for to
	numeric, reverse bool
}

var fieldPattern = regexp.MustCompile(`^([1-9]\d{0,3})(-([1-9]\d{0,3})?)?(n?r?|rn)$`)

// parseFields reads a list such as "1,3-4,2nr".
func parseFields(flag, list string) ([]field, error) {
	var fields []field
	for item := range strings.SplitSeq(list, ",") {
		match := fieldPattern.FindStringSubmatch(item)
		if match == nil {
			return nil, errFields(flag, list)
		}
		f := field{numeric: strings.Contains(match[4], "n"), reverse: strings.Contains(match[4], "r")}
		if f.from, _ = strconv.Atoi(match[1]); match[2] == "" {
			f.to = f.from
		} else if f.to, _ = strconv.Atoi(match[3]); f.to != 0 && f.to < f.from {
			return nil, errFields(flag, list)
		}
		for _, other := range fields {
			if other.from == f.from && other.to == f.to {
				return nil, wire.Errorf(wire.Invalid, "%s %s names a field twice", flag, list).
					Fix("A comma parts the items of a list, as for cut. What sort calls -k2,2n is 2n, and -k1,3 is 1-3.")
			}
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func errFields(flag, list string) error {
	return wire.Errorf(wire.Invalid, "%s cannot be %.100q", flag, list).
		Fix("Give fields as for cut, such as 2, 1-3, 2- or 1,4. Add n to one for numeric order and r to reverse it, as in 3nr.")
}

// delimiter is what parts the fields of a line.
type delimiter string

// blanks stands for any run of spaces and tabs. Those that begin a line part nothing, as in awk.
const blanks delimiter = ""

func parseDelimiter(text string) (delimiter, error) {
	switch {
	case text == "tab" || text == `\t`:
		return "\t", nil
	case text == "blank":
		return blanks, nil
	case text == "" || strings.Contains(text, "\n"):
		return "", wire.Errorf(wire.Invalid, "--delimiter cannot be %q", text).Fix("Give any text within a line, tab, or blank for runs of spaces and tabs.")
	}
	return delimiter(text), nil
}

// joiner is what goes between the fields of a line that we write.
func (d delimiter) joiner() string {
	if d == blanks {
		return " "
	}
	return string(d)
}

// cut parts the first field of a text from the others.
func (d delimiter) cut(text string) (first, rest string, found bool) {
	if d != blanks {
		return strings.Cut(text, string(d))
	}
	for i := range len(text) {
		if text[i] == ' ' || text[i] == '\t' {
			rest = trimBlanks(text[i:])
			return text[:i], rest, rest != ""
		}
	}
	return text, "", false
}

func trimBlanks(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// text gives a range of a line's fields, with the delimiters within it. Fields that the line lacks are empty.
func (d delimiter) text(line string, f field) string {
	if d == blanks {
		line = trimBlanks(line)
	}
	for range f.from - 1 {
		_, line, _ = d.cut(line)
	}
	if f.to == 0 {
		return line
	}
	for n, rest := f.from, line; ; n++ {
		first, after, found := d.cut(rest)
		if n == f.to || !found {
			return line[:len(line)-len(rest)+len(first)]
		}
		rest = after
	}
}
