package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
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

// killDescendants goes on until it finds none that is alive or new, since they may fork or be orphaned while it looks.
func killDescendants(root int, mark string) {
	var last []int
	for start := time.Now(); time.Since(start) < patience; {
		found, killed := descendants(root, mark), false
		for _, pid := range found {
			killed = isAlive(pid) && unix.Kill(pid, unix.SIGKILL) == nil || killed
		}
		if !killed && !slices.ContainsFunc(found, func(pid int) bool { return !slices.Contains(last, pid) }) {
			return
		}
		if last = found; killed {
			time.Sleep(time.Millisecond)
		}
	}
}

// descendants lists the processes that are under root or bear mark, and those under them. Without a mark, and
// where the kernel lists each thread's children, that costs the same however many other processes there are.
func descendants(root int, mark string) []int {
	children := listedChildren
	if mark != "" || unix.Access("/proc/thread-self/children", unix.F_OK) != nil {
		all := scan(root, mark)
		children = func(pid int) []int { return all[pid] }
	}
	found, seen := []int{root}, map[int]bool{root: true}
	for i := 0; i < len(found); i++ {
		for _, child := range children(found[i]) {
			if !seen[child] { // an orphan may be met under its old parent and its new one
				found, seen[child] = append(found, child), true
			}
		}
	}
	return found[1:]
}

func listedChildren(pid int) (children []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // what has ended has no children
	for _, thread := range threads {
		list, _ := read(pid, "task/"+thread.Name()+"/children")
		for field := range bytes.FieldsSeq(list) {
			if child, err := strconv.Atoi(string(field)); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// scan gives the children of every process. Those that bear mark count as root's.
func scan(root int, mark string) map[int][]int {
	entries, _ := os.ReadDir("/proc") // with no /proc, the process group is all that can be found
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if fields, ok := stat(pid); ok {
			parent, _ := strconv.Atoi(fields[parentField])
			if mark != "" && fields[sizeField] != "0" && bears(pid, mark) {
				parent = root
			}
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

// read gives one of a process's files, in less than half the system calls of [os.ReadFile].
func read(pid int, name string) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for text := []byte(nil); ; {
		text = slices.Grow(text, 2<<10)
		n, err := unix.Read(fd, text[len(text):cap(text)])
		if n <= 0 {
			return text, err
		}
		text = text[:len(text)+n]
	}
}

// Fields of a process's stat, counted from after the command's name, which may hold anything.
const (
	stateField   = 0
	parentField  = 1
	flagsField   = 6
	threadsField = 17
	sizeField    = 20 // 0 for a thread of the kernel's
	codeField    = 23 // where its program begins; 0 until that is loaded
)

func stat(pid int) (fields []string, ok bool) {
	text, _ := read(pid, "stat")
	fields = strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	return fields, len(fields) > codeField
}

func isAlive(pid int) bool {
	fields, ok := stat(pid)
	// A process whose first thread has ended shows as a zombie while its others run.
	return ok && (fields[stateField] != "Z" || fields[threadsField] != "1")
}

func bears(pid int, mark string) bool {
	environment, err := read(pid, "environ")
	// One that is just now executing another program shows none until that is loaded.
	if err == nil && len(environment) == 0 && awaitProgram(pid) {
		environment, _ = read(pid, "environ")
	}
	return bytes.HasPrefix(environment, []byte(mark)) || bytes.Contains(environment, []byte("\x00"+mark))
}

// awaitProgram reports whether a process has a program, once it has finished loading any.
func awaitProgram(pid int) bool {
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
