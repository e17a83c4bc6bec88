// Package command runs a user's command as a filter of lines. One goroutine feeds it and reads it by turns,
// so it can neither deadlock its caller nor make it hold more than a line, whatever it reads or writes.
package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Command is a line for the shell, or else a program with its arguments.
type Command struct {
	Line string
	Argv []string // the program is sought in the working directory, and then on the PATH

	IgnoreStatus bool // only a failure to start Argv is a failure
}

// IsZero reports whether there is nothing to run.
func (c Command) IsZero() bool { return c.Line == "" && len(c.Argv) == 0 }

func (c Command) String() string {
	if c.Line != "" {
		return c.Line
	}
	return strings.Join(c.Argv, " ")
}

// Options connect a command to its task. Alive, Log and Status are also used from other goroutines, until [Process.Close].
type Options struct {
	Env     []string // NAME=value, on top of this process's own; the last of a name wins
	MaxLine int      // in bytes, of its output

	// Output is given whole lines, each with its LF, which an unended last line gains. They are valid during the call.
	// It runs within [Process.Write] and [Process.Wait], which return its error.
	Output func(lines string) error
	// Alive is called when the command has read, written or reported something.
	Alive func()
	// Unread, if set, is told how many bytes of its input the command has yet to take, when that is seen to change.
	Unread func(bytes int)

	// Standard error goes to Log, but for the lines "reporter:counter:GROUP,NAME,N" and "reporter:status:TEXT".
	Log      io.Writer
	Reporter string // in place of "reporter:"
	Status   func(text string)
}

// Failure is a command that could not start, or ended badly.
type Failure struct {
	Cause   string // such as `zcat exited with status 1`
	Remedy  string // may be empty
	Stderr  string // its end
	Started bool   // if not, no input can be to blame

	status int // as the shell sees it
}

func (f *Failure) Error() string { return f.Cause }

// streams are a command's ends of its pipes.
type streams struct{ in, out, err *os.File }

func (s streams) close() {
	s.in.Close()
	s.out.Close()
	s.err.Close()
}

// run returns once the command has ended, with a [*Failure] if that was badly.
func (c Command) run(ctx context.Context, env []string, s streams, stderr *stderrReader) error {
	dir := workingDirectory()
	env = append(os.Environ(), env...)
	if c.Line != "" {
		return interpret(ctx, c.Line, dir, env, s, stderr)
	}
	p := program{args: c.Argv, dir: dir, env: env, localFirst: true, stdin: s.in, stdout: s.out, stderr: s.err}
	if failure := p.run(ctx); failure != nil && (!c.IgnoreStatus || !failure.Started) {
		return failure
	}
	return nil
}

// workingDirectory gives a path that works even if this user may not search the directory's parents.
func workingDirectory() string {
	if dir, err := unix.Getwd(); err == nil && unix.Access(dir, unix.X_OK) == nil {
		return dir
	}
	return fmt.Sprintf("/proc/%d/cwd", os.Getpid())
}
