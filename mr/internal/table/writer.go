package table

import (
	"strings"

	"mrnode/mr/internal/codec"
	"mrnode/mr/wire"
)

// Writer makes rows of CSV that are read back as they are.
type Writer struct {
	Separator byte
	// BareNumbers says that numbers are written as they are printed.
	BareNumbers  bool
	decimalComma bool
	special      [256]byte // 1 for the bytes that need quotes
}

// NewWriter follows the settings separator, which is a comma if it is auto, and decimal.
func NewWriter(f wire.Format) *Writer {
	w := &Writer{Separator: (f.Separator + ",")[0], decimalComma: f.DecimalComma}
	w.BareNumbers = !f.DecimalComma && strings.IndexByte(usualSeparators, w.Separator) >= 0
	for _, c := range []byte{w.Separator, '"', '\n', '\r'} {
		w.special[c] = 1
	}
	return w
}

// AppendHeader writes a whole line.
func (w *Writer) AppendHeader(line []byte, names []string) []byte {
	cells := make([]codec.Cell, len(names))
	for i, name := range names {
		cells[i].Text = name
	}
	return append(w.Append(line, cells), '\n')
}

// Append writes a row without its line break.
func (w *Writer) Append(line []byte, cells []codec.Cell) []byte {
	if len(cells) == 1 && cells[0].Text == "" {
		return append(line, `""`...) // or it would be a blank line
	}
	for i := range cells {
		if i > 0 {
			line = append(line, w.Separator)
		}
		switch text, number := cells[i].Text, cells[i].Class == codec.Number; {
		case number && w.BareNumbers:
			line = append(line, text...)
		case number && w.decimalComma:
			line = w.AppendField(line, strings.Replace(text, ".", ",", 1))
		default:
			line = w.AppendField(line, text)
		}
	}
	return line
}

// AppendField writes text, in quotes if it needs them.
func (w *Writer) AppendField(line []byte, field string) []byte {
	var special byte
	for i := range len(field) {
		special |= w.special[field[i]]
	}
	if special == 0 && (field == "" || field[0] != ' ' && field[len(field)-1] != ' ') {
		return append(line, field...)
	}
	line = append(line, '"')
	line = append(line, strings.ReplaceAll(field, `"`, `""`)...)
	return append(line, '"')
}
