package engine

import (
	"strings"
	"testing"
)

func TestAStackKeepsOnlyTheFramesOfMrnodeThatTheUserCalled(t *testing.T) {
	stack := func(functions ...string) string {
		return strings.Join(functions, "()\n\tfile.go:1\n") + "()\n\tfile.go:1\n"
	}
	got := withoutCallers(stack("mrnode/mr.Row.Text", "main.parse", "mrnode/mr.Map.func1", "mrnode/mr/internal/engine.Run", "mrnode/mr.Main", "main.main"))
	if want := stack("mrnode/mr.Row.Text", "main.parse", "main.main"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
