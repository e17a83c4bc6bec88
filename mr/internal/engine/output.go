package engine

import (
	"cmp"
	"io"

	"mrnode/mr/internal/compress"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Output buffers the records of a part.
type Output struct {
	// Buffer is where a header is appended, or a record before a call of [Output.EndLine] or [Output.EndRecord].
	Buffer []byte
	// Trailer, if set, appends what follows the last record.
	Trailer func(buffer []byte) []byte

	attempt    *Attempt
	to         io.Writer
	compressor io.Closer // may be nil
	err        error
}

func (a *Attempt) openOutput() (*Output, error) {
	out := &Output{attempt: a, to: counting{a.host.Output(), &a.counts.reduceOutputBytes}}
	if c := a.Task.Format.Compress; c != "" {
		w, err := compress.NewWriter(c, out.to)
		if err != nil {
			return nil, err
		}
		out.to, out.compressor = w, w
	}
	return out, nil
}

// Format gives the job's settings for files.
func (o *Output) Format() wire.Format { return o.attempt.Task.Format }

// Fail ends the task once the present key is reduced. The first error is the one that is kept.
func (o *Output) Fail(err error) { o.err = cmp.Or(o.err, err) }

// EndLine ends the record at the end of Buffer with a newline.
func (o *Output) EndLine() {
	o.Buffer = append(o.Buffer, '\n')
	o.EndRecord()
}

// EndRecord ends the record at the end of Buffer.
func (o *Output) EndRecord() {
	o.attempt.counts.reduceOutputRecords++
	o.attempt.pulse.tick()
	if len(o.Buffer) >= taskwire.BlockSize {
		o.flush()
	}
}

func (o *Output) flush() {
	if o.err == nil && len(o.Buffer) > 0 {
		_, o.err = o.to.Write(o.Buffer)
	}
	o.Buffer = o.Buffer[:0]
}

func (o *Output) finish() error {
	if o.Trailer != nil {
		o.Buffer = o.Trailer(o.Buffer)
	}
	if o.flush(); o.err == nil && o.compressor != nil {
		return o.compressor.Close()
	}
	return o.err
}

type counting struct {
	to   io.Writer
	size *int64
}

func (c counting) Write(p []byte) (int, error) {
	*c.size += int64(len(p))
	return c.to.Write(p)
}
