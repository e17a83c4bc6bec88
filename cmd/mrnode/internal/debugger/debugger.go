// Package debugger waits for a debugger to attach to a process.
package debugger

import (
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// tracerPoll is how often a held process is looked at for a debugger.
const tracerPoll = 50 * time.Millisecond

// Advice says how to attach to a process. replaceable means that --program could give it symbols.
func Advice(pid int, replaceable bool) string {
	advice := fmt.Sprintf(`In another terminal, run "dlv attach %d" or "gdb -p %[1]d", set breakpoints and continue.`, pid)
	if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); err == nil && !bytes.HasPrefix(scope, []byte("0")) && os.Geteuid() != 0 {
		advice += "\nThis kernel lets only root attach, so use sudo."
	}
	if program, err := elf.Open(fmt.Sprintf("/proc/%d/exe", pid)); err == nil {
		defer program.Close()
		if replaceable && program.Section(".debug_info") == nil {
			advice += "\nThe job's program has no symbols. --program with its Go package builds one that has."
		}
	}
	return advice
}

// Await returns when a debugger has attached to a process, the user has pressed Enter, or the process has exited.
func Await(pid int, exited <-chan struct{}) {
	entered := make(chan struct{})
	go func() {
		if _, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil { // with nobody to press it, only a debugger will do
			close(entered)
		}
	}()
	for !isTraced(pid) {
		select {
		case <-entered:
			return
		case <-exited:
			return
		case <-time.After(tracerPoll):
		}
	}
}

// isTraced reports whether a debugger has all of a process's threads, which it stops one by one. Only Linux tells.
func isTraced(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, path := range threads {
		if status, err := os.ReadFile(path); err != nil || bytes.Contains(status, []byte("\nTracerPid:\t0\n")) {
			return false
		}
	}
	return len(threads) > 0
}
