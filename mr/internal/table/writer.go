package table

import (
	"strings"

	"mrnode/mr/internal/codec"
	"mrnode/mr/wire"
)

// Writer makes rows of CSV that are read back as they are.
type Writer struct {
	separator    byte
	decimalComma bool
	bareNumbers  bool      // no number can need quotes
	special      [256]byte // 1 for the bytes that do
}

// NewWriter follows the settings separator, which is a comma if it is auto, and decimal.
func NewWriter(f wire.Format) *Writer {
	w := &Writer{separator: (f.Separator + ",")[0], decimalComma: f.DecimalComma}
	w.bareNumbers = !f.DecimalComma && strings.IndexByte(usualSeparators, w.separator) >= 0
	for _, c := range []byte{w.separator, '"', '\n', '\r'} {
		w.special[c] = 1
	}
	return w
}

// Append writes a row without its line break.
func (w *Writer) Append(line []byte, cells []codec.Cell) []byte {
	if len(cells) == 1 && cells[0].Text == "" {
		return append(line, `""`...) // or it would be a blank line
	}
	for i := range cells {
		if i > 0 {
			line = append(line, w.separator)
		}
		switch text, number := cells[i].Text, cells[i].Class == codec.Number; {
		case number && w.bareNumbers:
			line = append(line, text...)
		case number && w.decimalComma:
			line = w.appendField(line, strings.Replace(text, ".", ",", 1))
		default:
			line = w.appendField(line, text)
		}
	}
	return line
}

func (w *Writer) appendField(line []byte, field string) []byte {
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
