//go:build linux

package lab

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Process is a process's ID. It prints with its command line.
type Process int

func (p Process) String() string { return fmt.Sprintf("%d %q", int(p), p.read("cmdline")) }

func (p Process) read(name string) []byte {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", int(p), name)) // it may have ended
	return text
}

func (p Process) worksIn(dir string) bool {
	cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", int(p))) // likewise
	return strings.HasPrefix(cwd, dir+"/")
}

func processes(chosen func(Process) bool) (found []Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && chosen(Process(pid)) {
			found = append(found, Process(pid))
		}
	}
	return found
}

func workingIn(dir string) []Process {
	return processes(func(p Process) bool { return p.worksIn(dir) })
}

// Processes gives a node's children, and the orphans of its earlier runs, which work in its directory.
func (h *Host) Processes() []Process {
	parent := fmt.Appendf(nil, "\nPPid:\t%d\n", h.PID())
	return processes(func(p Process) bool { return p.worksIn(h.Dir) || bytes.Contains(p.read("status"), parent) })
}

// killStrays ends what a dead node's tasks have left on its disk, as a power loss would.
func (h *Host) killStrays() {
	var killed []Process
	for more := true; more; {
		more = false
		for _, p := range workingIn(h.Dir) {
			if !slices.Contains(killed, p) {
				_ = syscall.Kill(int(p), syscall.SIGKILL) // it may have ended
				killed, more = append(killed, p), true
			}
		}
	}
}
