package runner

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// TestMain lets the test binary stand in for a job program, and for the node's own.
func TestMain(m *testing.M) {
	if err := taskwire.Serve(engine); !errors.Is(err, taskwire.ErrNotATask) {
		panic(err)
	}
	os.Exit(m.Run())
}

// engine copies its input's lines to the output: those below the cut to the first part, and the rest to the last.
// A few lines are commands.
func engine(task taskwire.Task, host taskwire.Host) taskwire.Result {
	c := &child{task: task, host: host}
	c.result.Counters = []wire.Counter{{Name: "pid", Value: int64(os.Getpid())}}
	var err error
	switch task.Attempt.Task.Kind {
	case wire.ListTask, wire.PlanTask:
		err = c.plan()
	case wire.MapTask:
		err = c.mapLines()
	default:
		err = c.concatenate()
	}
	if err != nil {
		return taskwire.Result{Ending: wire.Failed, Failure: &wire.Failure{Message: err.Error()}, Bisect: errors.Is(err, errVague)}
	}
	return c.result
}

var errVague = errors.New("some line was bad")

type child struct {
	task   taskwire.Task
	host   taskwire.Host
	result taskwire.Result
	late   error // fails the task only once all is read
}

func (c *child) has(param string) bool {
	return slices.ContainsFunc(c.task.Params, func(p wire.Param) bool { return p.Name == param })
}

func (c *child) plan() error {
	switch {
	case len(os.Args) > 1:
		return errors.New(os.Args[1])
	case c.has("panic"):
		panic("no such design")
	case c.has("shorter first") && len(c.task.Cuts) > 0:
		c.result.Cuts = slices.SortedFunc(slices.Values(c.task.Cuts), func(a, b []byte) int { return len(a) - len(b) })
	case c.has("shorter first") && len(c.task.Pieces) > 0:
		c.result.Cuts, c.result.Weights = bytes.Fields([]byte("z aa yyy bbbb ccccc")), []float64{0, 1, 1, 1, 1, 2}
	case c.has("shorter first"):
	case c.task.Reducers > 1:
		c.result.Cuts = [][]byte{[]byte("m")}
	}
	c.result.Blueprint = wire.Blueprint{Stages: wire.SingleStage().Stages, Params: []string{fmt.Sprint(os.Getpid())}}
	if c.has("own") { // the second source may be split after every six bytes
		c.result.Divisions = []taskwire.Division{{}, {Own: true, OneFile: c.has("one")}}
	}
	for i, piece := range c.task.Pieces {
		for offset := int64(0); c.task.FindStarts && offset < piece.FileSize; offset += 6 {
			c.result.Starts = append(c.result.Starts, taskwire.Cursor{Piece: int64(i), Offset: offset})
		}
	}
	return nil
}

func (c *child) mapLines() error {
	blocks := make([][]byte, max(c.task.Reducers, 1))
	for i, piece := range c.task.Pieces {
		file, err := c.host.Input(i)
		if err != nil {
			return err
		}
		if c.has("own") {
			blocks[0] = fmt.Appendf(blocks[0], "%d:%d+%d ", piece.Source, piece.Offset, piece.Length)
			continue
		}
		// A piece begins after the line that holds the byte before it.
		offset := max(piece.Offset-1, 0)
		lines := bufio.NewReader(io.NewSectionReader(file, offset, piece.FileSize+1))
		for skip := piece.Offset > 0; offset < piece.Offset+piece.Length; skip = false {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			c.host.Reading().Piece, c.host.Reading().Offset = int64(i), offset
			if offset += int64(len(line)); skip || !c.take() {
				continue
			}
			if line, err = c.obey(line); err != nil {
				return err
			}
			partition := 0
			if len(c.task.Cuts) > 0 && bytes.Compare(line, c.task.Cuts[0]) >= 0 {
				partition = c.task.Reducers - 1
			}
			blocks[partition] = append(blocks[partition], line...)
		}
	}
	return errors.Join(c.late, c.put(blocks))
}

func (c *child) put(blocks [][]byte) (err error) {
	for partition, block := range blocks {
		if c.task.MapOnly {
			_, err = c.host.Output().Write(block)
		} else if len(block) > 0 && err == nil {
			err = c.host.PutBlock(partition, block)
		}
	}
	return err
}

// take comes to the next record, and reports whether it is to be tried.
func (c *child) take() bool {
	ordinal, skipping := c.host.Reading().Taken, c.task.Skipping
	c.host.Reading().Taken++
	if i := slices.IndexFunc(skipping.Known, func(k taskwire.Culprit) bool { return k.Ordinal == ordinal }); i >= 0 {
		log, _ := c.host.Extra(wire.SkipDir + "/" + c.task.Attempt.Task.String())
		fmt.Fprintf(log, "%d: %s\n", ordinal, skipping.Known[i].Cause)
		return false
	}
	return skipping.Trial == nil || skipping.Trial.From <= ordinal && ordinal < skipping.Trial.To
}

// hoard keeps what a task has taken from the collector.
var hoard []byte

// obey gives what a line is mapped to.
func (c *child) obey(line []byte) ([]byte, error) {
	switch command, rest, _ := strings.Cut(strings.TrimSpace(string(line)), " "); command {
	case "exit":
		os.Exit(9)
	case "vague":
		c.late = errVague
	case "hang":
		c.host.Status(rest)
		c.host.Progress(1)
		time.Sleep(time.Minute)
	case "hoard":
		hoard = bytes.Repeat([]byte{1}, 200<<20)
		time.Sleep(time.Minute)
	case "rant":
		return nil, errors.New("one\ntwo\xff" + strings.Repeat("é", wire.MaxFailureText))
	case "nopart":
		c.result.NoPart = true
	case "sh":
		return exec.Command("/bin/sh", "-c", rest).CombinedOutput()
	case "extra":
		name, text, _ := strings.Cut(rest, " ")
		w, err := c.host.Extra(name)
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		return nil, err
	}
	return line, nil
}

func (c *child) concatenate() error {
	for run := 0; run < len(c.task.Runs); {
		block, err := c.host.NextBlock(run)
		if errors.Is(err, io.EOF) {
			run++
			continue
		} else if err != nil {
			return err
		}
		for line := range bytes.Lines(block) {
			if !c.take() {
				continue
			}
			if string(line) == "poison\n" {
				os.Exit(8)
			}
			if _, err := c.host.Output().Write(line); err != nil {
				return err
			}
		}
	}
	return nil
}
