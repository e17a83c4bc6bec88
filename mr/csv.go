package mr

import (
	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/table"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// CSV reads CSV or TSV. Each file starts with a header, in which the columns are found by name, whatever their
// order, letter case and spacing. The separator is the header's: a comma, a semicolon or a tab. Quoted fields may
// span lines. Blank lines and rows of empty cells are passed over, and a row with too few or too many fields
// fails the job. The settings separator, skip-lines, quotes, decimal and thousands read other kinds of file.
func CSV(columns ...string) Input[Row] {
	return Input[Row]{
		division: taskwire.Division{Framing: taskwire.QuotedLines},
		open:     func(s engine.Source) reader[Row] { return rows{table.Open(s, columns)} },
		findEnd:  func(s engine.Source) (int64, bool) { return table.FindEnd(s, columns) },
	}
}

type rows struct{ *table.Reader }

func (r rows) Next() (Row, bool) {
	row, ok := r.Reader.Next()
	return Row{row}, ok
}

// Row is one row of [CSV]. Its methods take a column's name as it was given there, and panic at any other.
type Row struct{ row table.Row }

// Text gives a cell, without its quotes.
func (r Row) Text(column string) string { return r.row.Text(column) }

// Float reads a cell as a finite number, by the settings decimal and thousands. The error names the line, the cell
// and any setting that would read it. If the map function returns that error, the task is not tried again.
func (r Row) Float(column string) (float64, error) { return r.row.Float(column) }

// Int is like [Row.Float], for a whole number.
func (r Row) Int(column string) (int64, error) { return r.row.Int(column) }

// AsCSV writes the results as CSV, with a header in each part. It takes a name for the key and one for the value,
// or for each field of a struct. The settings separator (a comma if it is auto) and decimal apply.
//
//go:noinline
func (r Results[K, V]) AsCSV(columns ...string) Results[K, V] {
	return r.writtenInColumns(".csv", columns, func(out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V] {
		w := table.NewWriter(out.Format())
		out.Buffer = w.AppendHeader(out.Buffer, columns)
		if !w.BareNumbers || !keys.IsPlain() || !values.IsPlain() {
			return writeCells(out, keys, values, w.Append)
		}
		field := w.AppendField
		return func(k K, v V) {
			line := append(keys.AppendSeparated(out.Buffer, &k, w.Separator, field), w.Separator)
			out.Buffer = values.AppendSeparated(line, &v, w.Separator, field)
			out.EndLine()
		}
	})
}

// writeCells writes a line for each pair. The cells are valid during the call of appendLine.
func writeCells[K, V any](out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V], appendLine func([]byte, []codec.Cell) []byte) Emit[K, V] {
	var cells []codec.Cell
	return func(k K, v V) {
		cells = values.AppendCells(keys.AppendCells(cells[:0], k), v)
		out.Buffer = appendLine(out.Buffer, cells)
		out.EndLine()
	}
}

// writtenInColumns chooses a format that has a name for each cell.
//
//go:noinline
func (r Results[K, V]) writtenInColumns(suffix string, names []string, start writer[K, V]) Results[K, V] {
	r = r.writtenBy(suffix, start)
	if count := columnsOf[K]() + columnsOf[V](); count != len(names) {
		return r.refused(errColumns(count, len(names)))
	}
	return r
}

func errColumns(count, names int) error {
	return wire.Errorf(wire.Invalid, "the output has %d columns, but %d names were given for them", count, names).
		Fix("Name the key and the value, or each field of one that is a struct.")
}

// columnsOf says how many cells a T fills, if it can be written at all.
func columnsOf[T any]() int {
	c, err := codec.For[T]("output")
	if err != nil {
		return 0
	}
	return c.Layout().Columns()
}
