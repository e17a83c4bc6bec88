//go:build linux

package taskproc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/store"
)

type fixture struct {
	*testing.T
	*Pool
	dir string // lies under one that only its owner can search
}

func setUp(t *testing.T, adjust ...func(*Config)) fixture {
	t.Parallel()
	dir := t.TempDir()
	config := configIn(dir)
	for _, change := range adjust {
		change(&config)
	}
	pool, err := New(config)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(pool.Close(), config.Store.Close())) })
	return fixture{t, pool, dir}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fixture) attempt(job wire.JobID, kind wire.TaskKind, script string) Attempt {
	a, err := newAttempt(f.Pool, job, kind, script)
	must(f.T, err)
	return a
}

// succeed runs an attempt and gives the ID of the process that did it.
func (f fixture) succeed(a Attempt) int {
	f.Helper()
	report, err := f.Pool.Run(f.Context(), a)
	if err != nil || report.Result.Ending != wire.Succeeded {
		f.Fatalf("error %v, failure %+v, stderr %q", err, report.Result.Failure, f.printed("stderr"))
	}
	return int(report.Result.Counters[0].Value)
}

func (f fixture) crash(a Attempt) *Crash {
	f.Helper()
	_, err := f.Pool.Run(f.Context(), a)
	crash, ok := errors.AsType[*Crash](err)
	if !ok {
		f.Fatalf("got %v, want a crash", err)
	}
	return crash
}

func (f fixture) printed(stream string) string {
	paths, _ := filepath.Glob(filepath.Join(f.dir, "logs", "*", "*."+stream))
	var all []byte
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		all = append(all, data...)
	}
	return string(all)
}

// pids waits until the tasks have printed n process IDs.
func (f fixture) pids(n int) []int {
	f.eventually("printed process IDs", func() bool { return strings.Count(f.printed("stdout"), "\n") >= n })
	var pids []int
	for field := range strings.FieldsSeq(f.printed("stdout")) {
		pid, err := strconv.Atoi(field)
		must(f.T, err)
		pids = append(pids, pid)
	}
	return pids
}

