// Package table reads and writes CSV and TSV.
//
// The grammar is that of RFC 4180, widened to what people write: spaces may surround a quoted field, and a
// quote inside an unquoted field, as in 5" disk, is a character like any other.
package table

import (
	"errors"
	"strings"

	"mrnode/mr/internal/run"
)

var errAfterQuote = errors.New("text follows the closing quote of a field")

// dialect is how one file marks its fields.
type dialect struct {
	separator byte
	quoting   bool
}

// record cuts the lines of one record into fields.
type record struct {
	dialect
	padded bool // spaces around an unquoted field are not part of it
	fields []string
	open   bool   // the last line ended inside a quoted field
	pieced []byte // that field so far
}

// start begins a record with its first line.
func (r *record) start(line string) error {
	r.fields, r.open, r.pieced = r.fields[:0], false, nil
	return r.add(line)
}

// add takes the next line of a record that is open.
func (r *record) add(line string) error {
	for {
		var field string
		if !r.open && r.quoting && line != "" && (line[0] == '"' || line[0] == ' ') {
			if inside, ok := strings.CutPrefix(trimLeft(line), `"`); ok {
				line, r.open = inside, true
			}
		}
		if r.open {
			if field, line = r.quoted(line); r.open {
				return nil
			}
			if line = trimLeft(line); line != "" && line[0] != r.separator {
				return errAfterQuote
			}
		} else {
			size := strings.IndexByte(line, r.separator)
			if size < 0 {
				size = len(line)
			}
			if field, line = line[:size], line[size:]; r.padded {
				field = strings.Trim(field, " ")
			}
		}
		r.fields = append(r.fields, field)
		if line == "" {
			return nil
		}
		line = line[1:]
	}
}

// quoted reads up to the closing quote or the end of the line. It copies only a field that is not all in one piece.
func (r *record) quoted(line string) (field, rest string) {
	for {
		size := strings.IndexByte(line, '"')
		switch {
		case size < 0:
			r.pieced = append(append(r.pieced, line...), '\n')
			return "", ""
		case size+1 < len(line) && line[size+1] == '"':
			r.pieced, line = append(r.pieced, line[:size+1]...), line[size+2:]
			continue
		}
		if field = line[:size]; r.pieced != nil {
			field = run.View(append(r.pieced, field...))
		}
		r.open, r.pieced = false, nil
		return field, line[size+1:]
	}
}

// empty reports whether the record is a blank line, or a row of blank cells such as spreadsheets leave behind.
func (r *record) empty() bool {
	for _, field := range r.fields {
		if strings.TrimSpace(field) != "" {
			return false
		}
	}
	return true
}

func trimLeft(text string) string {
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	return text
}
