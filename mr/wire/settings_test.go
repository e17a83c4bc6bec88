package wire

import (
	"strings"
	"testing"
)

func TestTooLittleTaskMemoryIsRefusedWithTheLeast(t *testing.T) {
	var s Settings
	if err := s.Set("task-memory", "47MiB"); !HasCode(err, Misused) || !strings.Contains(AsError(err).Remedy, "from 48 MiB") {
		t.Errorf("got %v", err)
	}
	if err := s.Set("task-memory", "48MiB"); err != nil || s.TaskMemory != 48<<20 {
		t.Errorf("got %d and %v", s.TaskMemory, err)
	}
}
