package main

import (
	"slices"
	"testing"

	"mrnode/mr/mrtest"
)

func TestStats(t *testing.T) {
	got := mrtest.Run(t, job("amount", "city"), "\xef\xbb\xbfCity;Amount\r\nOslo;1.5\r\nParis, TX;4\r\n;\r\nOslo ;2.5\r\nOslo;\r\n")
	slices.Sort(got)
	want := []string{`"Paris, TX",1,4,4`, "Oslo,2,4,2", "city,count,sum,mean"}
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
