package engine

import (
	"cmp"
	"fmt"
	"io"

	"mrnode/mr/internal/compress"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Output buffers the records of a part, or of a side output.
type Output struct {
	// Buffer is where a header is appended, or a record before a call of [Output.EndLine] or [Output.EndRecord].
	Buffer []byte
	// Trailer, if set, appends what follows the last record.
	Trailer func(buffer []byte) []byte
	// Lazy leaves the task without a part if it writes no record.
	Lazy bool

	attempt       *Attempt
	to            io.Writer
	compressor    io.Closer // may be nil
	records, size int64
}

func (a *Attempt) last() bool { return a.Task.Stage == len(a.engine.program.stages)-1 }

// partCompression spares what one stage hands to the next, which could not be divided if it were compressed.
func (a *Attempt) partCompression() wire.Compression {
	if !a.last() {
		return ""
	}
	return a.Task.Format.Compress
}

func (a *Attempt) openPart() (err error) {
	a.part, err = a.newOutput(a.host.Output(), a.partCompression())
	return err
}

// Side gives what [Side.Start] returned for the task, or nil if the stage has no such side output.
// Its file is made at the first call. If it cannot be, [Attempt.EmitErr] says why.
func (a *Attempt) Side(name string) any {
	for i := range a.stage.Sides {
		if side := &a.stage.Sides[i]; side.Name == name {
			if a.sideWriters[i] == nil {
				a.sideWriters[i] = side.Start(a, a.openSide(name, side.Suffix))
			}
			return a.sideWriters[i]
		}
	}
	return nil
}

func (a *Attempt) openSide(name, suffix string) *Output {
	id := a.Task.Attempt.Task
	file := wire.PartName(id.Index)
	if !a.last() || a.part == nil {
		file = fmt.Sprintf("part-%s%s-%05d", a.stagePrefix(), id.Kind, id.Index)
	}
	compression := a.Task.Format.Compress
	to, err := a.extra("_" + name + "/" + file + suffix + compression.Suffix())
	out, compressErr := a.newOutput(to, compression)
	out.Fail(cmp.Or(err, compressErr))
	a.sides = append(a.sides, out)
	return out
}

// stagePrefix sets the extras of an earlier stage's tasks apart from those of the last's.
func (a *Attempt) stagePrefix() string {
	if a.last() {
		return ""
	}
	return wire.Stage{Index: a.Task.Stage, Name: a.stage.Name}.Title() + "-"
}

func (a *Attempt) extra(name string) (io.Writer, error) {
	if a.Rehearsal() {
		return io.Discard, nil
	}
	return a.host.Extra(name)
}

func (a *Attempt) newOutput(to io.Writer, c wire.Compression) (*Output, error) {
	out := &Output{attempt: a}
	if out.to = (counting{to, &out.size}); c != "" {
		w, err := compress.NewWriter(c, out.to)
		if err != nil {
			return out, err
		}
		out.to, out.compressor = w, w
	}
	return out, nil
}

// Format gives the job's settings for files.
func (o *Output) Format() wire.Format { return o.attempt.Task.Format }

// Fail ends the task once the present record or key is done. The first error is the one that is kept.
func (o *Output) Fail(err error) { o.attempt.writeErr = cmp.Or(o.attempt.writeErr, err) }

// EndLine ends the record at the end of Buffer with a newline.
func (o *Output) EndLine() {
	o.Buffer = append(o.Buffer, '\n')
	o.EndRecord()
}

// EndRecord ends the record at the end of Buffer.
func (o *Output) EndRecord() {
	o.records++
	o.attempt.tick()
	if len(o.Buffer) >= taskwire.BlockSize {
		o.flush()
	}
}

// Put writes bytes as they are, in which so many records end. It does not keep them.
func (o *Output) Put(block []byte, records int64) {
	o.records += records
	o.attempt.tick()
	if len(o.Buffer)+len(block) < taskwire.BlockSize/8 {
		o.Buffer = append(o.Buffer, block...)
		return
	}
	o.flush()
	o.write(block)
}

func (o *Output) flush() {
	o.write(o.Buffer)
	o.Buffer = o.Buffer[:0]
}

func (o *Output) write(block []byte) {
	if a := o.attempt; a.writeErr == nil && len(block) > 0 {
		_, a.writeErr = o.to.Write(block)
	}
}

// unwanted reports whether the part is to be dropped.
func (o *Output) unwanted() bool { return o.Lazy && o.records == 0 }

func (o *Output) finish() {
	if o.unwanted() {
		return
	}
	if o.Trailer != nil {
		o.Buffer = o.Trailer(o.Buffer)
	}
	if o.flush(); o.attempt.writeErr == nil && o.compressor != nil {
		o.Fail(o.compressor.Close())
	}
}

type counting struct {
	to   io.Writer
	size *int64
}

func (c counting) Write(p []byte) (int, error) {
	*c.size += int64(len(p))
	return c.to.Write(p)
}
