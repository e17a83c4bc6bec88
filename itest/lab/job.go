//go:build linux

package lab

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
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
