package main

import (
	"slices"
	"testing"

	"mrnode/mr/mrtest"
)

func TestCountsStatusesByHourInUTC(t *testing.T) {
	const log = "\ufeff" + `192.0.2.7 - - [09/Mar/2026:13:55:36 +0000] "GET / HTTP/1.1" 200 2326` + "\r\n\r\n" +
		`2001:db8::1 - a b [09/Mar/2026:19:00:00 +0530] "GET /[x] HTTP/2.0" 200 - "-" "agent [1] \"x\" 500"
example.org:443 192.0.2.8 - - [09/Mar/2026:23:59:59 -0100] "GET /\" 200 \\" 404 0
a line of something else
192.0.2.9 - - [09/Mar/2026:13:00:00 +0000] "" 400 0`
	got := mrtest.Run(t, job(true), log)
	slices.Sort(got)
	want := []string{"2026-03-09T13:00:00Z\t200\t2", "2026-03-09T13:00:00Z\t400\t1", "2026-03-10T00:00:00Z\t404\t1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOtherLinesAreNotRequests(t *testing.T) {
	for _, line := range []string{
		`192.0.2.7 - - [09/Mar/2026:13:55:36 +0000] "GET / HT`,
		`192.0.2.7 - - [09/Mar/2026:13:55:36 +0000] "GET /" 20`,
		`192.0.2.7 - - [31/Feb/2026:13:55:36 +0000] "GET /" 200 1`,
		`2026/03/09 13:55:36 [error] "open failed" 404`,
	} {
		if _, status, ok := parse(line); ok {
			t.Errorf("%q has status %q", line, status)
		}
	}
}
