package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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
	// lost is the first failure that the shell would drop: see [place], or that of a builtin to write.
	lost atomic.Pointer[Failure]
	// latest is the last failure that nothing tested.
	latest atomic.Pointer[Failure]
	peeker peeker
}

func interpret(ctx context.Context, line, dir string, env []string, s streams, stderr *stderrReader) error {
	script, err := parse(line)
	if err != nil {
		return &Failure{Cause: err.Error()}
	}
	sh := &shell{script: script, stderr: stderr, log: s.err}
	defer sh.peeker.close()
	background, endBackground := context.WithCancel(ctx)
	defer endBackground()
	if host, err := os.Hostname(); err == nil { // as Bash sets it
		env = append([]string{"HOSTNAME=" + host}, env...)
	}
	runner, err := interp.New(
		interp.Dir(dir), interp.Env(expand.ListEnviron(env...)), interp.StdIO(s.in, s.out, s.err),
		interp.Params("-e", "-o", "pipefail"), interp.BackgroundContext(background),
		interp.CallHandler(sh.mendBuiltin), interp.OpenHandler(sh.open),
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
	if err == nil && stderr.cluesSoFar().binaryInput > 0 {
		return &Failure{Cause: "grep took its input for binary, and left out lines that match", Remedy: "Give that grep -a."}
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
		failure := exited("the shell", int(status))
		if _, exits := sh.script.calls["exit"]; !exits {
			failure.Remedy = "A line runs as under set -e. Write CMD || true if a command may fail."
		}
		return failure
	}
	return &Failure{Cause: err.Error(), Started: true}
}

const allowFailure = "If that is no failure, test the program itself: write { PROGRAM || true; } or if PROGRAM; then ...; fi."

// exec runs a program for the shell, to which a status that is no failure looks like 0.
func (sh *shell) exec(ctx context.Context, args []string) error {
	hc := interp.HandlerCtx(ctx)
	before := sh.stderr.cluesSoFar()
	p := program{args: asText(args), dir: hc.Dir, env: exported(hc.Env), stdin: hc.Stdin, stdout: unwatched(hc.Stdout), stderr: unwatched(hc.Stderr)}
	failure := p.run(ctx)
	if failure == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	after, heard := sh.stderr.cluesSoFar(), hc.Stderr == io.Writer(sh.log)
	// Some programs die of SIGPIPE, and others catch it and complain.
	complained := failure.Started && (!heard || after.brokenPipe > before.brokenPipe)
	if (failure.status == statusSignal+int(unix.SIGPIPE) || complained) && hasNoReader(p.stdout) {
		return nil
	}
	place, known := sh.script.places[hc.Pos]
	switch noMatch := meansNoMatch(args, failure.status, heard && after.grepTrouble == before.grepTrouble); {
	case known && noMatch && !place.decides:
		return nil
	case known && !noMatch && !place.tested:
		if sh.latest.Store(failure); place.dropped {
			failure.Remedy = cmp.Or(failure.Remedy, allowFailure)
			sh.lost.CompareAndSwap(nil, failure)
		}
	case !failure.Started: // the line may go on, and then only the log says so
		fmt.Fprintln(hc.Stderr, failure.Cause)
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
