//go:build linux

package chaos

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
)

// A node stops a task on the way to killing it, and may itself be killed in between.
func TestStoppedTaskEndsWithItsNode(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 1})
	j := newJob(t, c, newInput(t, c, 1), "hang task=map-*").submit()
	j.awaitBegun(1)
	pid := j.board.Starts()[0].PID
	must(t, syscall.Kill(-pid, syscall.SIGSTOP))
	c.Hosts[0].Kill()
	must(t, fleet.Until(j.ctx, func() error {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil && !strings.Contains(string(status), "zombie") {
			return fmt.Errorf("process %d lives on", pid)
		}
		return nil
	}))
}
