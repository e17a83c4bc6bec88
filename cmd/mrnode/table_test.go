package main

import "testing"

func TestAnEmptyLastCellKeepsTheColumnsInLine(t *testing.T) {
	var rows table
	rows.row("BYTES", "NOTE")
	rows.row("568,524", "")
	rows.row("-", "a\tway")
	if got, want := rows.String(), "BYTES    NOTE\n568,524\n-        a\\tway\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
