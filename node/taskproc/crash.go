package taskproc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Crash is the end of an attempt whose program could not report one itself.
type Crash struct {
	Ending  wire.Ending // Failed or Hopeless
	Failure wire.Failure
	InTask  bool // it came of what the task did, so perhaps of a record
}

func (c *Crash) Error() string { return c.Failure.Message }

// Stopped is the end of an attempt whose context ended while its process ran.
type Stopped struct {
	error        // the context's
	At    string // the record that it was mapping, if any
}

func (s *Stopped) Unwrap() error { return s.error }

func violation(format string, args ...any) *Crash {
	return &Crash{Ending: wire.Failed, Failure: wire.Failure{Message: "the task process " + fmt.Sprintf(format, args...)}}
}

func wrongVersion(program Program, version int) *Crash {
	return &Crash{Ending: wire.Hopeless, Failure: wire.Failure{
		Message: fmt.Sprintf("program %q speaks version %d of the task protocol, and this node speaks version %d", program.Name, version, taskwire.Version),
		Remedy:  "Build the program with the release of mrnode that the nodes run.",
	}}
}

func neverGreeted(a Attempt, patience time.Duration) *Crash {
	// It is worth another attempt: this machine may just be overloaded.
	return &Crash{Ending: wire.Failed, Failure: wire.Failure{
		Message: fmt.Sprintf("program %q did not answer the node within %v of starting", a.Program.Name, patience),
		Remedy:  "A job program calls mr.Main, and does nothing slow before that.",
	}}
}

// explainStart words a failure to execute a program.
func explainStart(program Program, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	message := fmt.Sprintf("cannot execute program %q: %v", program.Name, errno)
	crash := func(remedy string) error {
		return &Crash{Ending: wire.Failed, Failure: wire.Failure{Message: message, Remedy: remedy}}
	}
	switch errno {
	case syscall.ENOEXEC:
		return crash("Build it for the node's operating system and processor.")
	case syscall.ENOENT:
		return crash("It may need a loader that the node lacks: build it with CGO_ENABLED=0. The node also needs /proc.")
	case syscall.E2BIG, syscall.EINVAL:
		return crash("Give it fewer or shorter arguments, with no NUL in them.")
	case syscall.EACCES, syscall.EPERM:
		return wire.Errorf(wire.Denied, "%s", message).
			Fix("Programs are run from the node's --dir, so its file system must not be mounted noexec.")
	}
	return errors.New(message)
}

// autopsy is what is known of a process that fell silent in an attempt.
type autopsy struct {
	attempt Attempt
	greeted bool
	state   *os.ProcessState
	linkErr error // set if the process had not exited, and was killed for this
	cursor  taskwire.Cursor
	stderr  []byte // its end
}

func (a autopsy) crash() *Crash {
	var f wire.Failure
	status, _ := a.state.Sys().(syscall.WaitStatus)
	how := fmt.Sprintf("exited with status %d", a.state.ExitCode())
	switch {
	case a.linkErr != nil:
		how = fmt.Sprintf("broke its link to the node (%v)", a.linkErr)
	case status.Signaled():
		how = "was killed by " + unix.SignalName(status.Signal())
		if status.Signal() == syscall.SIGKILL {
			f.Remedy = "The kernel does that when memory runs out. Have the task hold less, or give the node fewer --slots."
		}
	}
	f.Message = "the task process " + how
	if !a.greeted {
		f.Message = fmt.Sprintf("program %q %s before it called mr.Main", a.attempt.Program.Name, how)
	}
	headline, detail := lastWords(a.stderr)
	if f.Detail = detail; headline != "" {
		f.Message += ": " + headline
	}
	f.At = recordAt(a.cursor, a.attempt.Task.Pieces)
	return &Crash{Ending: wire.Failed, Failure: f, InTask: a.greeted}
}

func recordAt(cursor taskwire.Cursor, pieces []taskwire.Piece) string {
	if cursor.Piece < 0 || cursor.Piece >= int64(len(pieces)) {
		return ""
	}
	return fmt.Sprintf("%s, offset %d", pieces[cursor.Piece].Name, cursor.Offset)
}

// lastWords picks what best explains a crash from the end of standard error. Go's runtime gives the cause
// first and then any number of stacks; any other program's cause is most likely its last line.
func lastWords(stderr []byte) (headline, detail string) {
	stderr = append([]byte("\n"), bytes.TrimSpace(stderr)...)
	if start := max(bytes.LastIndex(stderr, []byte("\npanic: ")), bytes.LastIndex(stderr, []byte("\nfatal error: "))); start >= 0 {
		report := stderr[start+1:]
		line, _, _ := bytes.Cut(report, []byte("\n"))
		return string(line), string(report[:min(len(report), wire.MaxFailureText)])
	}
	const longestHeadline = 200
	line := stderr[bytes.LastIndexByte(stderr, '\n')+1:]
	if len(line) > longestHeadline {
		line = nil
	}
	return string(line), string(stderr[max(len(stderr)-wire.MaxFailureText, 1):])
}
