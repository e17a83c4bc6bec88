//go:build linux

package chaos

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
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
		if fleet.Alive(pid) {
			return fmt.Errorf("process %d lives on", pid)
		}
		return nil
	}))
}

// A chunk is intact when a map opens it, and goes bad before the map has read it all.
func TestChunkDamagedUnderAMap(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 3})
	input, err := c.NewInput(1, 130_000) // one chunk, and more than a task reads at once
	must(t, err)
	j := newJob(t, c, input, "wait=damaged task=map-0 first").uploadInput().submit()
	j.awaitBegun(1)
	damaged := false
	for _, path := range fleet.Files(filepath.Join(c.Host(j.board.Starts()[0].Node).Dir, "chunks")) {
		if data, err := os.ReadFile(path); err == nil && bytes.HasPrefix(data, input.Text) {
			data[len(input.Text)-2] ^= 1
			must(t, os.WriteFile(path, data, 0o600))
			damaged = true
		}
	}
	if !damaged {
		t.Fatal("the map's node does not have the chunk")
	}
	must(t, j.board.Open("damaged"))
	j.finish()
}