func (f fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestOnlyAProcessThatANodeStartedServes(t *testing.T) {
	if err := taskwire.Serve(engine); !errors.Is(err, taskwire.ErrNotATask) {
		t.Errorf("got %v", err)
	}
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	if !taskwire.IsProgram(self) {
		t.Error("a binary that links Serve is not taken for a program")
	}
}

func TestProcessIsReusedUntilItFails(t *testing.T) {
	f := setUp(t)
	first := f.succeed(f.attempt(1, wire.MapTask, ""))
	if second := f.succeed(f.attempt(1, wire.MapTask, "")); second != first {
		t.Errorf("process %d was not reused", first)
	}
	report, err := f.Pool.Run(t.Context(), f.attempt(1, wire.MapTask, "fail"))
	if must(t, err); report.Result.Failure.Message != "as asked" || alive(first) {
		t.Errorf("after %+v, alive is %t", report.Result, alive(first))
	}
	f.succeed(f.attempt(1, wire.MapTask, ""))
	if entries, _ := os.ReadDir(f.config.Logs); len(entries) > 0 {
		t.Errorf("tasks that printed nothing left logs: %v", entries)
	}
}

func TestIdleProcessesMakeWay(t *testing.T) {
	f := setUp(t)
	var pids [3]int
	for i := range pids {
		pids[i] = f.succeed(f.attempt(wire.JobID(i+1), wire.MapTask, ""))
	}
	if alive(pids[0]) || !alive(pids[1]) || !alive(pids[2]) {
		t.Fatalf("with two slots, only the oldest of %v should have gone", pids)
	}
	f.EndJob(2)
	f.eventually("the ended job's process to go", func() bool { return !alive(pids[1]) })
	if must(t, f.Close()); alive(pids[2]) {
		t.Error("a process outlived its pool")
	}
}

func TestIdleProcessEndsAfterAWhile(t *testing.T) {
	f := setUp(t, func(c *Config) { c.Idle = time.Millisecond })
	pid := f.succeed(f.attempt(1, wire.MapTask, ""))
	f.eventually("the process to go", func() bool { return !alive(pid) })
}

func TestProgramsAreInstalledWhileOthersStart(t *testing.T) {
	f := setUp(t)
	var jobs sync.WaitGroup
	for job := range wire.JobID(6) {
		jobs.Go(func() {
			a, err := newAttempt(f.Pool, job+1, wire.MapTask, "")
			if err == nil {
				_, err = f.Pool.Run(t.Context(), a)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()
}

func TestCrashNamesCauseAndRecord(t *testing.T) {
	for script, want := range map[string]string{
		"exit":    "the task process exited with status 3: giving up",
		"fatal":   "the task process exited with status 2: fatal error: sync: unlock of unlocked mutex",
		"sigkill": "the task process was killed by SIGKILL",
	} {
		t.Run(script, func(t *testing.T) {
			f := setUp(t)
			a := f.attempt(1, wire.MapTask, "spawn read "+script)
			a.Task.Pieces = []taskwire.Piece{{Name: "a.txt"}, {Name: "b.txt"}}
			crash := f.crash(a)
			if crash.Ending != wire.Failed || crash.Failure.Message != want || crash.Failure.At != "b.txt, offset 42" {
				t.Errorf("got %+v", *crash)
			}
			if !strings.HasPrefix(f.printed("stderr"), crash.Failure.Detail) || script != "sigkill" && crash.Failure.Detail == "" {
				t.Errorf("detail %q is not from stderr", crash.Failure.Detail)
			}
			if alive(f.pids(1)[0]) {
				t.Error("a descendant outlived the crash")
			}
		})
	}
}

func TestProgramThatCannotServe(t *testing.T) {
	for _, c := range []struct {
		arg, want string
		ending    wire.Ending
	}{
		{"usage", `program "prog" exited with status 2 before it called mr.Main: unknown flag -x`, wire.Failed},
		{"future", "speaks version 2 of the task protocol, and this node speaks version 1", wire.Hopeless},
		{"silent", `program "prog" did not answer the node`, wire.Failed},
		{"garbage", `cannot execute program "prog": exec format error`, wire.Failed},
	} {
		t.Run(c.arg, func(t *testing.T) {
			f := setUp(t, func(config *Config) {
				if c.arg == "silent" {
					config.Greeting = 50 * time.Millisecond
				}
			})
			if c.arg == "garbage" {
				_, err := f.Install(t.Context(), 1, wire.Hash{1}, true, func(w io.Writer) error { _, err := w.Write([]byte("not code")); return err })
				must(t, err)
			}
			a := f.attempt(1, wire.PlanTask, "")
			a.Program.Args = []string{c.arg}
			if crash := f.crash(a); crash.Ending != c.ending || !strings.Contains(crash.Error(), c.want) {
				t.Errorf("got %+v", *crash)
			}
		})
	}
}

func TestStrayDescendantEndsWithItsAttempt(t *testing.T) {
	f := setUp(t)
	pid := f.succeed(f.attempt(1, wire.MapTask, "spawn"))
	if stray := f.pids(1)[0]; alive(stray) || !alive(pid) {
		t.Errorf("stray alive: %t, task process alive: %t", alive(stray), alive(pid))
	}
}

func TestCancelKillsTheTree(t *testing.T) {
	f := setUp(t)
	a := f.attempt(1, wire.MapTask, "pid spawn hang")
	a.Meter.SetTotal(10)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { _, err := f.Pool.Run(ctx, a); ended <- err }()
	f.eventually("progress", func() bool { return a.Meter.Read().Done == 7 })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || slices.ContainsFunc(f.pids(2), alive) {
		t.Errorf("error %v; of %v, some are alive: %t", err, f.pids(2), slices.ContainsFunc(f.pids(2), alive))
	}
	if got := a.Meter.Read(); got.Done != 7 || got.Pulse == 0 {
		t.Errorf("the meter forgot: %+v", got)
	}
}

func TestNoTaskOutlivesAKilledNode(t *testing.T) {
	for name, c := range map[string]struct {
		args      []string
		processes int
	}{"in a task": {[]string{"pid spawn hang"}, 2}, "before mr.Main": {[]string{"", "silent"}, 1}} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			node := exec.CommandContext(t.Context(), "/proc/self/exe", c.args...)
			node.Env, node.Stderr = append(os.Environ(), envNode+"="+f.dir), os.Stderr
			must(t, node.Start())
			pids := f.pids(c.processes)
			must(t, node.Process.Kill())
			_ = node.Wait()
			f.eventually("the tasks to go", func() bool { return !slices.ContainsFunc(pids, alive) })
		})
	}
}

func TestWhatATaskLeftAsItsNodeDiedEndsWhenThatNodeStartsAgain(t *testing.T) {
	f, neighbour := setUp(t), t.TempDir()
	node := exec.CommandContext(t.Context(), "/proc/self/exe", "pid spawn hang")
	node.Env, node.Stderr = append(os.Environ(), envNode+"="+f.dir), os.Stderr
	must(t, node.Start())
	pids := f.pids(2)
	task, stray := pids[0], pids[1]
	// Frozen, the node does not see its task die.
	must(t, node.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(node.Process.Pid, nil, syscall.WUNTRACED, nil)
	must(t, errors.Join(err, syscall.Kill(task, syscall.SIGKILL)))
	f.eventually("the task to go", func() bool { return !alive(task) })
	must(t, node.Process.Kill())
	_ = node.Wait()

	must(t, os.CopyFS(filepath.Join(neighbour, "work"), os.DirFS(f.config.Work)))
	other, err := New(configIn(neighbour))
	must(t, err)
	must(t, errors.Join(other.Close(), other.config.Store.Close()))
	if !alive(stray) {
		t.Fatal("a node with a copy of the directory ended the stray")
	}
	_, err = New(f.config)
	must(t, err)
	if alive(stray) {
		t.Error("the stray outlived a restart of its node")
	}
}

func TestTaskIsConfined(t *testing.T) {
	f := setUp(t)
	secret := filepath.Join(f.dir, "token")
	must(t, os.WriteFile(secret, nil, 0o600))
	a := f.attempt(1, wire.MapTask, "survey")
	a.Task.Pieces = []taskwire.Piece{{Name: secret}}
	f.succeed(a)
	want := fmt.Sprintf("uid=%d leader=true secret=true nice=", os.Getuid())
	if os.Getuid() == 0 {
		want = fmt.Sprintf("uid=%d leader=true secret=false nice=%d", nobody().uid, niceness)
	} else {
		t.Log("only root can run tasks as another user")
	}
	if got := f.printed("stdout"); !strings.HasPrefix(got, want) || !strings.Contains(got, "TMPDIR=") || strings.Contains(got, taskwire.EnvTask) {
		t.Errorf("got %q, want %q and an environment", got, want)
	}
}

func TestEnvironmentIsAllowListed(t *testing.T) {
	all := []string{"PATH=/bin", "MRNODE_TOKEN=x", "HOME=/root", "AWS_SECRET_ACCESS_KEY=y", "LC_ALL=C"}
	if got := nobody().environment(all); !slices.Equal(got, []string{"PATH=/bin", "LC_ALL=C"}) {
		t.Errorf("as nobody: %q", got)
	}
	if got := (*account)(nil).environment(all); !slices.Equal(got, []string{"PATH=/bin", "HOME=/root", "LC_ALL=C"}) {
		t.Errorf("as the node's user: %q", got)
	}
}

func TestAttemptDirectoryGoesWithoutFollowingLinks(t *testing.T) {
	f := setUp(t)
	precious := filepath.Join(t.TempDir(), "precious")
	must(t, os.WriteFile(precious, nil, 0o600))
	a := f.attempt(1, wire.MapTask, "litter")
	a.Task.Pieces = []taskwire.Piece{{Name: filepath.Dir(precious)}}
	f.succeed(a)
	_, err := os.Stat(precious)
	must(t, err)
	if left, _ := filepath.Glob(filepath.Join(f.config.Work, "1", "*", "*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestLogKeepsHeadAndTailUntilSwept(t *testing.T) {
	f := setUp(t)
	f.succeed(f.attempt(1, wire.MapTask, "flood"))
	want := "first" + strings.Repeat("x", logHead-5) + fmt.Sprintf("\n[mrnode: %d bytes left out]\n", 3*(logHead+logTail)+9) +
		strings.Repeat("x", logTail-4) + "last"
	must(t, f.Sweep(wire.Retention{Next: 2}))
	if got := f.printed("stdout"); got != want {
		t.Errorf("the log has %d bytes, want %d", len(got), len(want))
	}
	if left, _ := filepath.Glob(f.config.Work + "/[0-9]*"); len(left) > 0 {
		t.Errorf("work is left: %v", left)
	}
	if must(t, f.Sweep(wire.Retention{Next: 2 + wire.History})); f.printed("stdout") != "" {
		t.Error("the log outlived the job's history")
	}
}

// assortedRuns have blocks that are tiny, usual, and larger than all of the shared memory.
func assortedRuns() []taskwire.Run {
	runs := []taskwire.Run{{Blocks: 12, Bytes: 12 * taskwire.BlockSize}, {Blocks: 2, Bytes: 7 << 20}, {Blocks: 1, Bytes: 0}}
	for i := range 3000 {
		runs = append(runs, taskwire.Run{Blocks: 1 + i%3, Bytes: int64(600 * (1 + i%3))})
	}
	return runs
}

func TestMapBlocksArriveWhole(t *testing.T) {
	f := setUp(t)
	a := f.attempt(1, wire.MapTask, "put")
	a.Task.Runs = assortedRuns()
	next := 0
	a.Put = func(partition int, block []byte) error {
		if partition != next || !bytes.Equal(block, blockOf(next, 0, a.Task.Runs[next])) {
			return fmt.Errorf("block %d is wrong", next)
		}
		next++
		return nil
	}
	if f.succeed(a); next != len(a.Task.Runs) {
		t.Errorf("%d blocks arrived", next)
	}

	full := errors.New("disk full")
	a.Put = func(int, []byte) error { return full }
	if _, err := f.Pool.Run(t.Context(), a); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	a.Task.Node, a.Put = "backwards", func(int, []byte) error { return nil }
	if crash := f.crash(a); !strings.Contains(crash.Error(), "after partition 1") {
		t.Errorf("got %v", crash)
	}
}

func TestReduceBlocksArriveWholeAndArePartOfTheHash(t *testing.T) {
	f := setUp(t)
	runs := assortedRuns()
	source := func() func(int) ([]byte, error) {
		sent := make([]int, len(runs))
		return func(run int) ([]byte, error) {
			if sent[run] == runs[run].Blocks {
				return nil, io.EOF
			}
			sent[run]++
			return blockOf(run, sent[run], runs[run]), nil
		}
	}
	var want bytes.Buffer
	must(t, interleave(runs, source(), &want))

	// The first task leaves blocks unread, which must not reach the second.
	for _, script := range []string{"peek", "merge"} {
		a := f.attempt(1, wire.ReduceTask, script)
		output, err := f.Spool(1)
		must(t, err)
		defer output.Close()
		a.Task.Runs, a.Next = runs, source()
		a.Create = func(string) (*os.File, taskwire.Created, error) { return output, taskwire.Created{}, nil }
		report, err := f.Pool.Run(t.Context(), a)
		if must(t, err); script == "peek" {
			continue
		}
		got, err := io.ReadAll(io.NewSectionReader(output, 0, 1<<30))
		if must(t, err); !bytes.Equal(got, want.Bytes()) || report.Parts[0].Size != int64(len(got)) || report.Parts[0].XXH3 != xxh3.Hash(got) {
			t.Errorf("got %d bytes and %+v, want %d bytes", len(got), report, want.Len())
		}
		if requests := a.Meter.Read().Pulse - 6015; requests > 100 { // each block that is written is a pulse too
			t.Errorf("tiny blocks were not batched: %d requests", requests)
		}
	}
}

func TestInputEndsAtItsFixedSizeAndAShortOneIsReported(t *testing.T) {
	f := setUp(t)
	path := filepath.Join(f.dir, "input")
	must(t, os.WriteFile(path, []byte("..0123456789"), 0o600))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	a := f.attempt(1, wire.MapTask, "cat")
	a.Open = func(_ int, offset int64) (*os.File, taskwire.Extent, error) {
		start := offset / 3 * 3
		return file, taskwire.Extent{Offset: start, Length: 3, At: 2 + start}, nil
	}
	a.Task.Pieces = []taskwire.Piece{{Name: "a", FileSize: 8}, {Name: "b", FileSize: 2}}
	if f.succeed(a); f.printed("stdout") != "0123456701" {
		t.Errorf("read %q", f.printed("stdout"))
	}

	a.Task.Node, a.Task.Pieces = "careless", []taskwire.Piece{{Name: "a", FileSize: 11}}
	report, err := f.Pool.Run(t.Context(), a)
	if must(t, err); report.ReadError == nil || report.ReadError.Text != "cannot read a at offset 10: unexpected EOF" {
		t.Errorf("got %+v", report)
	}
}

func TestADirectoryServesAgainOnlyIfItIsUntouched(t *testing.T) {
	f := setUp(t)
	var dirs []string
	for _, script := range []string{"", "", "survey", ""} {
		a := f.attempt(1, wire.MapTask, script)
		a.Task.Pieces = []taskwire.Piece{{}}
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", f.succeed(a)))
		dirs = append(dirs, dir)
	}
	if left, _ := filepath.Glob(filepath.Join(f.config.Work, "1", "*")); dirs[0] != dirs[1] || dirs[3] == dirs[0] || len(left) != 1 {
		t.Errorf("ran in %q, and left %q", dirs, left)
	}
}

func TestTheNodesOwnProgramRunsAfterAnUpgradeAndWhateverItsMode(t *testing.T) {
	for _, mode := range []os.FileMode{0o755, 0o700} {
		t.Run(mode.String(), func(t *testing.T) {
			f := setUp(t)
			binary := filepath.Join(t.TempDir(), "mrnode")
			must(t, copyFile("/proc/self/exe", binary, mode))
			var printed []byte
			var err error
			f.eventually("the copy to be closed in every child", func() bool {
				node := exec.CommandContext(t.Context(), binary, "upgraded")
				node.Env = append(os.Environ(), envNode+"="+t.TempDir())
				printed, err = node.CombinedOutput()
				return !errors.Is(err, syscall.ETXTBSY)
			})
			if err != nil {
				t.Errorf("%v: %s", err, printed)
			}
		})
	}
}

func TestProcessesTakeTheScratchDisksInTurnAndKeepToTheQuota(t *testing.T) {
	disks := []string{t.TempDir() + "/a", t.TempDir() + "/b"}
	f := setUp(t, func(c *Config) {
		must(t, c.Store.Close())
		var err error
		c.Store, err = store.Open(filepath.Dir(c.Work), store.Options{Floor: 1, Quota: 1 << 20, ScratchDirs: disks, Log: c.Log})
		must(t, err)
	})
	for i, disk := range disks {
		dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", f.succeed(f.attempt(wire.JobID(i+1), wire.MapTask, ""))))
		if must(t, err); !wire.Within(dir, disk) {
			t.Errorf("ran in %s, not in %s", dir, disk)
		}
	}
	if _, err := f.Pool.Run(t.Context(), f.attempt(1, wire.MapTask, "fill hang")); !wire.HasCode(err, wire.DiskFault) {
		t.Errorf("got %v", err)
	}
	f.succeed(f.attempt(1, wire.MapTask, ""))
	must(t, f.Close())
	for _, disk := range disks {
		if left, _ := filepath.Glob(disk + "/work/*"); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	}
}
