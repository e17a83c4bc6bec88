package table

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"mrnode/mr/wire"
)

// Row is the cells of one record, in the columns that were asked for. It is small enough to stay in registers.
type Row struct {
	cells *string // the first of one for each column
	from  *Reader
	line  int64
}

// Text gives a cell. It panics if the column was not asked for.
func (r Row) Text(column string) string {
	columns := r.from.columns
	cells := unsafe.Slice(r.cells, len(columns))
	for i, name := range columns {
		if unsafe.StringData(name) == unsafe.StringData(column) && len(name) == len(column) { // as equal constants are
			return cells[i]
		}
	}
	return cells[r.from.place(column)]
}

func (r *Reader) place(column string) int {
	i := slices.Index(r.columns, column)
	if i < 0 {
		panic(wire.Errorf(wire.Invalid, "the column %q is not among those given to mr.CSV", column).Fix("Add it there, spelled the same."))
	}
	return i
}

// Float reads a cell as a number.
func (r Row) Float(column string) (float64, error) {
	text := r.Text(column)
	x, err := r.from.notation.float(text)
	if err == nil && r.from.separator == ';' && mayBeGrouped(text, &r.from.format) {
		err = errAmbiguous
	}
	if err != nil {
		return 0, &cellError{r, column, "a number", err}
	}
	return x, nil
}

// Int reads a cell as a whole number.
func (r Row) Int(column string) (int64, error) {
	x, err := r.from.notation.int(r.Text(column))
	if err != nil {
		return 0, &cellError{r, column, "a whole number", err}
	}
	return x, nil
}

// cellError is worded only when it is shown, since a program may pass over any number of them.
type cellError struct {
	row            Row
	column, wanted string
	cause          error
}

func (e *cellError) Error() string { return e.Unwrap().Error() }

// BlamesInput implements [engine.InputError].
func (e *cellError) BlamesInput() {}

func (e *cellError) Unwrap() error {
	text, problem := e.row.Text(e.column), "not "+e.wanted
	if errors.Is(e.cause, strconv.ErrRange) {
		problem = "out of range"
	}
	err := wire.Errorf(wire.Invalid, "column %q has %s, which is %s", e.column, Show(text), problem)
	if strings.TrimSpace(text) == "" {
		err.Message = "column " + strconv.Quote(e.column) + " is empty, and should have " + e.wanted
	}
	err.Remedy = e.row.from.notation.remedy(text)
	if errors.Is(e.cause, errAmbiguous) {
		err = wire.Errorf(wire.Invalid, "column %q has %s, and in a file with semicolons that point may mark a fraction or thousands", e.column, Show(text)).
			Fix("Add --set decimal=point for a fraction, or --set decimal=comma --set thousands=point for thousands.")
	}
	return e.row.from.numbers.At(e.row.line, err)
}
