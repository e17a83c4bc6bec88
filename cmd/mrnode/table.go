package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"mrnode/node/words"
)

// table is rows of text in columns. A row of no cells or one ends the columns above it.
type table struct{ cells bytes.Buffer }

// tableOf gives a header and a row for each item.
func tableOf[T any](items []T, header []string, cells func(T) []string) *table {
	t := new(table)
	t.row(header...)
	for _, item := range items {
		t.row(cells(item)...)
	}
	return t
}

func (t *table) row(cells ...string) {
	fmt.Fprintln(&t.cells, strings.Join(each(cells, words.Printable), "\t"))
}

func (t *table) String() string {
	var padded, text strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	_, _ = columns.Write(t.cells.Bytes()) // a builder takes everything
	_ = columns.Flush()
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

func (t *table) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, t.String())
	return err
}

// writeSection writes a table after a blank line, unless it would be empty.
func writeSection[T any](w io.Writer, items []T, header []string, cells func(T) []string) {
	if len(items) > 0 {
		fmt.Fprint(w, "\n", tableOf(items, header, cells))
	}
}

func printList[T any](items []T, asJSON bool, header []string, cells func(T) []string) error {
	if asJSON {
		return printJSON(items)
	}
	return tableOf(items, header, cells).writeTo(os.Stdout)
}
