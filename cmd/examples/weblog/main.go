// Command weblog counts the requests of each status in each hour, from access logs in the common or combined
// format of Apache and nginx. Hours are in UTC, so that logs from several time zones add up.
//
//	mrnode run ./cmd/examples/weblog -i '/var/log/nginx/access.log*'
//
// A line that is not a request fails the job, unless "-- -skip" is given, which counts such lines instead.
package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"mrnode/mr"
)

func main() {
	skip := flag.Bool("skip", false, "count lines that are not requests, and go on")
	flag.Parse()
	mr.Main(job(*skip))
}

func job(skip bool) mr.Results[string, int64] {
	requests := mr.Map(mr.Lines(), func(t *mr.Task, line string, emit mr.Emit[string, int64]) error {
		switch at, status, ok := parse(line); {
		case ok:
			emit(at.UTC().Truncate(time.Hour).Format(time.RFC3339)+"\t"+status, 1)
		case strings.TrimSpace(line) == "":
		case skip:
			t.Count("weblog", "skipped-lines", 1)
		default:
			return fmt.Errorf(`%.80q is not in the common log format; add "-- -skip" to pass over such lines`, line)
		}
		return nil
	})
	return mr.Fold(requests, func(a, b int64) int64 { return a + b })
}

// parse reads a line such as this, which may have more fields at either end:
//
//	192.0.2.7 - alice [09/Mar/2026:13:55:36 +0100] "GET /index.html HTTP/1.1" 200 2326
func parse(line string) (at time.Time, status string, ok bool) {
	head, rest, _ := strings.Cut(line, `] "`)
	at, err := time.Parse("02/Jan/2006:15:04:05 -0700", head[strings.LastIndexByte(head, '[')+1:])
	if err != nil {
		return at, "", false
	}
	status, _, _ = strings.Cut(strings.TrimLeft(afterQuote(rest), " "), " ")
	return at, status, len(status) == 3 && strings.Trim(status, "0123456789") == ""
}

// afterQuote gives what follows the first quote that has no backslash to escape it.
func afterQuote(text string) string {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[i+1:]
		}
	}
	return ""
}
