//go:build linux

package taskproc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/store"
)

// envNode has the test binary act as a node, in the directory that it names.
const envNode = "TASKPROC_TEST_NODE"

// TestMain lets the test binary stand in for a job program, and for a node that is to be killed.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv(taskwire.EnvTask) != "":
		programMain(os.Args[1:])
	case os.Getenv(envNode) != "":
		nodeMain(os.Getenv(envNode), os.Args[1], os.Args[2:])
	default:
		os.Exit(m.Run())
	}
}

func programMain(args []string) {
	switch strings.Join(args, " ") {
	case "silent":
		fmt.Printf("%d\n", os.Getpid())
		time.Sleep(time.Minute)
	case "usage":
		fmt.Fprintln(os.Stderr, "unknown flag -x")
		os.Exit(2)
	case "future":
		link, _ := taskwire.NewLink(taskwire.LinkFD)
		_ = taskwire.Send(link, taskwire.Hello{Version: taskwire.Version + 1})
		time.Sleep(time.Minute)
	}
	panic(taskwire.Serve(engine))
}

func nodeMain(dir, script string, args []string) {
	pool, err := New(configIn(dir))
	if err != nil {
		panic(err)
	}
	a, err := newAttempt(pool, 1, wire.MapTask, script)
	if err != nil {
		panic(err)
	}
	if script == "upgraded" {
		if err = errors.Join(os.Remove(os.Args[0]), os.WriteFile(os.Args[0], []byte("another release"), 0o755)); err == nil {
			a.Program.Path, err = pool.Self(context.Background(), 1)
		}
		if _, runErr := pool.Run(context.Background(), a); errors.Join(err, runErr, pool.Close()) != nil {
			panic(fmt.Sprint(err, runErr))
		}
		return
	}
	a.Program.Args = args
	panic(fmt.Sprint(pool.Run(context.Background(), a)))
}

// engine follows a script, which the tests put where the node's name belongs.
func engine(task taskwire.Task, host taskwire.Host) taskwire.Result {
	for step := range strings.FieldsSeq(task.Node) {
		if err := perform(step, task, host); err != nil {
			return taskwire.Result{Ending: wire.Failed, Failure: &wire.Failure{Message: err.Error()}}
		}
	}
	return taskwire.Result{Counters: []wire.Counter{{Name: "pid", Value: int64(os.Getpid())}}}
}

func perform(step string, task taskwire.Task, host taskwire.Host) error {
	switch step {
	case "fail":
		return errors.New("as asked")
	case "hang":
		host.Progress(7)
		time.Sleep(time.Minute)
	case "read":
		*host.Reading() = taskwire.Cursor{Piece: 1, Offset: 42}
	case "exit":
		fmt.Fprintln(os.Stderr, "giving up")
		os.Exit(3)
	case "fatal":
		new(sync.Mutex).Unlock()
	case "sigkill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "spawn": // an orphan in a session of its own, which holds the output pipes open
		cmd := exec.Command("/bin/sh", "-c", "sleep 60 & echo $!")
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
		return cmd.Run()
	case "pid":
		fmt.Printf("%d\n", os.Getpid())
	case "flood":
		fmt.Print("first", strings.Repeat("x", 4*(logHead+logTail)), "last")
	case "litter":
		target := task.Pieces[0].Name
		return errors.Join(os.Symlink(target, "link"), os.MkdirAll("a/b", 0o700), os.Symlink(target, "a/link"), os.Chmod("a", 0))
	case "fill":
		return os.WriteFile("spill", make([]byte, 2<<20), 0o600)
	case "survey":
		return survey(task.Pieces[0].Name)
	case "put":
		for i, run := range task.Runs {
			if err := host.PutBlock(i, blockOf(i, 0, run)); err != nil {
				return err
			}
		}
	case "backwards":
		return errors.Join(host.PutBlock(1, []byte("b")), host.PutBlock(0, []byte("a")))
	case "merge":
		return interleave(task.Runs, host.NextBlock, host.Output())
	case "peek":
		_, err := host.NextBlock(0)
		return err
	case "cat", "careless":
		if err := cat(task, host); step == "cat" {
			return err
		}
	}
	return nil
}

func survey(secret string) error {
	_, readErr := os.ReadFile(secret)
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	fmt.Printf("uid=%d leader=%t secret=%t nice=%d\n", os.Getuid(), unix.Getpgrp() == os.Getpid(), readErr == nil, 20-priority)
	cmd := exec.Command("/bin/sh", "-c", `touch here && cd / && test -e "$TMPDIR/here" && touch "$TMPDIR/t" && env >/dev/stdout`)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func cat(task taskwire.Task, host taskwire.Host) error {
	for i := range task.Pieces {
		file, err := host.Input(i)
		if err != nil {
			return err
		}
		if _, err := io.Copy(os.Stdout, io.NewSectionReader(file, 0, 1<<20)); err != nil {
			return err
		}
	}
	return nil
}

// interleave writes a block of each run in turn, until all have ended.
func interleave(runs []taskwire.Run, next func(int) ([]byte, error), w io.Writer) error {
	for more := true; more; {
		more = false
		for run := range runs {
			block, err := next(run)
			if errors.Is(err, io.EOF) {
				continue
			} else if err != nil {
				return err
			}
			if _, err := w.Write(block); err != nil {
				return err
			}
			more = true
		}
	}
	return nil
}

// blockOf gives bytes that differ from block to block, and from place to place within one.
func blockOf(run, index int, r taskwire.Run) []byte {
	size := int(r.Bytes) / r.Blocks
	pattern := []byte(strconv.Itoa(run) + "/" + strconv.Itoa(index) + ", ")
	return bytes.Repeat(pattern, size/len(pattern)+1)[:size]
}

func configIn(dir string) Config {
	log := slog.New(slog.DiscardHandler)
	disks, err := store.Open(dir, store.Options{Floor: 1, Log: log})
	if err != nil {
		panic(err)
	}
	return Config{Work: filepath.Join(dir, "work"), Logs: filepath.Join(dir, "logs"), Store: disks, Slots: 2, DropRoot: true, Log: log}
}

func newAttempt(pool *Pool, job wire.JobID, kind wire.TaskKind, script string) (Attempt, error) {
	path, err := pool.Install(context.Background(), job, wire.Hash{byte(job)}, true, func(w io.Writer) error {
		self, err := os.Open("/proc/self/exe")
		if err != nil {
			return err
		}
		defer self.Close()
		_, err = io.Copy(w, self)
		return err
	})
	id := wire.Attempt{ID: wire.AttemptID{Seq: uint64(time.Now().UnixNano())}, Job: job, Task: wire.TaskID{Kind: kind}}
	return Attempt{
		Program: Program{Path: path, Name: "prog"}, Meter: new(Meter),
		Task: taskwire.Task{Attempt: id, Root: job, Node: script, Reducers: wire.MaxReducers},
	}, err
}
