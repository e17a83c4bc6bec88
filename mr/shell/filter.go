package shell

import (
	"errors"
	"os"
	"strings"
	"unsafe"

	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// role is what a command is to its job.
type role string

const (
	mapper   role = "mapper"
	combiner role = "combiner"
	reducer  role = "reducer"
)

// maxQuotedCommand keeps a long script from crowding its failure out of a message.
const maxQuotedCommand = 300

// filter is one run of a step's command.
type filter struct {
	role    role
	command command.Command
	piece   *taskwire.Piece          // nil unless it is all that the command reads
	output  func(lines string) error // as in [command.Options]
	unread  func(bytes int)          // the same
	muted   bool                     // its counters are dropped
}

// runFilter starts a command, has feed write its input, and waits for it.
func (j *Job) runFilter(a *engine.Attempt, f filter, feed func(*command.Process) error) error {
	if j.LoneCR {
		f.output = withLoneCRs(f.output)
	}
	p, err := command.Start(f.command, command.Options{
		Env: j.Env(a.Task, f.piece), MaxLine: a.Task.Format.RecordLimit(), Output: f.output,
		Alive: a.Alive, Unread: f.unread, Status: a.Status, Log: os.Stderr, Reporter: j.Reporter,
	})
	if err != nil {
		return err
	}
	defer p.Close()
	// Input that could not be read fails the task before the command can take that for its end.
	if err = feed(p); err == nil || errors.Is(err, command.ErrStoppedReading) {
		err = p.Wait()
	}
	if err != nil || f.muted {
		return f.blame(a, err)
	}
	for _, c := range p.Counters() {
		if err := a.Count(c.Group, c.Name, c.Value); err != nil {
			return f.blame(a, err)
		}
	}
	return nil
}

// blame names the command in an error that may be its fault.
func (f filter) blame(a *engine.Attempt, err error) error {
	failure, failed := errors.AsType[*command.Failure](err)
	_, malformed := errors.AsType[badLine](err)
	_, placed := errors.AsType[*engine.Blame](err)
	if !failed && !malformed && (placed || !wire.HasCode(err, wire.Invalid)) {
		return err
	}
	text := f.command.String()
	if len(text) > maxQuotedCommand {
		text = strings.ToValidUTF8(text[:maxQuotedCommand], "") + "..."
	}
	cause := wire.AsError(err)
	worded := wire.Errorf(cause.Code, "the %s `%s`: %s", f.role, text, cause.Message).Fix("%s", cause.Remedy)
	blame := &engine.Blame{Err: worded, User: failed || malformed, Bisect: f.role != combiner && (malformed || failed && failure.Started)}
	if failed {
		worded.Remedy, blame.Detail = failure.Remedy, failure.Stderr
	}
	if f.piece != nil && len(a.Task.Pieces) > 1 { // the node names the task's input
		blame.At = f.piece.Name
	}
	return blame
}

// errNoPair is what a [Step.Cut] gives for a line that stands for nothing.
var errNoPair = errors.New("no pair")

// badLine is any other error of a [Step.Cut].
type badLine struct{ error }

func (b badLine) Unwrap() error { return b.error }

// withLoneCRs has each CRLF and each CR of a command's output stand for an LF.
func withLoneCRs(output func(lines string) error) func(lines string) error {
	return func(lines string) error {
		if strings.IndexByte(lines, '\r') >= 0 {
			lines = strings.ReplaceAll(strings.ReplaceAll(lines, "\r\n", "\n"), "\r", "\n")
		}
		return output(lines)
	}
}

// nextLine cuts the first line off a command's output, which ends in LF.
func nextLine(lines string) (line, rest string) {
	end := strings.IndexByte(lines, '\n')
	return lines[:end], lines[end+1:]
}

// emit gives the sorter the pair that a line stands for.
func (j *Job) emit(s *Step, out *sorter.Sorter, line string) error {
	key, value, err := s.Cut(line)
	switch {
	case err != nil && errors.Is(err, errNoPair):
	case err != nil:
		return badLine{err}
	case j.Shuffle.Width == run.Variable:
		out.AddText(key, value)
	default:
		out.Add(key, 0)
	}
	return nil
}

// toPairs takes the output of a step's command to a sorter.
func (j *Job) toPairs(s *Step, out *sorter.Sorter) func(lines string) error {
	return func(lines string) error {
		for line := ""; lines != ""; {
			line, lines = nextLine(lines)
			if err := j.emit(s, out, line); err != nil {
				return err
			}
		}
		return out.Err()
	}
}

// writeLine adds a step's line to a part.
func writeLine(s *Step, out *engine.Output, line string) {
	if s.Rewrite != nil {
		out.Buffer = s.Rewrite(out.Buffer, line)
	} else {
		out.Buffer = append(out.Buffer, line...)
	}
	out.EndLine()
}

// toPart takes the output of a step's command to a part.
func toPart(a *engine.Attempt, s *Step, out *engine.Output) func(lines string) error {
	return func(lines string) error {
		if s.Rewrite == nil {
			out.Put(unsafe.Slice(unsafe.StringData(lines), len(lines)), int64(strings.Count(lines, "\n")))
			return a.EmitErr()
		}
		for line := ""; lines != ""; {
			line, lines = nextLine(lines)
			writeLine(s, out, line)
		}
		return a.EmitErr()
	}
}
