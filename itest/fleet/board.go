package fleet

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Board is the directory in which itest/jobs/trial finds its gates and keeps its journal.
type Board string

// NewBoard makes a board in dir that tasks may write to.
func NewBoard(dir string) (Board, error) {
	board, err := os.MkdirTemp(dir, "board-")
	if err != nil {
		return "", err
	}
	return Board(board), os.Chmod(board, 0o777)
}

// Open lets the tasks go on that wait at a gate.
func (b Board) Open(gate string) error {
	return os.WriteFile(filepath.Join(string(b), gate), nil, 0o644)
}

// Entry is a line of the journal.
type Entry struct {
	Event, Task, Node string
	PID               int
}

// Entries gives, in order, those whose event, task and node match the globs.
func (b Board) Entries(event, task, node string) (found []Entry) {
	matches := func(glob, name string) bool { ok, _ := path.Match(glob, name); return ok }
	journal, _ := os.ReadFile(filepath.Join(string(b), "journal")) // there is none before the first
	for line := range strings.Lines(string(journal)) {
		var e Entry
		_, err := fmt.Sscanf(line, "%s %s %s %d\n", &e.Event, &e.Task, &e.Node, &e.PID)
		if err == nil && matches(event, e.Event) && matches(task, e.Task) && matches(node, e.Node) {
			found = append(found, e)
		}
	}
	return found
}

// Starts gives the attempts that have come to their first record or key.
func (b Board) Starts() []Entry { return b.Entries("start", "*", "*") }
