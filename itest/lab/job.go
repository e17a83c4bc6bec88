//go:build linux

package lab

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// Input is a file of lines that are all different, and as long as each other.
type Input struct {
	Path      string
	Text      []byte
	Maps      int
	SplitSize int64
}

// NewInput writes an input for that many maps to the shared disk, durably. Its text depends on its size alone.
func (c *Cluster) NewInput(maps, linesPerMap int) (Input, error) {
	var text bytes.Buffer
	random := rand.New(rand.NewPCG(1, 1))
	for i := range maps * linesPerMap {
		fmt.Fprintf(&text, "id%07d-%08x w%03d w%04d\n", i, random.Uint32(), random.IntN(100), random.IntN(5000))
	}
	file, err := os.CreateTemp(c.Shared.Dir, "input-")
	if err != nil {
		return Input{}, err
	}
	_, err = file.Write(text.Bytes())
	input := Input{Path: file.Name(), Text: text.Bytes(), Maps: maps, SplitSize: int64(text.Len() / maps)}
	return input, errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close())
}

// Trial describes a run of itest/jobs/trial that reads input where it is, and keeps its output for a client.
func (c *Cluster) Trial(input Input, reducers int, args ...string) client.Job {
	return client.Job{Programs: [][]byte{c.lab.program}, Spec: wire.JobSpec{
		Name: "trial", Args: args, Platforms: []string{runtime.GOOS + "/" + runtime.GOARCH},
		Inputs:   []wire.Location{{Scheme: wire.Shared, Path: input.Path}},
		Reducers: reducers, SplitSize: input.SplitSize, Settings: wire.DefaultSettings(),
	}}
}

// Board is the directory of a trial's gates and journal, which no fault touches.
type Board string

// NewBoard makes a board that tasks may write to.
func (c *Cluster) NewBoard() (Board, error) {
	dir, err := os.MkdirTemp(c.Dir, "board-")
	if err != nil {
		return "", err
	}
	return Board(dir), os.Chmod(dir, 0o777)
}

// Open lets the tasks go on that wait at a gate.
func (b Board) Open(gate string) error {
	return os.WriteFile(filepath.Join(string(b), gate), nil, 0o644)
}

// Start is an attempt that has come to its first record or key.
type Start struct {
	Task, Node string
	PID        int
}

// Starts lists them in order.
func (b Board) Starts() (starts []Start) {
	journal, _ := os.ReadFile(filepath.Join(string(b), "journal")) // there is none before the first
	for line := range bytes.Lines(journal) {
		var start Start
		if _, err := fmt.Sscanf(string(line), "start %s %s %d\n", &start.Task, &start.Node, &start.PID); err == nil {
			starts = append(starts, start)
		}
	}
	return starts
}
