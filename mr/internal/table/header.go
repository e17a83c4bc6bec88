package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mrnode/mr/wire"
)

const (
	usualSeparators = ",;\t"
	titleLines      = 100 // how far a header, or its end, is looked for
)

// readHeader reads from the file's start to the end of its header, and finds the columns.
// It leaves r.width at 0 if the file holds nothing.
func (r *Reader) readHeader() error {
	line, separators, ok := r.headerLine()
	if !ok {
		if r.format.SkipLines == 0 || r.text.Err() != nil {
			return r.text.Err()
		}
		return wire.Errorf(wire.Invalid, "the file has no header after its first %d lines", r.format.SkipLines).
			Fix("Lower the setting skip-lines.")
	}
	number := r.line
	r.offset = r.text.Offset
	if strings.Contains(strings.TrimRight(line, "\r"), "\r") { // the whole file would pass for a header
		return r.at(number, wire.Errorf(wire.Invalid, "the header %s holds a CR", Show(line)).Fix(loneCR))
	}
	line = r.wholeHeader(line, separators)
	fitting := r.fitting(line, separators)
	switch len(fitting) {
	case 0:
		r.separator = r.likeliest(line, separators)
	case 1:
		r.separator = fitting[0]
	default:
		return r.at(number, wire.Errorf(wire.Invalid, "the header %s can be split at %q or at %q", Show(line), fitting[0], fitting[1]).
			Fix("Say which with %s or %s.", separatorFlag(fitting[0]), separatorFlag(fitting[1])))
	}
	if err := r.readRecord(line); err != nil {
		if remedy := r.findHeader(line, number); remedy != "" {
			err.Remedy = remedy
		}
		return r.at(number, err)
	}
	for _, name := range r.columns {
		switch places := find(r.fields, name); len(places) {
		case 0:
			err := wire.Errorf(wire.Invalid, "there is no column %q in the header %s", name, Show(line))
			if err.Remedy = r.findHeader(line, number); err.Remedy == "" {
				err.Remedy = "Check the column's name. The first line of each file must name its columns."
			}
			return r.at(number, err)
		case 1:
			r.places = append(r.places, places[0])
		default:
			return r.at(number, wire.Errorf(wire.Invalid, "columns %d and %d are both named %q", places[0]+1, places[1]+1, name).
				Fix("Rename one of them."))
		}
	}
	r.width, r.ends = len(r.fields), make([]int, len(r.fields))
	// Whoever types a space after each of the header's separators does so in the rows too.
	separator := string(rune(r.separator))
	r.padded = r.width > 1 && strings.Count(line, separator+" ") == strings.Count(line, separator)
	return nil
}

// headerLine passes what may precede the header, and gives its first line and the separators that it may have.
func (r *Reader) headerLine() (line, separators string, ok bool) {
	separators = usualSeparators
	for {
		if line, ok = r.nextLine(); !ok {
			return "", "", false
		}
		if stated, ok := statedSeparator(line); ok {
			separators = stated
		} else if r.line > int64(r.format.SkipLines) && strings.Trim(line, "\" \t"+separators+r.format.Separator) != "" {
			break
		}
	}
	if r.format.Separator != "" {
		separators = r.format.Separator
	}
	return line, separators, true
}

// wholeHeader adds the lines over which a quoted name goes on, since the separator may only show after it.
func (r *Reader) wholeHeader(text, separators string) string {
	for range titleLines {
		header := record{dialect: dialect{r.likeliest(text, separators), r.quoting}}
		if header.start(text) != nil || !header.open || len(text) > r.format.RecordLimit() {
			break
		}
		more, ok := r.nextLine()
		if !ok {
			break
		}
		text += "\n" + more
	}
	return text
}

// statedSeparator reads the line "sep=;" that Excel looks for.
func statedSeparator(line string) (string, bool) {
	line = strings.TrimPrefix(line, `"`)
	if len(line) < 5 || !strings.EqualFold(line[:4], "sep=") || strings.Trim(line[5:], `" `+line[4:5]) != "" {
		return "", false
	}
	return line[4:5], true
}

// fitting gives the separators that split line into several fields, with every column among them.
func (r *Reader) fitting(line, separators string) (fitting []byte) {
	for _, separator := range []byte(separators) {
		header := record{dialect: dialect{separator, r.quoting}}
		if header.start(line) == nil && len(header.fields) > 1 && r.hasColumns(header.fields) {
			fitting = append(fitting, separator)
		}
	}
	return fitting
}

func (r *Reader) hasColumns(header []string) bool {
	return !slices.ContainsFunc(r.columns, func(name string) bool { return find(header, name) == nil })
}

// likeliest gives the separator that makes the most of a header that has one column, several lines or a flaw.
func (r *Reader) likeliest(line, separators string) byte {
	best, most := separators[0], -1
	for _, separator := range []byte(separators) {
		header := record{dialect: dialect{separator, r.quoting}}
		if header.start(line) != nil {
			continue
		}
		if !header.open && r.hasColumns(header.fields) {
			return separator
		}
		count := len(header.fields)
		if header.open {
			count++
		}
		if count > most {
			best, most = separator, count
		}
	}
	return best
}

// find gives the places of a column. Letter case and spacing count only where they tell columns apart.
func find(header []string, name string) (places []int) {
	tidy := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var exact []int
	for i, field := range header {
		if field == name {
			exact = append(exact, i)
		}
		if strings.EqualFold(tidy(field), tidy(name)) {
			places = append(places, i)
		}
	}
	if exact != nil {
		return exact
	}
	return places
}

// findHeader says what would make the file readable, given the line that failed as its header. It may give nothing.
func (r *Reader) findHeader(line string, number int64) string {
	if strings.Contains(line, "\x00") {
		return "The file seems to be UTF-16 with no byte order mark, or not text. Save it as CSV in UTF-8."
	}
	if fitting := r.fitting(line, usualSeparators+"|: "); len(fitting) > 0 && fitting[0] != r.separator {
		return "Add " + separatorFlag(fitting[0]) + "."
	}
	for r.line < number+titleLines {
		below, ok := r.nextLine()
		if !ok {
			break
		}
		if r.fitting(below, usualSeparators+r.format.Separator) != nil || r.hasColumns([]string{below}) {
			return fmt.Sprintf("The header seems to be on line %d. Add --set skip-lines=%d.", r.line, r.line-1)
		}
	}
	if !utf8.ValidString(line) {
		return "The header is not UTF-8. Save the file as CSV in UTF-8, or check the column's name."
	}
	return ""
}

func separatorFlag(separator byte) string {
	if separator == '\t' {
		return "--set separator=tab"
	}
	return "--set " + strconv.Quote("separator="+string(rune(separator)))
}
