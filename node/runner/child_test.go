package runner

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// TestMain lets the test binary stand in for a job program.
func TestMain(m *testing.M) {
	if err := taskwire.Serve(engine); !errors.Is(err, taskwire.ErrNotATask) {
		panic(err)
	}
	os.Exit(m.Run())
}

// engine copies its input's lines to the output: those below the cut to the first part, and the rest to the last.
// A few lines are commands.
func engine(task taskwire.Task, host taskwire.Host) taskwire.Result {
	result := taskwire.Result{Counters: []wire.Counter{{Name: "pid", Value: int64(os.Getpid())}}}
	var err error
	switch task.Attempt.Task.Kind {
	case wire.PlanTask:
		if len(os.Args) > 1 {
			err = errors.New(os.Args[1])
		} else if task.Reducers > 1 {
			result.Cuts = [][]byte{[]byte("m")}
		}
	case wire.MapTask:
		err = mapLines(task, host)
	default:
		err = concatenate(task, host)
	}
	if err != nil {
		return taskwire.Result{Ending: wire.Failed, Failure: &wire.Failure{Message: err.Error()}}
	}
	return result
}

func mapLines(task taskwire.Task, host taskwire.Host) error {
	blocks := make([][]byte, task.Reducers)
	for i, piece := range task.Pieces {
		file, err := host.Input(i)
		if err != nil {
			return err
		}
		// A piece begins after the line that holds the byte before it.
		offset := max(piece.Offset-1, 0)
		lines := bufio.NewReader(io.NewSectionReader(file, offset, piece.FileSize+1))
		for skip := piece.Offset > 0; offset < piece.Offset+piece.Length; skip = false {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			if !skip {
				*host.Reading() = taskwire.Cursor{Piece: int64(i), Offset: offset}
				if err := obey(string(line), host); err != nil {
					return err
				}
				partition := 0
				if len(task.Cuts) > 0 && bytes.Compare(line, task.Cuts[0]) >= 0 {
					partition = task.Reducers - 1
				}
				blocks[partition] = append(blocks[partition], line...)
			}
			offset += int64(len(line))
		}
	}
	for partition, block := range blocks {
		if len(block) == 0 {
			continue
		}
		if err := host.PutBlock(partition, block); err != nil {
			return err
		}
	}
	return nil
}

func obey(line string, host taskwire.Host) error {
	switch line {
	case "exit\n":
		os.Exit(9)
	case "hang\n":
		host.Progress(1)
		time.Sleep(time.Minute)
	case "rant\n":
		return errors.New("one\ntwo\xff" + strings.Repeat("é", wire.MaxFailureText))
	}
	return nil
}

func concatenate(task taskwire.Task, host taskwire.Host) error {
	for run := 0; run < len(task.Runs); {
		block, err := host.NextBlock(run)
		if errors.Is(err, io.EOF) {
			run++
			continue
		} else if err != nil {
			return err
		}
		if _, err := host.Output().Write(block); err != nil {
			return err
		}
	}
	return nil
}
