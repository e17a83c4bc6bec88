package taskproc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/mr/wire/taskwire/proctree"
)

// niceness keeps busy tasks from starving the node's heartbeats.
const niceness = 10

// process is one task process. Apart from kill, its methods are for whoever took it from the pool.
type process struct {
	job       wire.JobID // the root
	program   Program
	workspace *workspace
	cmd       *exec.Cmd
	mark      string // in the environment of it and its descendants

	link           *taskwire.Link
	shared         *taskwire.Shared
	stdout, stderr *stream
	lifeline       *os.File // the end whose closing tells the process that the node is gone
	tripwire       *os.File // the other end, held until the process has greeted and watches that itself
	idleTimer      *time.Timer

	killed sync.Once
	exited chan struct{} // closed once it and its descendants are gone
}

// startProcess starts a program in a directory of its own. What it prints goes to logs from the first byte.
func (p *Pool) startProcess(job wire.JobID, program Program, logs *logs) (*process, error) {
	workspace, err := p.makeWorkspace(job, program.Resources)
	if err != nil {
		return nil, fmt.Errorf("make the attempt's directory: %w", err)
	}
	proc := &process{job: job, program: program, workspace: workspace, mark: p.mark.next(), exited: make(chan struct{})}
	if err := proc.start(p.user, logs); err != nil {
		proc.free()
		p.removeWorkspace(workspace)
		return nil, err
	}
	pid := proc.cmd.Process.Pid
	preferForOOMKill(pid)
	armTripwire(proc.tripwire, pid)
	go func() {
		_ = proc.cmd.Wait() // the outcome is in ProcessState
		proc.killed.Do(func() { proctree.Kill(pid, proc.mark) })
		proc.link.Shutdown()
		close(proc.exited)
	}()
	return proc, nil
}

// lowerPriority waits for the greeting, which a process at low priority might not give in time on a busy machine.
func (p *process) lowerPriority() {
	// These fail only if the process is already gone, or has a lower priority than we ask.
	_ = unix.Setpriority(unix.PRIO_PGRP, p.cmd.Process.Pid, niceness)
	lowerIOPriority(p.cmd.Process.Pid)
}

func (p *process) start(user *account, logs *logs) error {
	program := p.program
	var socket, memory, binary, stdout, stderr *os.File // the child's, and of no use to us once it runs
	defer func() { closeAll(socket, memory, binary, stdout, stderr) }()
	var errs [6]error
	p.link, socket, errs[0] = newLinkPair()
	p.tripwire, p.lifeline, errs[1] = os.Pipe()
	p.shared, memory, errs[2] = taskwire.NewShared()
	binary, errs[3] = os.Open(program.Path)
	p.stdout, stdout, errs[4] = newStream(&logs.stdout)
	p.stderr, stderr, errs[5] = newStream(&logs.stderr)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	// Only their owner can open the pipes again as /dev/stdout and /dev/stderr. Not every system allows it.
	_, _ = user.own(stdout), user.own(stderr)

	paths := childPaths(binary, p.workspace.dir)
	env := append(user.environment(os.Environ()), taskwire.EnvTask+"=1", p.mark, "TMPDIR="+paths.temp)
	// A child that was forked while the program was being written holds it open until its own exec.
	for pause := time.Millisecond; ; pause *= 2 {
		p.cmd = &exec.Cmd{
			Path: paths.program, Args: append([]string{program.Name}, program.Args...), Env: env, Dir: paths.dir,
			Stdout: stdout, Stderr: stderr,
			ExtraFiles:  []*os.File{socket, p.tripwire, memory, binary}, // from taskwire.LinkFD on
			SysProcAttr: attributes(user),
		}
		err := p.cmd.Start()
		if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
			return explainStart(program, err)
		}
		time.Sleep(pause)
	}
}

// paths are how a child that has given up its privileges finds its files.
type paths struct{ program, dir, temp string }

func newLinkPair() (*taskwire.Link, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	link, err := taskwire.NewLink(fds[0])
	return link, os.NewFile(uintptr(fds[1]), "task link"), err
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// kill ends the process tree. It is safe for concurrent use.
func (p *process) kill() {
	p.killed.Do(func() { proctree.Kill(p.cmd.Process.Pid, "") })
	_ = p.cmd.Process.Kill() // in case it has left its group
}

func (p *process) free() {
	closeAll(p.tripwire, p.lifeline)
	p.stdout.close()
	p.stderr.close()
	if p.link != nil {
		p.link.Close()
	}
	if p.shared != nil {
		p.shared.Close()
	}
}

// closeAll closes files that hold nothing to lose, any of which may be nil.
func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
