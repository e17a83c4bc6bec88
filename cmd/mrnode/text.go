package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"mrnode/node/words"
)

func printable(text string) string { return words.Printable(text) }

func writeIndented(w io.Writer, indent, text string) { fmt.Fprint(w, words.Indented(indent, text)) }

// table aligns rows in columns.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// each converts every item. It never gives nil, so an empty list is [] in JSON.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func formatSize(bytes int64) string         { return words.Size(bytes) }
func formatDuration(d time.Duration) string { return words.Duration(d) }
func plural(n int, noun string) string      { return words.Plural(n, noun) }
func formatPercent(fraction float64) string { return words.Percent(fraction) }
