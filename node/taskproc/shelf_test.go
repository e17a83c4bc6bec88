package taskproc

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"mrnode/mr/wire"
)

func TestTheOldestLogsGoOnceAllAreOverBudget(t *testing.T) {
	dir := t.TempDir()
	write := func(s *shelf, job wire.JobID) {
		logs := newLogs(dir, wire.Attempt{Job: job})
		logs.stderr.write(make([]byte, 10_000))
		logs.close(s)
	}
	write(&shelf{budget: 25_000}, 1)
	restarted := &shelf{budget: 25_000}
	restarted.stock(dir)
	write(restarted, 2)
	write(restarted, 3)

	var kept []string
	for _, job := range []string{"1", "2", "3"} {
		if entries, _ := os.ReadDir(filepath.Join(dir, job)); len(entries) > 0 {
			kept = append(kept, job)
		}
	}
	if !slices.Equal(kept, []string{"2", "3"}) {
		t.Errorf("the logs of jobs %v are kept, want 2 and 3", kept)
	}
}
