package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The statuses that a shell gives to what has none of its own.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignal    = 128 // plus its number
)

// strayWait bounds the wait for a stray process that holds the output of a command substitution open.
const strayWait = time.Second

// program is one process to be run.
type program struct {
	args, env      []string
	dir            string
	localFirst     bool // a name is sought in dir before the PATH, and not after it
	stdin          io.Reader
	stdout, stderr io.Writer
}

func (p program) run(ctx context.Context) *Failure {
	path, failure := p.find()
	if failure != nil {
		return failure
	}
	cmd, err := p.start(ctx, path, p.args)
	if errors.Is(err, unix.ENOEXEC) && isBareScript(firstLine(path)) {
		cmd, err = p.start(ctx, "/bin/sh", append([]string{"sh", path}, p.args[1:]...))
	}
	if err != nil {
		return p.explainStart(path, err)
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return &Failure{Cause: fmt.Sprintf("cannot wait for %s: %v", p.args[0], err), status: 1}
	}
	switch status := cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return killedBy(p.args[0], status.Signal())
	case status.ExitStatus() == statusNotFound:
		if failure := p.explainInterpreter(firstLine(path)); failure != nil {
			return failure
		}
		fallthrough
	case status.ExitStatus() != 0:
		return exited(p.args[0], status.ExitStatus())
	}
	return nil
}

func (p program) start(ctx context.Context, path string, args []string) (*exec.Cmd, error) {
	for delay := time.Millisecond; ; delay *= 2 {
		cmd := exec.CommandContext(ctx, path)
		cmd.Args, cmd.Env, cmd.Dir, cmd.WaitDelay = args, p.env, p.dir, strayWait
		cmd.Stdin, cmd.Stdout, cmd.Stderr = p.stdin, p.stdout, p.stderr
		// A process that was forked while the file was being written holds it open until it executes.
		if err := cmd.Start(); !errors.Is(err, unix.ETXTBSY) || delay > time.Second {
			return cmd, err
		}
		time.Sleep(delay)
	}
}

func exited(name string, status int) *Failure {
	return &Failure{Cause: fmt.Sprintf("%s exited with status %d", name, status), Started: true, status: status}
}

func killedBy(name string, signal syscall.Signal) *Failure {
	failure := &Failure{Cause: fmt.Sprintf("%s was killed by %s", name, unix.SignalName(signal)), Started: true, status: statusSignal + int(signal)}
	if signal == unix.SIGKILL {
		failure.Remedy = "The kernel does that when a node runs out of memory."
	}
	return failure
}

// find gives the file to execute. One without its run bit is given if there is no other, to be named as such.
func (p program) find() (string, *Failure) {
	name := p.args[0]
	dirs := []string{""}
	if !strings.Contains(name, "/") {
		if dirs = append(filepath.SplitList(p.getenv("PATH")), ""); p.localFirst {
			dirs = slices.Insert(dirs, 0, "")
		}
	}
	var found string
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(path) {
			path = p.dir + "/" + path
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			if found = path; unix.Access(path, unix.X_OK) == nil {
				break
			}
		}
	}
	if found == "" {
		return "", &Failure{
			Cause: name + ": command not found", status: statusNotFound,
			Remedy: "Install it on every node, or send it with --file, which puts it in the task's directory under its base name.",
		}
	}
	return found, nil
}

func (p program) getenv(name string) string {
	for _, variable := range slices.Backward(p.env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p program) explainStart(path string, err error) *Failure {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	name, line := p.args[0], firstLine(path)
	failure := &Failure{Cause: fmt.Sprintf("cannot run %s: %v", name, err), status: statusCannotRun}
	switch info, statErr := os.Stat(path); {
	case statErr == nil && info.Mode()&0o111 == 0:
		failure.Cause = name + " is not executable"
		failure.Remedy = "Give it the run bit with chmod +x, or put its interpreter before it in the command."
	case strings.HasPrefix(line, byteOrderMark+"#!"):
		failure.Cause, failure.Remedy = name+" has a byte order mark before its #! line", "Save it as UTF-8 without one."
	case strings.HasPrefix(line, "#!"):
		if explained := p.explainInterpreter(line); explained != nil {
			return explained
		}
	case errors.Is(err, unix.ENOEXEC), errors.Is(err, unix.ENOENT):
		failure.Cause = name + " is built for another kind of system than this node"
		failure.Remedy = "Build it statically for the nodes, or choose those that can run it with --on."
	}
	return failure
}

// explainInterpreter says what is wrong with a script's first line, if anything is.
func (p program) explainInterpreter(line string) *Failure {
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 {
		return nil
	}
	name := p.args[0]
	if strings.HasSuffix(line, "\r") {
		return &Failure{Cause: name + " has a #! line that ends in CRLF", Remedy: "Save it with LF line ends, as dos2unix does.", status: statusCannotRun}
	}
	p.args = words
	if named := slices.IndexFunc(words[1:], isOperand); filepath.Base(words[0]) == "env" && named >= 0 {
		p.args = words[1+named:]
	}
	if _, missing := p.find(); missing == nil {
		return nil
	}
	return &Failure{
		Cause:  fmt.Sprintf("%s needs the interpreter %s, which this node does not have", name, p.args[0]),
		Remedy: "Install it on every node, or change the script's #! line.", status: statusNotFound,
	}
}

// isOperand reports whether an argument is neither an option nor an assignment.
func isOperand(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") }

const byteOrderMark = "\uFEFF"

// isBareScript reports whether a file that starts so is text without a #! line, which POSIX has the shell run.
func isBareScript(line string) bool {
	return !strings.ContainsAny(line, "\x00\x7f") && !strings.HasPrefix(strings.TrimPrefix(line, byteOrderMark), "#!")
}

// firstLine gives as much of it as the kernel looks at, or nothing if the file can't be read.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start := make([]byte, 256)
	n, _ := io.ReadFull(file, start)
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	return line
}
