// Package mrtest runs a job inside a test, on the real engine and with no node.
package mrtest

import (
	"strings"
	"testing"

	"mrnode/mr"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
)

// Run runs a job over the text of one input file, with several maps and reducers and a small sort buffer.
// It returns the lines of all parts, one part after another, and fails the test if the job fails.
// The test moves to a temporary working directory, so it cannot be parallel.
func Run[K, V any](tb testing.TB, job mr.Results[K, V], input string) []string {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	e := engine.New(engine.Definition[K, V](job))
	defer e.Close()
	plan := memhost.Plan{SplitSize: int64(len(input)/4 + 1), Reducers: 3, SortBuffer: 64 << 10, MergeFactor: 8, Memory: 64 << 20}
	outcome := memhost.Run(e.Run, plan, memhost.File{Name: "input", Text: input})
	if f := outcome.Failure; outcome.Ending != wire.Succeeded {
		tb.Fatalf("%v failed: %s\n%s", outcome.Task, f.Message, strings.TrimSpace(f.At+"\n"+f.Remedy+"\n"+f.Detail))
	}
	var lines []string
	for line := range strings.Lines(strings.Join(outcome.Parts, "")) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}
