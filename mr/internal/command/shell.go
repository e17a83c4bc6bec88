package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
)

// shell is one run of a line, under errexit and pipefail.
type shell struct {
	script *script
	stderr *stderrReader
	log    *os.File // the other end of stderr
	// lost is the first failure in a substitution, whose status the shell would drop.
	lost atomic.Pointer[Failure]
	// latest is the last failure that nothing tested.
	latest atomic.Pointer[Failure]
}

func interpret(ctx context.Context, line, dir string, env []string, s streams, stderr *stderrReader) error {
	script, err := parse(line)
	if err != nil {
		return &Failure{Cause: err.Error()}
	}
	sh := &shell{script: script, stderr: stderr, log: s.err}
	background, endBackground := context.WithCancel(ctx)
	defer endBackground()
	runner, err := interp.New(
		interp.Dir(dir), interp.Env(expand.ListEnviron(env...)), interp.StdIO(s.in, s.out, s.err),
		interp.Params("-e", "-o", "pipefail"), interp.BackgroundContext(background),
		interp.CallHandler(endCutOffLoop), interp.OpenHandler(open),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return sh.exec }),
	)
	if err != nil {
		return fmt.Errorf("start the shell: %w", err)
	}
	err = runner.Run(ctx, script.file)
	endBackground()
	runner.WaitBackground() // process substitutions, such as that of tee >(wc -l), may still be writing
	if lost := sh.lost.Load(); lost != nil {
		return lost
	}
	return sh.explain(err)
}

// explain words the error with which the shell ended.
func (sh *shell) explain(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		// A pipeline has the status of its last failure. What could not start is the likelier cause.
		if latest := sh.latest.Load(); latest != nil && !latest.Started {
			return latest
		}
		return failure
	}
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return exited("the shell", int(status))
	}
	return &Failure{Cause: err.Error(), Started: true}
}

// exec runs a program for the shell, to which a status that is no failure looks like 0.
func (sh *shell) exec(ctx context.Context, args []string) error {
	hc := interp.HandlerCtx(ctx)
	before := sh.stderr.cluesSoFar()
	p := program{args: args, dir: hc.Dir, env: exported(hc.Env), stdin: hc.Stdin, stdout: hc.Stdout, stderr: hc.Stderr}
	failure := p.run(ctx)
	if failure == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	after, heard := sh.stderr.cluesSoFar(), hc.Stderr == io.Writer(sh.log)
	// Some programs die of SIGPIPE, and others catch it and complain.
	complained := failure.Started && (!heard || after.brokenPipe > before.brokenPipe)
	if (failure.status == statusSignal+int(unix.SIGPIPE) || complained) && hasNoReader(hc.Stdout) {
		return nil
	}
	place, known := sh.script.places[hc.Pos]
	if known && !place.decides && meansNoMatch(args, failure.status, heard && after.grepTrouble == before.grepTrouble) {
		return nil
	}
	if known && !place.tested {
		if sh.latest.Store(failure); place.substituted {
			sh.lost.CompareAndSwap(nil, failure)
		}
	}
	if !failure.Started {
		fmt.Fprintln(hc.Stderr, failure.Cause)
	} else if failure.status == 1 && failure.Remedy == "" {
		failure.Remedy = `If that is no failure, put "|| true" after it.`
	}
	return errors.Join(failure, interp.ExitStatus(failure.status))
}

// exported lists the variables that a program inherits.
func exported(env expand.Environ) []string {
	var list []string
	for name := range env.Each {
		// Each also gives those that an inner scope hides. Package exec drops the repeats.
		if v := env.Get(name); v.Exported && v.IsSet() && v.Kind == expand.String {
			list = append(list, name+"="+v.Str)
		}
	}
	return list
}

// endCutOffLoop stands in for SIGPIPE. Builtins don't get it, so a loop of them before head would never end.
func endCutOffLoop(ctx context.Context, args []string) ([]string, error) {
	if (args[0] == "echo" || args[0] == "printf") && hasNoReader(interp.HandlerCtx(ctx).Stdout) {
		return []string{"exit", "0"}, nil
	}
	return args, nil
}

// open gives a redirection the command's own streams, where the file of that name would be the task process's.
func open(ctx context.Context, path string, flag int, perm os.FileMode) (io.ReadWriteCloser, error) {
	hc := interp.HandlerCtx(ctx)
	number := strings.TrimPrefix(strings.TrimPrefix(path, "/dev/fd/"), "/proc/self/fd/")
	if number == path {
		number = ""
	}
	switch fd := slices.Index([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, path); {
	case fd == 0 || number == "0":
		if file, ok := hc.Stdin.(*os.File); ok {
			return duplicate(file)
		}
		path = os.DevNull
	case fd == 1 || number == "1":
		return borrow(hc.Stdout)
	case fd == 2 || number == "2":
		return borrow(hc.Stderr)
	}
	return interp.DefaultOpenHandler()(ctx, path, flag, perm)
}

func borrow(w io.Writer) (io.ReadWriteCloser, error) {
	if file, ok := w.(*os.File); ok {
		return duplicate(file)
	}
	return struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(strings.NewReader("")), w}, nil
}

func duplicate(file *os.File) (io.ReadWriteCloser, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	closedErr := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := cmp.Or(closedErr, err); err != nil {
		return nil, &os.PathError{Op: "dup", Path: file.Name(), Err: err}
	}
	return os.NewFile(uintptr(copied), file.Name()), nil
}
