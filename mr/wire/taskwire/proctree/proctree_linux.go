package proctree

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds the wait for killed processes to go. One that is stuck in the kernel dies when it comes out.
const patience = 2 * time.Second

// AdoptOrphans makes this process the parent of any descendant whose own parent dies, so that none slips away.
func AdoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// KillOwnDescendants ends and reaps all that this process started. With no children it costs one system call.
func KillOwnDescendants() {
	var info unix.Siginfo
	if errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return
	}
	killDescendants(os.Getpid(), "")
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}

// killDescendants goes on until it finds none alive, since they may fork while it looks.
func killDescendants(root int, mark string) {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		killed := false
		for _, pid := range descendants(root, mark) {
			killed = unix.Kill(pid, unix.SIGKILL) == nil || killed
		}
		if !killed {
			return
		}
	}
}

// descendants lists the live processes that are under root or bear mark, and those under them.
func descendants(root int, mark string) []int {
	entries, _ := os.ReadDir("/proc") // with no /proc, the process group is all that can be found
	children := map[int][]int{}
	dead := map[int]bool{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == root {
			continue
		}
		parent, alive := inspect(entry.Name())
		if alive && mark != "" && bears(entry.Name(), mark) {
			parent = root
		}
		children[parent] = append(children[parent], pid)
		dead[pid] = !alive
	}
	var found []int
	for queue := children[root]; len(queue) > 0; queue = queue[1:] {
		if !dead[queue[0]] {
			found = append(found, queue[0])
		}
		queue = append(queue, children[queue[0]]...)
	}
	return found
}

// Fields of a process's stat, counted from after the command's name, which may hold anything.
const (
	stateField   = 0
	parentField  = 1
	threadsField = 17
	sizeField    = 20 // 0 for a thread of the kernel's
	codeField    = 23 // where its program begins; 0 until that is loaded
)

func stat(pid string) (fields []string, ok bool) {
	text, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields = strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	return fields, len(fields) > codeField
}

func inspect(pid string) (parent int, alive bool) {
	fields, ok := stat(pid)
	if !ok {
		return 0, false
	}
	parent, _ = strconv.Atoi(fields[parentField])
	// A process whose first thread has ended shows as a zombie while its others run.
	return parent, fields[stateField] != "Z" || fields[threadsField] != "1"
}

func bears(pid, mark string) bool {
	environment, err := os.ReadFile("/proc/" + pid + "/environ")
	// One that is just now executing another program shows none until that is loaded.
	if err == nil && len(environment) == 0 && awaitProgram(pid) {
		environment, _ = os.ReadFile("/proc/" + pid + "/environ")
	}
	return bytes.Contains(environment, []byte(mark+"\x00"))
}

// awaitProgram reports whether a process has a program, once it has finished loading any.
func awaitProgram(pid string) bool {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		switch fields, ok := stat(pid); {
		case !ok || fields[sizeField] == "0":
			return false
		case fields[codeField] != "0":
			return true
		}
	}
	return false
}
