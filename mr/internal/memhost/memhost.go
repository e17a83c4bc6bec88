// Package memhost runs the tasks of a job one after another, with map output in memory, for tests.
package memhost

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// File is an input.
type File struct{ Name, Text string }

// Plan is what a node's planner would decide.
type Plan struct {
	SplitSize   int64
	Reducers    int
	SortBuffer  int64
	MergeFactor int
	Memory      int64
	Format      wire.Format
}

// Outcome is the end of a job.
type Outcome struct {
	Parts    []string
	Suffix   string           // of their names
	Blocks   [][][][]byte     // by map, then by partition
	Counters map[string]int64 // by "group/name"

	// Task, Ending and Failure are those of the task that failed, if one did.
	Task    wire.TaskID
	Ending  wire.Ending
	Failure *wire.Failure
}

// Run runs a job up to its first failure. Spills go to the working directory.
func Run(engine taskwire.Engine, plan Plan, files ...File) Outcome {
	outcome := Outcome{Counters: map[string]int64{}}
	attempt := func(kind wire.TaskKind, index int, task taskwire.Task, host *Host) (taskwire.Result, bool) {
		task.Attempt.Task, task.Node = wire.TaskID{Kind: kind, Index: index}, "local"
		task.Reducers, task.SortBuffer, task.MergeFactor, task.Memory = plan.Reducers, plan.SortBuffer, plan.MergeFactor, plan.Memory
		task.Format = plan.Format
		result := engine(task, host)
		for _, c := range result.Counters {
			outcome.Counters[c.Group+"/"+c.Name] += c.Value
		}
		outcome.Task, outcome.Ending, outcome.Failure = task.Attempt.Task, result.Ending, result.Failure
		return result, result.Ending == wire.Succeeded
	}

	pieces, texts := divide(files, taskwire.Division{}, plan.SplitSize, nil)
	planned, ok := attempt(wire.PlanTask, 0, taskwire.Task{Pieces: pieces}, &Host{Texts: texts})
	var found taskwire.Result
	if ok && planned.DivisionOf(0).Lines > 0 {
		pieces, texts = divide(files, taskwire.Division{WholeFiles: true}, 0, nil)
		found, ok = attempt(wire.PlanTask, 0, taskwire.Task{Pieces: pieces, FindStarts: true}, &Host{Texts: texts})
	}
	pieces, texts = divide(files, planned.DivisionOf(0), plan.SplitSize, found.Starts)
	outcome.Suffix = planned.Suffix
	for i := 0; ok && i < len(pieces); i++ {
		host := &Host{Texts: texts[i:], Blocks: make([][][]byte, max(plan.Reducers, 1))}
		_, ok = attempt(wire.MapTask, i, taskwire.Task{Pieces: pieces[i : i+1], Cuts: planned.Cuts}, host)
		outcome.Blocks = append(outcome.Blocks, host.Blocks)
	}
	for i := 0; ok && i < plan.Reducers; i++ {
		var task taskwire.Task
		host := &Host{}
		for _, partitions := range outcome.Blocks {
			if blocks := partitions[i]; len(blocks) > 0 {
				r := taskwire.Run{Blocks: len(blocks)}
				for _, block := range blocks {
					r.Bytes += int64(len(block))
				}
				task.Runs, host.Blocks = append(task.Runs, r), append(host.Blocks, blocks)
			}
		}
		_, ok = attempt(wire.ReduceTask, i, task, host)
		outcome.Parts = append(outcome.Parts, host.Part.String())
	}
	return outcome
}

// divide gives a piece for each map, and the text of its file.
func divide(files []File, d taskwire.Division, splitSize int64, starts []taskwire.Cursor) (pieces []taskwire.Piece, texts []string) {
	for i, file := range files {
		size := int64(len(file.Text))
		bounds := []int64{0}
		for ; len(starts) > 0 && starts[0].Piece == int64(i); starts = starts[1:] {
			bounds = append(bounds, starts[0].Offset)
		}
		for offset := splitSize; !d.WholeFiles && d.Lines == 0 && offset < size; offset += splitSize {
			bounds = append(bounds, offset)
		}
		if size > 0 || d.WholeFiles || wire.CompressionOf(file.Name) != "" {
			bounds = append(bounds, size)
		}
		for j, end := range bounds[1:] {
			pieces = append(pieces, taskwire.Piece{Name: file.Name, FileSize: size, Offset: bounds[j], Length: end - bounds[j]})
			texts = append(texts, file.Text)
		}
	}
	return pieces, texts
}

// Host is a [taskwire.Host] for one task.
type Host struct {
	Texts   []string   // the file of each piece
	Blocks  [][][]byte // by partition for a map, and by run for a reduce
	Part    bytes.Buffer
	Extras  map[string]*bytes.Buffer
	Said    atomic.Pointer[string] // the last status
	Cursor  taskwire.Cursor
	Reports atomic.Int64 // calls of Progress

	partition int
}

// Input implements [taskwire.Host].
func (h *Host) Input(piece int) (io.ReaderAt, error) { return strings.NewReader(h.Texts[piece]), nil }

// PutBlock implements [taskwire.Host].
func (h *Host) PutBlock(partition int, block []byte) error {
	if partition < h.partition {
		return wire.Errorf(wire.Internal, "partition %d came after %d", partition, h.partition)
	}
	h.partition = partition
	h.Blocks[partition] = append(h.Blocks[partition], bytes.Clone(block))
	return nil
}

// NextBlock implements [taskwire.Host].
func (h *Host) NextBlock(run int) ([]byte, error) {
	if len(h.Blocks[run]) == 0 {
		return nil, io.EOF
	}
	block := h.Blocks[run][0]
	h.Blocks[run] = h.Blocks[run][1:]
	return bytes.Clone(block), nil
}

// Output implements [taskwire.Host].
func (h *Host) Output() io.Writer { return &h.Part }

// Extra implements [taskwire.Host].
func (h *Host) Extra(name string) (io.Writer, error) {
	if h.Extras == nil {
		h.Extras = map[string]*bytes.Buffer{}
	}
	h.Extras[name] = new(bytes.Buffer)
	return h.Extras[name], nil
}

// Status implements [taskwire.Host].
func (h *Host) Status(text string) { h.Said.Store(&text) }

// Progress implements [taskwire.Host].
func (h *Host) Progress(int64) { h.Reports.Add(1) }

// Reading implements [taskwire.Host].
func (h *Host) Reading() *taskwire.Cursor { return &h.Cursor }
