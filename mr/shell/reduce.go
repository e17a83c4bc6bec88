package shell

import (
	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
)

// feedSize is how many bytes of lines are written to a reducer at once.
const feedSize = 128 << 10

func (j *Job) reduce(a *engine.Attempt, in *engine.Group, out *engine.Output) error {
	out.Lazy = j.LazyOutput
	write := func(key, value string) {
		out.Buffer = j.Output(out.Buffer, key, value)
		out.EndLine()
	}
	switch step := &j.Reduce; {
	case !step.Command.IsZero():
		return j.runReducer(a, in, out)
	case step.Fold != nil:
		values, emit := valuesOf(in), func(value string) { write(in.Key, value) }
		return in.Each(func() error { return step.Fold(in.Key, values, emit) })
	case step.Tally != nil:
		return in.Each(func() error {
			var count int64
			for values := in.Values(); values.Count > 0; values = in.Values() {
				count += values.Count
			}
			write(in.Key, step.Tally(count))
			return nil
		})
	}
	return in.Each(func() error {
		for values := in.Values(); values.Count > 0 && a.EmitErr() == nil; values = in.Values() {
			for values.Count > 0 {
				write(in.ValuesKey(), j.takeValue(&values))
			}
		}
		return nil
	})
}

func (j *Job) takeValue(values *run.Values) string {
	if j.Shuffle.Width == run.Variable {
		return values.TakeText()
	}
	values.Count--
	return ""
}

func (j *Job) runReducer(a *engine.Attempt, in *engine.Group, out *engine.Output) error {
	f := filter{role: reducer, command: j.Reduce.Command, output: toPart(a, &j.Reduce, out)}
	if in.Next() {
		return j.runFilter(a, f, func(p *command.Process) error { return j.feedGroups(in, p) })
	}
	if j.MuteEmptyReduce {
		f.muted, f.output = true, func(string) error { return nil }
	}
	return j.runFilter(a, f, func(*command.Process) error { return in.Err() })
}

// feedGroups writes a line for each pair, from those of the present group on.
func (j *Job) feedGroups(in *engine.Group, p *command.Process) error {
	var buffer []byte
	for more := true; more; more = in.Next() {
		for values := in.Values(); values.Count > 0; values = in.Values() {
			for key := in.ValuesKey(); values.Count > 0; {
				start := len(buffer)
				buffer = append(j.Line(buffer, key, j.takeValue(&values)), '\n')
				if j.Shuffle.Width == 0 && values.Count > 0 {
					buffer = repeat(buffer, start, &values.Count)
				}
				if len(buffer) >= feedSize {
					if err := p.Write(run.View(buffer)); err != nil {
						return err
					}
					buffer = buffer[:0]
				}
			}
		}
	}
	if err := in.Err(); err != nil {
		return &engine.Blame{Err: err}
	}
	return p.Write(run.View(buffer))
}

// repeat appends copies of the line that begins at start, up to count of them or until the buffer is full.
func repeat(buffer []byte, start int, count *int64) []byte {
	size := int64(len(buffer) - start)
	for made := int64(1); *count > 0 && len(buffer) < feedSize; {
		more := min(made, *count)
		buffer = append(buffer, buffer[start:start+int(more*size)]...)
		made, *count = made+more, *count-more
	}
	return buffer
}
